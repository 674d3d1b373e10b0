package io.fedstream.aggregate.kernel;

import io.fedstream.secure.FixedPoint;
import io.fedstream.tensor.DType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;

/**
 * Adds masked words, and the holders' sums of masks, modulo 2^64. What is left at the end is a
 * total in {@link FixedPoint}, so the divisor includes its scale.
 */
public record MaskedKernel(DType output) implements Kernel {
  @Override
  public int words() {
    return output.isFloat() ? 1 : FixedPoint.WIDE_WORDS;
  }

  @Override
  public boolean usesIntegers() {
    return true;
  }

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
    long[] totals = sums.integers;
    int words = count * words();
    for (int i = 0; i < words; i++) {
      totals[at + i] += LittleEndian.longAt(source, offset + Long.BYTES * i);
    }
  }

  @Override
  public void add(Sums total, Sums part, int at, int count) {
    int end = at + count * words();
    for (int i = at; i < end; i++) {
      total.integers[i] += part.integers[i];
    }
  }

  @Override
  public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
    if (output.isFloat()) {
      double[] values = new double[count];
      for (int i = 0; i < count; i++) {
        values[i] = (double) sums.integers[at + i] / divisor;
      }
      byte[] bytes = Doubles.toBytes(output, values);
      out.put(bytes);
      return !Finite.all(output, bytes, 0, count);
    }
    boolean wrapped = false;
    int valueBits = Byte.SIZE * output.size() - (output.isSigned() ? 1 : 0);
    for (int i = 0; i < count; i++) {
      BigInteger value =
          new BigDecimal(FixedPoint.wide(sums.integers, at + i * words()))
              .divide(new BigDecimal(divisor), 0, RoundingMode.HALF_EVEN)
              .toBigInteger();
      Integers.write(output, output == DType.BOOL ? value.abs().signum() : value.longValue(), out);
      wrapped |= value.bitLength() > valueBits || (value.signum() < 0 && !output.isSigned());
    }
    return wrapped && output != DType.BOOL;
  }
}
