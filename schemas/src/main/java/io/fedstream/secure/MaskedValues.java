package io.fedstream.secure;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Sha256;
import java.lang.ref.SoftReference;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Holds a site's masked words until they are sent, in arrays that are each one record's value.
 * Later updates use the same arrays, since collecting them would cost more than the masking does.
 */
final class MaskedValues {
  private static final Queue<SoftReference<byte[]>> SPARE = new ConcurrentLinkedQueue<>();

  private final Spool spool;
  private final List<Spool.Block> blocks = new ArrayList<>();
  private final MessageDigest digest = Sha256.newDigest();
  private long unplaced;
  private ByteBuffer chunk = ByteBuffer.allocate(0);

  MaskedValues(long words) {
    this.unplaced = words * Long.BYTES;
    this.spool = Spool.suiting(unplaced);
  }

  void add(long[] words) {
    for (int done = 0; done < words.length; ) {
      if (!chunk.hasRemaining()) {
        chunk = ByteBuffer.wrap(nextArray()).order(LITTLE_ENDIAN);
        unplaced -= chunk.capacity();
      }
      int count = Math.min(words.length - done, chunk.remaining() / Long.BYTES);
      chunk.asLongBuffer().put(words, done, count);
      digest.update(chunk.array(), chunk.position(), count * Long.BYTES);
      chunk.position(chunk.position() + count * Long.BYTES);
      done += count;
      if (!chunk.hasRemaining()) {
        blocks.add(spool.add(chunk.array()));
      }
    }
  }

  /** Once all are added, and only once. */
  String sha256() {
    return Sha256.hex(digest);
  }

  Bytes bytes() {
    return Spool.join(blocks);
  }

  /** The bytes must not be read afterwards. */
  void release() {
    if (!spool.usesFile()) {
      blocks.stream()
          .filter(block -> block.length() == Chunk.BYTES)
          .forEach(block -> SPARE.add(new SoftReference<>(block.read())));
    }
    blocks.clear();
    spool.close();
  }

  private byte[] nextArray() {
    while (unplaced >= Chunk.BYTES) {
      SoftReference<byte[]> spare = SPARE.poll();
      byte[] array = spare == null ? new byte[Chunk.BYTES] : spare.get();
      if (array != null) {
        return array;
      }
    }
    return new byte[(int) unplaced];
  }
}
