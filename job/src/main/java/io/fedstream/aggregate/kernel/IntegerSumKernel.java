package io.fedstream.aggregate.kernel;

import io.fedstream.tensor.DType;
import java.nio.ByteBuffer;

/**
 * Exact integer sums, which wrap only when they are written. A 64-bit dtype takes a second word for
 * the high half, so that wrapping is noticed. A sum of bools is their OR, as in NumPy.
 */
public record IntegerSumKernel(DType dtype) implements Kernel {
  @Override
  public int words() {
    return Integers.isWide(dtype) ? 2 : 1;
  }

  @Override
  public boolean usesIntegers() {
    return true;
  }

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
    long[] values = Integers.read(dtype, source, offset, count);
    if (Integers.isWide(dtype)) {
      long signMask = dtype.isSigned() ? -1 : 0;
      for (int i = 0; i < count; i++) {
        addWide(sums.integers, at + 2 * i, values[i], (values[i] >> 63) & signMask);
      }
    } else {
      for (int i = 0; i < count; i++) {
        sums.integers[at + i] += values[i];
      }
    }
  }

  @Override
  public void add(Sums total, Sums part, int at, int count) {
    if (Integers.isWide(dtype)) {
      for (int i = at; i < at + 2 * count; i += 2) {
        addWide(total.integers, i, part.integers[i], part.integers[i + 1]);
      }
    } else {
      for (int i = at; i < at + count; i++) {
        total.integers[i] += part.integers[i];
      }
    }
  }

  private static void addWide(long[] sums, int at, long low, long high) {
    sums[at] += low;
    sums[at + 1] += high + (Long.compareUnsigned(sums[at], low) < 0 ? 1 : 0);
  }

  @Override
  public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
    boolean wrapped = false;
    for (int i = at; i < at + count * words(); i += words()) {
      long total = sums.integers[i];
      Integers.write(dtype, total, out);
      long signExtension = dtype.isSigned() ? total >> 63 : 0;
      int valueBits = Byte.SIZE * dtype.size() - (dtype.isSigned() ? 1 : 0);
      wrapped |=
          (Integers.isWide(dtype) ? sums.integers[i + 1] : total >> valueBits) != signExtension;
    }
    return wrapped && dtype != DType.BOOL;
  }
}
