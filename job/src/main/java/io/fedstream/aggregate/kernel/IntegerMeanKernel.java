package io.fedstream.aggregate.kernel;

import io.fedstream.tensor.DType;
import java.math.BigDecimal;
import java.nio.ByteBuffer;

/**
 * Weighted means of integers, rounded half to even. A 64-bit dtype does not fit a float64, so it
 * takes a second word for what rounding dropped from the first: 106 bits in all.
 *
 * @param sumsWeights whether two more words hold the total weight as finely, in place of the
 *     divisor
 */
public record IntegerMeanKernel(DType dtype, boolean sumsWeights) implements Kernel {
  private static final double TWO_TO_32 = 0x1p32;

  /** Below this a float64 quotient is precise enough to round to an integer. */
  private static final double SAFE_QUOTIENT = 0x1p40;

  @Override
  public int words() {
    return sumsWeights ? 4 : Integers.isWide(dtype) ? 2 : 1;
  }

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
    long[] values = Integers.read(dtype, source, offset, count);
    if (Integers.isWide(dtype)) {
      long highMask = dtype.isSigned() ? -1 : 0xffff_ffffL;
      for (int i = 0; i < count; i++) {
        double high = (double) ((values[i] >> 32) & highMask) * TWO_TO_32;
        int first = at + words() * i;
        addProduct(sums.reals, first, factor, high);
        addProduct(sums.reals, first, factor, (double) (values[i] & 0xffff_ffffL));
        if (sumsWeights) {
          addWide(sums.reals, first + 2, factor, 0);
        }
      }
    } else {
      for (int i = 0; i < count; i++) {
        sums.reals[at + i] += factor * (double) values[i];
      }
    }
  }

  @Override
  public void add(Sums total, Sums part, int at, int count) {
    if (Integers.isWide(dtype)) {
      for (int i = at; i < at + words() * count; i += 2) {
        addWide(total.reals, i, part.reals[i], part.reals[i + 1]);
      }
    } else {
      Kernel.super.add(total, part, at, count);
    }
  }

  private static void addProduct(double[] sums, int at, double a, double b) {
    double product = a * b;
    addWide(sums, at, product, Math.fma(a, b, -product));
  }

  /** Knuth's two-sum: the rounding error of the first word goes into the second. */
  private static void addWide(double[] sums, int at, double value, double remainder) {
    double sum = sums[at] + value;
    double valuePart = sum - sums[at];
    sums[at + 1] += ((sums[at] - (sum - valuePart)) + (value - valuePart)) + remainder;
    sums[at] = sum;
  }

  @Override
  public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
    for (int i = at; i < at + count * words(); i += words()) {
      double remainder = Integers.isWide(dtype) ? sums.reals[i + 1] : 0;
      long mean =
          sumsWeights && sums.reals[i + 3] != 0
              ? Integers.quotient(
                  dtype,
                  exactly(sums.reals[i], remainder),
                  exactly(sums.reals[i + 2], sums.reals[i + 3]))
              : divide(sums.reals[i], remainder, sumsWeights ? sums.reals[i + 2] : divisor);
      Integers.write(dtype, mean, out);
    }
    return false;
  }

  private long divide(double total, double remainder, double divisor) {
    double quotient = total / divisor;
    if (remainder != 0 || Math.abs(quotient) >= SAFE_QUOTIENT) {
      return Integers.quotient(dtype, exactly(total, remainder), new BigDecimal(divisor));
    }
    if (Integers.isWide(dtype) && quotient - Math.floor(quotient) == 0.5) {
      // The division may have rounded onto the tie. Its remainder tells from which side, but
      // only if the total is exact: that of one word would break true ties by its own rounding.
      quotient += 0.25 * Math.signum(Math.fma(-quotient, divisor, total));
    }
    return (long) Math.rint(quotient);
  }

  private static BigDecimal exactly(double total, double remainder) {
    return new BigDecimal(total).add(new BigDecimal(remainder));
  }
}
