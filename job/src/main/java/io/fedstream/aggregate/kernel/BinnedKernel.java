package io.fedstream.aggregate.kernel;

import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;

/**
 * Sums that do not depend on order. Each term is cut into digits at fixed binary places, and each
 * place has an integer total that never carries. Only the five places from the highest one seen are
 * kept, and what a total holds does not depend on when that one came. So at least 144 bits below
 * the largest term count, and there is room for 2^25 clients.
 *
 * <pre>
 * highest place | its total | the next lower place's | ...
 * </pre>
 *
 * @param sumsWeights whether each integer has a second such total, of the weights, in place of the
 *     divisor
 */
public record BinnedKernel(DType input, DType output, boolean isMean, boolean sumsWeights)
    implements Kernel {
  private static final int PLACES = 5;
  private static final int TOTAL_WORDS = 1 + PLACES;
  private static final int DIGIT_BITS = 36;
  private static final long DIGIT_MASK = (1L << DIGIT_BITS) - 1;

  private static final int FRACTION_BITS = 52;

  /** Puts every product of two doubles above place 0, which stands for no term at all. */
  private static final int BIAS = 64 * DIGIT_BITS;

  @Override
  public int words() {
    return (sumsWeights ? 2 : 1) * TOTAL_WORDS;
  }

  @Override
  public boolean usesIntegers() {
    return true;
  }

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
    // The factor's exponent is added separately, so that no product overflows.
    int exponent = Math.getExponent(factor) + 1;
    double fraction = Math.scalb(factor, -exponent);
    if (input == DType.FLOAT32) {
      for (int i = 0; i < count; i++) {
        i = foldUsual(source, offset, i, count, fraction, exponent, sums.integers, at);
        if (i < count) {
          float value = LittleEndian.floatAt(source, offset + Float.BYTES * i);
          deposit(fraction * value, exponent, sums.integers, at + i * TOTAL_WORDS);
        }
      }
      return;
    }
    if (input.isFloat()) {
      double[] values = new double[count];
      Doubles.read(input, source, offset, count, values, 0);
      for (int i = 0; i < count; i++) {
        deposit(fraction * values[i], exponent, sums.integers, at + i * words());
      }
      return;
    }
    long[] values = Integers.read(input, source, offset, count);
    long highMask = input.isSigned() ? -1 : 0xffff_ffffL;
    for (int i = 0; i < count; i++) {
      depositProduct(
          fraction,
          (double) ((values[i] >> 32) & highMask),
          exponent + 32,
          sums.integers,
          at + i * words());
      depositProduct(
          fraction, (double) (values[i] & 0xffff_ffffL), exponent, sums.integers, at + i * words());
      if (sumsWeights) {
        deposit(fraction, exponent, sums.integers, at + i * words() + TOTAL_WORDS);
      }
    }
  }

  /**
   * Gives the totals that {@link #deposit} does. Nearly every term lies within the three highest
   * places of its total, and its digits there take a few shifts. Returns the index of the first
   * float32 from {@code start} on that does not, so that this loop has no call in it.
   */
  private static int foldUsual(
      byte[] x,
      int from,
      int start,
      int count,
      double fraction,
      int exponent,
      long[] bins,
      int first) {
    // Added to a term's biased exponent: the position of the bit above its highest.
    long toEnd = (long) exponent + BIAS - Double.MAX_EXPONENT + 1;
    for (int i = start; i < count; i++) {
      int at = first + i * TOTAL_WORDS;
      double term = fraction * LittleEndian.floatAt(x, from + Float.BYTES * i);
      long bits = Double.doubleToRawLongBits(term);
      long biased = (bits >>> FRACTION_BITS) & 0x7ff;
      long below = (bins[at] + 1) * DIGIT_BITS - (biased + toEnd);
      if (biased == 0 || below < 0 || below > 3 * DIGIT_BITS - 1 - FRACTION_BITS) {
        if (term == 0) {
          continue;
        }
        return i;
      }
      long flush = (bits << 11) | Long.MIN_VALUE;
      long upper = flush >>> below;
      long lower = (flush << 1) << (63 - below);
      long sign = bits >> 63;
      bins[at + 1] += ((upper >>> 28) ^ sign) - sign;
      bins[at + 2] += ((((upper << 8) | (lower >>> 56)) & DIGIT_MASK) ^ sign) - sign;
      bins[at + 3] += (((lower >>> 20) & DIGIT_MASK) ^ sign) - sign;
    }
    return count;
  }

  private static void depositProduct(double a, double b, int exponent, long[] bins, int at) {
    deposit(a * b, exponent, bins, at);
    deposit(Math.fma(a, b, -(a * b)), exponent, bins, at);
  }

  /** Adds {@code term * 2^exponent}. Its 53 bits span at most three places. */
  private static void deposit(double term, int exponent, long[] bins, int at) {
    if (term == 0) {
      return;
    }
    int unit = Math.max(Math.getExponent(term), Double.MIN_EXPONENT) - FRACTION_BITS;
    long bits = Double.doubleToRawLongBits(term);
    long magnitude =
        (bits & ((1L << FRACTION_BITS) - 1))
            | (Math.abs(term) < Double.MIN_NORMAL ? 0 : 1L << FRACTION_BITS);
    long sign = (bits >> 63) | 1;
    int position = unit + exponent + BIAS;
    int place = position / DIGIT_BITS;
    int shift = position % DIGIT_BITS;
    raise(bins, at, (position + FRACTION_BITS) / DIGIT_BITS);
    long rest = magnitude >>> (DIGIT_BITS - shift);
    addDigit(bins, at, place, sign * ((magnitude << shift) & DIGIT_MASK));
    addDigit(bins, at, place + 1, sign * (rest & DIGIT_MASK));
    addDigit(bins, at, place + 2, sign * (rest >>> DIGIT_BITS));
  }

  private static void raise(long[] bins, int at, long place) {
    long by = place - bins[at];
    if (by > 0) {
      for (int depth = PLACES - 1; depth >= 0; depth--) {
        bins[at + 1 + depth] = depth >= by ? bins[at + 1 + depth - (int) by] : 0;
      }
      bins[at] = place;
    }
  }

  private static void addDigit(long[] bins, int at, long place, long digit) {
    long depth = bins[at] - place;
    if (depth >= 0 && depth < PLACES) {
      bins[at + 1 + (int) depth] += digit;
    }
  }

  @Override
  public void add(Sums total, Sums part, int at, int count) {
    for (int i = at; i < at + count * words(); i += TOTAL_WORDS) {
      raise(total.integers, i, part.integers[i]);
      for (int depth = 0; depth < PLACES; depth++) {
        addDigit(total.integers, i, part.integers[i] - depth, part.integers[i + 1 + depth]);
      }
    }
  }

  @Override
  public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
    int start = out.position();
    for (int i = at; i < at + count * words(); i += words()) {

      if (input.isFloat()) {
        int exponent = Math.getExponent(divisor);
        double fraction = Math.scalb(FloatKernel.orNaN(divisor), -exponent);
        double value =
            Math.scalb(rounded(sums.integers, i) / fraction, unit(sums.integers, i) - exponent);
        // A mean of finite values is finite, but its last bit can round past the largest.
        Floats.put(output, isMean ? Doubles.clamp(value, Double.MAX_VALUE) : value, out);
      } else {
        Integers.write(output, integerQuotient(sums.integers, i, divisor), out);
      }
    }
    return input.isFloat()
        && divisor != 0
        && !Finite.all(output, out.array(), out.arrayOffset() + start, count);
  }

  /** In units of the lowest place. Carrying first keeps the places from cancelling each other. */
  private static double rounded(long[] bins, int at) {
    double total = 0;
    long carry = 0;
    double unit = 1;
    for (int depth = PLACES - 1; depth >= 0; depth--) {
      long digit = bins[at + 1 + depth] + carry;
      carry = (digit + (DIGIT_MASK >> 1)) >> DIGIT_BITS;
      total += (double) (digit - (carry << DIGIT_BITS)) * unit;
      unit *= DIGIT_MASK + 1;
    }
    return total + (double) carry * unit;
  }

  private long integerQuotient(long[] bins, int at, double divisor) {
    if (bins[at] == 0) {
      return 0;
    }
    int shift = unit(bins, at) - (sumsWeights ? unit(bins, at + TOTAL_WORDS) : 0);
    BigDecimal by =
        sumsWeights ? new BigDecimal(units(bins, at + TOTAL_WORDS)) : new BigDecimal(divisor);
    return Integers.quotient(
        output,
        new BigDecimal(units(bins, at).shiftLeft(Math.max(0, shift))),
        by.multiply(new BigDecimal(BigInteger.ONE.shiftLeft(Math.max(0, -shift)))));
  }

  /** The power of two that a total's lowest place stands for. */
  private static int unit(long[] bins, int at) {
    return (int) (bins[at] - (PLACES - 1)) * DIGIT_BITS - BIAS;
  }

  private static BigInteger units(long[] bins, int at) {
    BigInteger total = BigInteger.ZERO;
    for (int depth = 0; depth < PLACES; depth++) {
      total = total.shiftLeft(DIGIT_BITS).add(BigInteger.valueOf(bins[at + 1 + depth]));
    }
    return total;
  }
}
