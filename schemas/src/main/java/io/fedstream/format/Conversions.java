package io.fedstream.format;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Views that change each element as it is read. */
public final class Conversions {
  private static final int PAGE = 1 << 18;

  private Conversions() {}

  public static Bytes fromBigEndian(DType dtype, Bytes content) {
    int width = dtype.real().size();
    return Bytes.computed(
        content.size(),
        PAGE,
        (page, index) -> {
          content.copyTo((long) index * PAGE, page, 0, page.length);
          for (int at = 0; at < page.length; at += width) {
            for (int low = at, high = at + width - 1; low < high; low++, high--) {
              byte kept = page[low];
              page[low] = page[high];
              page[high] = kept;
            }
          }
        });
  }

  /** Floats in another width, rounded to nearest. One that is too large becomes infinite. */
  public static Bytes toWidth(DType wanted, DType stored, Bytes content) {
    return Bytes.computed(
        content.size() / stored.size() * wanted.size(),
        PAGE,
        (page, index) -> {
          long first = (long) index * (PAGE / wanted.size());
          long count = page.length / wanted.size();
          byte[] source = content.slice(first * stored.size(), count * stored.size()).toArray();
          ByteBuffer in = ByteBuffer.wrap(source).order(ByteOrder.LITTLE_ENDIAN);
          ByteBuffer out = ByteBuffer.wrap(page).order(ByteOrder.LITTLE_ENDIAN);
          while (in.hasRemaining()) {
            Floats.put(wanted, Floats.next(stored, in), out);
          }
        });
  }
}
