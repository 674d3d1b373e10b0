package io.fedstream.gateway.upload;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.fedstream.gateway.proto.UploadStep;
import io.fedstream.gateway.proto.Written;
import io.fedstream.proto.Position;
import io.fedstream.wire.Chunk;
import java.time.Instant;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Several requests write the steps of one upload, which reach the log in any order, or never. */
class UploadTest {
  private static final int HISTORIES = 3_000;
  private static final ByteString ZEROS = ByteString.copyFrom(new byte[Chunk.BYTES]);

  @Test
  void theOffsetNeverFallsAndKafkaHasEveryByteBeforeIt() {
    int whole = 0;
    for (long seed = 0; seed < HISTORIES; seed++) {
      whole += play(seed) ? 1 : 0;
    }
    assertThat(whole).as("histories in which the upload ended").isGreaterThan(HISTORIES / 2);
  }

  private static boolean play(long seed) {
    Random random = new Random(seed);
    long length =
        Chunk.BYTES * (1L + random.nextInt(4))
            + (random.nextBoolean() ? 0 : random.nextInt(Chunk.BYTES));
    UploadStep.Builder creation = UploadStep.newBuilder();
    creation.getCreatedBuilder().setLength(length);
    Upload upload = Upload.created(creation.build(), Instant.EPOCH);
    BitSet chunks = new BitSet();
    List<UploadStep.Advanced> onTheirWay = new ArrayList<>();
    List<UploadStep.Advanced> log = new ArrayList<>();
    for (int turn = 0; turn < 60 && !upload.isWhole(); turn++) {
      if (onTheirWay.isEmpty() || random.nextInt(5) < 2) {
        UploadStep.Advanced step = request(upload, chunks, random);
        onTheirWay.addAll(Collections.nCopies(random.nextInt(3), step));
        continue;
      }
      log.add(onTheirWay.remove(random.nextInt(onTheirWay.size())));
      Upload next =
          upload.after(
              log.get(log.size() - 1),
              Position.newBuilder().setOffset(log.size() - 1).build(),
              Instant.EPOCH);
      assertThat(next.offset()).as("seed %d", seed).isGreaterThanOrEqualTo(upload.offset());
      assertThat(held(next, chunks, log)).as("seed %d", seed).isGreaterThanOrEqualTo(next.offset());
      upload = next;
    }
    return upload.isWhole();
  }

  /** Sends some bytes from the upload's offset: whole chunks to the job, and the rest as a tail. */
  private static UploadStep.Advanced request(Upload upload, BitSet chunks, Random random) {
    long length = upload.update().length();
    long end =
        Math.min(
            length, upload.offset() + random.nextInt(random.nextBoolean() ? 9 : 2 * Chunk.BYTES));
    long from = end == length ? end : Math.max(upload.offset(), end - end % Chunk.BYTES);
    int first = (int) (upload.offset() / Chunk.BYTES);
    int last = end == length ? Chunk.countFor(length) : (int) (end / Chunk.BYTES);
    chunks.set(first, last);
    UploadStep.Advanced.Builder step =
        UploadStep.Advanced.newBuilder()
            .setFrom(from)
            .setTail(ZEROS.substring(0, (int) (end - from)));
    return (last > first ? step.setWritten(Written.getDefaultInstance()) : step).build();
  }

  /** How far the whole chunks before the offset, and then the pieces, reach without a gap. */
  private static long held(Upload upload, BitSet chunks, List<UploadStep.Advanced> log) {
    int before = upload.isWhole() ? Integer.MAX_VALUE : (int) (upload.offset() / Chunk.BYTES);
    long reach = (long) Math.min(chunks.nextClearBit(0), before) * Chunk.BYTES;
    for (Position piece : upload.pieces()) {
      UploadStep.Advanced step = log.get((int) piece.getOffset());
      reach =
          step.getFrom() <= reach ? Math.max(reach, step.getFrom() + step.getTail().size()) : reach;
    }
    return reach;
  }
}
