package io.fedstream.aggregate;

import static io.fedstream.aggregate.kernel.LittleEndian.floatAt;

import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** Floats as float64 changes to the base. Those of float32 take one loop, with the same bits. */
public final class Changes {
  /** A norm is added up by pages of this many elements, which is part of its bits. */
  public static final int PAGE_ELEMENTS = 1 << 15;

  private final byte[] values = new byte[PAGE_ELEMENTS * Float.BYTES];
  private final byte[] before = new byte[PAGE_ELEMENTS * Float.BYTES];

  /** Of the page that begins at {@code first}. Without a base, the content is the change. */
  public double squaredNorm(DType dtype, Bytes content, @Nullable Tensor base, long first) {
    int count = (int) Math.min(PAGE_ELEMENTS, content.size() / dtype.size() - first);
    if (dtype == DType.FLOAT32 && base != null && base.dtype() == dtype) {
      content.copyTo(first * Float.BYTES, values, 0, count * Float.BYTES);
      base.content().copyTo(first * Float.BYTES, before, 0, count * Float.BYTES);
      return squaredDistance(values, before, count);
    }
    double[] changes = Doubles.read(dtype, content, first, count);
    if (base != null) {
      subtract(changes, Doubles.readOrZeros(base, first, count), 0, count);
    }
    double sum = 0;
    for (double change : changes) {
      sum += change * change;
    }
    return sum;
  }

  /** Reads {@code count} elements less the base's from {@code at} on, times the scale. */
  static void read(
      DType dtype,
      byte[] source,
      int offset,
      int count,
      double @Nullable [] base,
      int at,
      double scale,
      double[] into) {
    if (dtype == DType.FLOAT32 && base != null) {
      for (int i = 0; i < count; i++) {
        into[i] = (floatAt(source, offset + 4 * i) - base[at + i]) * scale;
      }
      return;
    }
    Doubles.read(dtype, source, offset, count, into, 0);
    if (base != null) {
      subtract(into, base, at, count);
    }
    for (int i = 0; i < count; i++) {
      into[i] *= scale;
    }
  }

  private static double squaredDistance(byte[] x, byte[] y, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
      double change = (double) floatAt(x, 4 * i) - floatAt(y, 4 * i);
      sum += change * change;
    }
    return sum;
  }

  private static void subtract(double[] values, double[] base, int at, int count) {
    for (int i = 0; i < count; i++) {
      values[i] = Doubles.clamp(values[i] - base[at + i], Double.MAX_VALUE);
    }
  }
}
