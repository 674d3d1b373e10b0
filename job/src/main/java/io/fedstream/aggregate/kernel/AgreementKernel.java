package io.fedstream.aggregate.kernel;

import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.LongStream;

/**
 * Notes for each float whether all updates agree on it, in any order. It runs beside a kernel whose
 * rounding could move such a value, and writes that value over the other's.
 */
public record AgreementKernel(DType input, DType output) implements Kernel {
  // A word holds a value's bits plus 1. These two would stand for NaNs, which no update holds.
  private static final long EMPTY = 0;
  private static final long DIFFERENT = -1;
  private static final long[] ALL_DIFFERENT =
      LongStream.generate(() -> DIFFERENT).limit(1 << 13).toArray();

  @Override
  public boolean usesIntegers() {
    return true;
  }

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
    // Once two updates have come, most runs have nothing left to agree on.
    if (Arrays.equals(
        sums.integers, at, at + count, ALL_DIFFERENT, 0, Math.min(count, ALL_DIFFERENT.length))) {
      return;
    }
    double[] values = new double[count];
    Doubles.read(input, source, offset, count, values, 0);
    for (int i = 0; i < count; i++) {
      sums.integers[at + i] =
          join(sums.integers[at + i], Double.doubleToRawLongBits(values[i]) + 1);
    }
  }

  @Override
  public void add(Sums total, Sums part, int at, int count) {
    for (int i = at; i < at + count; i++) {
      total.integers[i] = join(total.integers[i], part.integers[i]);
    }
  }

  /** {@code out} is at the first of the values that the other kernel wrote. */
  @Override
  public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
    for (int i = at; i < at + count; i++) {
      long word = sums.integers[i];
      if (word == EMPTY || word == DIFFERENT) {
        out.position(out.position() + output.size());
      } else {
        Floats.put(output, Double.longBitsToDouble(word - 1), out);
      }
    }
    return false;
  }

  private static long join(long a, long b) {
    return a == EMPTY || a == b ? b : b == EMPTY ? a : DIFFERENT;
  }
}
