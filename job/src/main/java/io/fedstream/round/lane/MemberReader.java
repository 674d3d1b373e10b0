package io.fedstream.round.lane;

import io.fedstream.proto.Member;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.proto.Origin;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.update.UpdateDecoder;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Chunk;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Reads the updates that lanes accepted from the log again, one at a time. */
public final class MemberReader {
  /** The dense tensors, by the plan's outputs, and the columns for analytics. */
  public record Contents(List<Bytes> dense, Map<String, Tensor> columns) {}

  private final UpdateLog log;
  private final UpdateDecoder decoder;
  private final int outputs;

  public MemberReader(RoundSpec spec, UpdateLog log) {
    this.log = log;
    this.decoder = new UpdateDecoder(spec);
    this.outputs = spec.plan().outputs().size();
  }

  /** The contents last only until {@code reader} returns. */
  public void read(Member member, Origin origin, Consumer<Contents> reader) {
    int partition = member.getPosition().getPartition();
    try (Spool spool = Spool.suiting((long) origin.getOffsetsCount() * Chunk.BYTES)) {
      Map<Long, Spool.Block> chunks = new HashMap<>();
      for (long offset : new TreeSet<>(origin.getOffsetsList())) {
        LogRecord record = log.next(partition, offset, offset);
        if (record == null) {
          throw new UpdateLog.Deleted(partition, offset);
        }
        chunks.put(offset, spool.add(record.value()));
      }
      Bytes update = Spool.join(origin.getOffsetsList().stream().map(chunks::get).toList());
      UpdateDecoder.Accepted accepted = decoder.reopen(update, origin.getFormat());
      reader.accept(
          new Contents(
              IntStream.range(0, outputs).mapToObj(i -> accepted.content(i, update)).toList(),
              accepted.columns(update)));
      accepted.release();
    }
  }
}
