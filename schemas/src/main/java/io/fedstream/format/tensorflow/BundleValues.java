package io.fedstream.format.tensorflow;

import io.fedstream.format.Framing;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.StringContent;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;
import org.apache.commons.io.function.Uncheck;

/**
 * A tensor in the data file of a {@link Bundle}.
 *
 * <pre>
 * numbers  the elements; the entry's checksum covers them
 * strings  varint lengths, uint32 masked CRC32C of the lengths as uint32s, the elements' bytes;
 *          the entry's checksum too covers the lengths as uint32s, and not as they are stored
 * </pre>
 */
final class BundleValues {
  private static final int PAGE_BYTES = 1 << 16;

  private BundleValues() {}

  /** Shares the stored bytes, and leaves the entry's checksum to the caller. */
  static Tensor decode(BundleEntry entry, Bytes stored) {
    Bytes content = entry.dtype() == DType.STRING ? withoutLengthChecksum(entry, stored) : stored;
    if (entry.dtype() != DType.STRING
        && content.size() != entry.shape().elements() * entry.dtype().size()) {
      throw entry.damaged("has " + stored.size() + " bytes, which do not fit its dtype and shape");
    }
    Tensor tensor = Tensor.of(entry.dtype(), entry.shape(), content);
    if (tensor.content().size() != content.size()) {
      throw entry.damaged("is longer than its strings");
    }
    return tensor;
  }

  static long storedSize(Tensor tensor) {
    return tensor.content().size() + (tensor.dtype() == DType.STRING ? Integer.BYTES : 0);
  }

  /** Returns the checksum for the entry. */
  static int write(Tensor tensor, OutputStream out) throws IOException {
    CRC32C crc = new CRC32C();
    OutputStream checked = new CheckedOutputStream(out, crc);
    ByteReader content = V1Table.reader(tensor.content());
    if (tensor.dtype() == DType.STRING) {
      digestLengths(content, tensor.shape().elements(), crc);
      tensor.content().slice(0, content.position()).writeTo(out);
      new Framing().fixed(V1Table.masked(crc), Integer.BYTES).writeTo(checked);
    }
    content.rest().writeTo(checked);
    return V1Table.masked(crc);
  }

  static int checksum(Tensor tensor) {
    return Uncheck.get(() -> write(tensor, OutputStream.nullOutputStream()));
  }

  private static Bytes withoutLengthChecksum(BundleEntry entry, Bytes stored) {
    StringContent.checkCount(entry.shape().elements());
    CRC32C crc = new CRC32C();
    ByteReader reader = V1Table.reader(stored);
    digestLengths(reader, entry.shape().elements(), crc);
    long gap = reader.position();
    if (reader.remaining() < Integer.BYTES
        || (int) stored.numberAt(gap, Integer.BYTES) != V1Table.masked(crc)) {
      throw entry.damaged("fails the CRC32C checksum of its lengths");
    }
    return Bytes.computed(
        stored.size() - Integer.BYTES,
        PAGE_BYTES,
        (page, index) -> {
          long start = (long) index * PAGE_BYTES;
          int before = (int) Math.max(0, Math.min(page.length, gap - start));
          stored.copyTo(start, page, 0, before);
          stored.copyTo(start + before + Integer.BYTES, page, before, page.length - before);
        });
  }

  private static void digestLengths(ByteReader lengths, long count, CRC32C crc) {
    ByteBuffer fixed = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    for (long i = 0; i < count; i++) {
      long length = lengths.varint();
      int width = length >>> Integer.SIZE == 0 ? Integer.BYTES : Long.BYTES;
      crc.update(fixed.putLong(0, length).array(), 0, width);
    }
  }
}
