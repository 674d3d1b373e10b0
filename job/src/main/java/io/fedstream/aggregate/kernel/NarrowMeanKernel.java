package io.fedstream.aggregate.kernel;

import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * Means of floats of up to 32 bits, in which equal values give that value back. A float64 has the
 * digits for that. What is left is a minus zero, and a weight so small that a product underflows.
 */
public record NarrowMeanKernel(FloatKernel sums) implements Kernel {
  /** Lifts the least weight clear of underflow, and leaves room for 1e100 from 2^60 clients. */
  private static final double SCALE = 0x1p500;

  /** Only this changes no value that is added to it. */
  @Override
  public void begin(Sums totals, int at, int count) {
    Arrays.fill(totals.reals, at, at + count, -0.0);
  }

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums totals, int at) {
    sums.fold(source, offset, count, factor * SCALE, totals, at);
  }

  @Override
  public boolean fold(
      CompressedChange change, long first, int count, double factor, Sums totals, int at) {
    return sums.fold(change, first, count, factor * SCALE, totals, at);
  }

  @Override
  public boolean finish(Sums totals, int at, int count, double divisor, ByteBuffer out) {
    return sums.finish(totals, at, count, divisor * SCALE, out);
  }
}
