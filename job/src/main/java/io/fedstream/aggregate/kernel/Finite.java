package io.fedstream.aggregate.kernel;

import static io.fedstream.aggregate.kernel.LittleEndian.longAt;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;

/**
 * Finds NaN and infinity, eight bytes at a time. Both have an exponent of all ones, so adding one
 * to the exponent carries into the sign bit.
 */
public final class Finite {
  private static final int BLOCK_BYTES = 32;

  private Finite() {}

  /** The index of the first element that is not finite, or -1. */
  public static long firstViolation(DType dtype, Bytes content) {
    if (!dtype.isFloat()) {
      return -1;
    }
    long[] first = {-1};
    ElementRuns.visit(
        content,
        dtype.size(),
        0,
        content.size() / dtype.size(),
        (array, offset, count, done) -> {
          if (first[0] < 0 && !all(dtype, array, offset, count)) {
            int index = 0;
            while (all(dtype, array, offset + index * dtype.size(), 1)) {
              index++;
            }
            first[0] = done + index;
          }
        });
    return first[0];
  }

  public static boolean all(DType dtype, byte[] array, int offset, int count) {
    return dtype == DType.FLOAT32
        ? Float32Loops.FASTEST.allFinite(array, offset, count)
        : byWords(dtype, array, offset, count);
  }

  static boolean byWords(DType dtype, byte[] array, int offset, int count) {
    long exponents =
        switch (dtype) {
          case FLOAT8_E4M3FN -> 0x7f7f_7f7f_7f7f_7f7fL; // Its one NaN has all bits set.
          case FLOAT8_E5M2 -> 0x7c7c_7c7c_7c7c_7c7cL;
          case FLOAT16 -> 0x7c00_7c00_7c00_7c00L;
          case BFLOAT16 -> 0x7f80_7f80_7f80_7f80L;
          case FLOAT32 -> 0x7f80_0000_7f80_0000L;
          case FLOAT64 -> 0x7ff0_0000_0000_0000L;
          default -> throw new IllegalStateException(dtype + " is not a float");
        };
    long ones = exponents & ~(exponents << 1);
    int length = count * dtype.size();
    int rest = length % BLOCK_BYTES;
    long carries = carries(array, offset, length / BLOCK_BYTES, exponents, ones);
    if (rest != 0) {
      byte[] padded = new byte[BLOCK_BYTES];
      System.arraycopy(array, offset + length - rest, padded, 0, rest);
      carries |= carries(padded, 0, 1, exponents, ones);
    }
    long signs = exponents + ones;
    return (carries & signs) == 0;
  }

  /** Four words a step, because the JIT does poorly on one long chain of ORs. */
  private static long carries(byte[] array, int offset, int blocks, long exponents, long ones) {
    long carries = 0;
    for (int at = offset; at < offset + blocks * BLOCK_BYTES; at += BLOCK_BYTES) {
      carries |=
          ((longAt(array, at) & exponents) + ones)
              | ((longAt(array, at + 8) & exponents) + ones)
              | ((longAt(array, at + 16) & exponents) + ones)
              | ((longAt(array, at + 24) & exponents) + ones);
    }
    return carries;
  }
}
