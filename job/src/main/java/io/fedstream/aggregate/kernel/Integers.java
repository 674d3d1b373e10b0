package io.fedstream.aggregate.kernel;

import static io.fedstream.aggregate.kernel.LittleEndian.intAt;
import static io.fedstream.aggregate.kernel.LittleEndian.longAt;
import static io.fedstream.aggregate.kernel.LittleEndian.shortAt;

import io.fedstream.tensor.DType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;

/** Moves runs of any integer dtype, or bool, to and from longs. A uint64 keeps its bits. */
public final class Integers {
  private Integers() {}

  /** Whether a sum of them needs more than one word. */
  public static boolean isWide(DType dtype) {
    return dtype.size() == Long.BYTES;
  }

  public static long[] read(DType dtype, byte[] source, int offset, int count) {
    long[] values = new long[count];
    long mask = dtype.isSigned() ? -1 : -1L >>> (Long.SIZE - Byte.SIZE * dtype.size());
    switch (dtype.size()) {
      case 1 -> {
        for (int i = 0; i < count; i++) {
          values[i] = source[offset + i] & mask;
        }
      }
      case 2 -> {
        for (int i = 0; i < count; i++) {
          values[i] = shortAt(source, offset + 2 * i) & mask;
        }
      }
      case 4 -> {
        for (int i = 0; i < count; i++) {
          values[i] = intAt(source, offset + 4 * i) & mask;
        }
      }
      default -> {
        for (int i = 0; i < count; i++) {
          values[i] = longAt(source, offset + 8 * i);
        }
      }
    }
    if (dtype == DType.BOOL) {
      for (int i = 0; i < count; i++) {
        values[i] = Long.signum(values[i]);
      }
    }
    return values;
  }

  /** Writes the low bits of the value; for bool, whether it is not 0. */
  public static void write(DType dtype, long value, ByteBuffer out) {
    switch (dtype.size()) {
      case 1 -> out.put((byte) (dtype == DType.BOOL ? Long.signum(value) : value));
      case 2 -> out.putShort((short) value);
      case 4 -> out.putInt((int) value);
      default -> out.putLong(value);
    }
  }

  /** Rounded half to even. */
  public static long quotient(DType dtype, BigDecimal total, BigDecimal divisor) {
    BigInteger mean = total.divide(divisor, 0, RoundingMode.HALF_EVEN).toBigInteger();
    // A total of fractional weights is itself rounded, which can push a mean past the range.
    BigInteger bound = BigInteger.ONE.shiftLeft(dtype.isSigned() ? Long.SIZE - 1 : Long.SIZE);
    return mean.min(bound.subtract(BigInteger.ONE)).max(bound.negate()).longValue();
  }
}
