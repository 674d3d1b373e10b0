package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** Floats as float64 changes to the base. */
public final class Changes {
  /** A norm is added up by pages of this many elements, which is part of its bits. */
  public static final int PAGE_ELEMENTS = 1 << 15;

  private final double[] values = new double[PAGE_ELEMENTS];
  private final double[] before = new double[PAGE_ELEMENTS];

  /** Of the page that begins at {@code first}. Without a base, the content is the change. */
  public double squaredNorm(DType dtype, Bytes content, @Nullable Tensor base, long first) {
    int count = (int) Math.min(PAGE_ELEMENTS, content.size() / dtype.size() - first);
    Doubles.read(dtype, content, first, count, values);
    if (base != null) {
      Doubles.read(base.dtype(), base.content(), first, count, before);
      subtract(dtype, values, before, 0, count);
    }
    double sum = 0;
    for (int i = 0; i < count; i++) {
      sum += values[i] * values[i];
    }
    return sum;
  }

  static void subtract(DType dtype, double[] values, double[] base, int from, int count) {
    for (int i = 0; i < count; i++) {
      values[i] -= base[from + i];
    }
    // No narrower value can take a difference out of range.
    if (dtype == DType.FLOAT64) {
      for (int i = 0; i < count; i++) {
        values[i] = Doubles.clamp(values[i], Double.MAX_VALUE);
      }
    }
  }
}
