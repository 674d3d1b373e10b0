package io.fedstream.aggregate.kernel;

import static io.fedstream.aggregate.kernel.LittleEndian.doubleAt;

import java.nio.ByteBuffer;

/**
 * Weighted means of float64. A weight times a finite value can overflow, and one client could then
 * abort the round. So huge products go into a second word, scaled down by a power of two.
 */
public record Float64MeanKernel() implements Kernel {
  private static final double HUGE = 0x1p960;

  /** Leaves room for the largest weight, 1e100, from 2^60 clients. */
  private static final double SCALE = 0x1p-400;

  @Override
  public int words() {
    return 2;
  }

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
    double[] totals = sums.reals;
    for (int i = 0; i < count; i++) {
      double value = doubleAt(source, offset + 8 * i);
      double product = factor * value;
      if (Math.abs(product) < HUGE) {
        totals[at + 2 * i] += product;
      } else {
        totals[at + 2 * i + 1] += factor * (value * SCALE);
      }
    }
  }

  @Override
  public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
    double by = FloatKernel.orNaN(divisor);
    for (int i = at; i < at + 2 * count; i += 2) {
      double plain = sums.reals[i];
      double scaled = sums.reals[i + 1];
      double mean = scaled == 0 ? plain / by : (scaled + plain * SCALE) / by / SCALE;
      // A mean of finite values is finite, but its last bit can round past the largest.
      out.putDouble(Math.max(-Double.MAX_VALUE, Math.min(Double.MAX_VALUE, mean)));
    }
    return false;
  }
}
