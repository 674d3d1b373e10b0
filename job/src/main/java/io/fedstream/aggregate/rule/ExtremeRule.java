package io.fedstream.aggregate.rule;

import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.aggregate.kernel.Integers;
import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The largest or the smallest value of each element. Weights play no part. */
final class ExtremeRule extends Fold {
  private final boolean isMax;

  ExtremeRule(boolean isMax) {
    super(isMax ? "max" : "min", /* needsWeight= */ true);
    this.isMax = isMax;
  }

  @Override
  Kernel kernel(DType input, DType output) {
    return new Extremes(input, output, isMax ? 0 : -1);
  }

  /** Keeps the largest of unsigned keys, so that an empty accumulator loses to any value. */
  private record Extremes(DType input, DType output, long reversal) implements Kernel {

    @Override
    public boolean usesIntegers() {
      return true;
    }

    @Override
    public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
      long[] ordered =
          input.isFloat()
              ? orderedFloats(source, offset, count)
              : Integers.read(input, source, offset, count);
      for (int i = 0; i < count; i++) {
        keep(sums.integers, at + i, ordered[i] ^ toKey());
      }
    }

    private long[] orderedFloats(byte[] source, int offset, int count) {
      double[] values = new double[count];
      Doubles.read(input, source, offset, count, values, 0);
      return Arrays.stream(values)
          .mapToLong(v -> mirrorNegative(Double.doubleToLongBits(v)))
          .toArray();
    }

    /** Makes a double's bits sort as a signed integer, and is its own inverse. */
    private static long mirrorNegative(long bits) {
      return bits ^ ((bits >> 63) & Long.MAX_VALUE);
    }

    private long toKey() {
      return (input.isSigned() ? Long.MIN_VALUE : 0) ^ reversal;
    }

    private static void keep(long[] keys, int at, long key) {
      if (Long.compareUnsigned(key, keys[at]) > 0) {
        keys[at] = key;
      }
    }

    @Override
    public void add(Sums total, Sums part, int at, int count) {
      for (int i = at; i < at + count; i++) {
        keep(total.integers, i, part.integers[i]);
      }
    }

    @Override
    public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
      for (int i = at; i < at + count; i++) {
        long value = sums.integers[i] ^ toKey();
        if (input.isFloat()) {
          Floats.put(output, Double.longBitsToDouble(mirrorNegative(value)), out);
        } else {
          Integers.write(output, value, out);
        }
      }
      return false;
    }
  }
}
