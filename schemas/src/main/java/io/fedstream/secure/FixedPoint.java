package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.proto.Policy;
import java.math.BigInteger;

/**
 * How a policy turns numbers into words whose sum over its whole roster cannot overflow.
 *
 * @param stepExponent a weighted float is counted in steps of 2 to this power
 * @param weightBits a weight is counted in units of 2 to minus this power, so that any total of
 *     weights is exact in a double
 */
public record FixedPoint(double bound, int stepExponent, int weightBits) {
  /** Of a wide number. Each has 22 bits to spare, so that no carry passes between them. */
  public static final int WIDE_WORDS = 3;

  private static final int LIMB_BITS = 42;
  private static final int SUM_BITS = 62;
  private static final int PRECISION_BITS = 24;
  private static final int DOUBLE_BITS = 53;
  private static final double MAX_TOTAL_WEIGHT = 0x1p40;
  private static final double MIN_BOUND = 1e-9;

  static FixedPoint of(Policy policy) {
    double bound = policy.getBound();
    if (!(bound >= MIN_BOUND && Double.isFinite(bound))) {
      throw invalid("the bound must be finite and at least 1e-9, but is " + bound);
    }
    // Each counts as 1 at least, since every weight is 1 in a sum and under noise.
    double total =
        policy.getRosterList().stream().mapToDouble(site -> Math.ceil(site.getMaxWeight())).sum();
    if (total > MAX_TOTAL_WEIGHT) {
      throw invalid("the sites' maxWeight adds up to more than 2^40");
    }
    int exponent =
        Math.getExponent(Math.nextDown(bound)) + 1 + bitLength((long) total - 1) - SUM_BITS;
    if (exponent > -PRECISION_BITS) {
      throw invalid(
          "its bound and its sites' total maxWeight make a step of 2^"
              + exponent
              + ", and the limit is 2^-24: lower one of them");
    }
    return new FixedPoint(bound, exponent, DOUBLE_BITS - bitLength((long) total));
  }

  /** The weight of this many units. */
  public double weight(long units) {
    return Math.scalb((double) units, -weightBits);
  }

  /** Throws if the weight is too small to keep 24 bits, of itself and of what it multiplies. */
  long units(double weight) {
    double exact = Math.scalb(weight, weightBits);
    double units = Math.rint(exact);
    if (weight < Math.scalb(1.0, stepExponent + PRECISION_BITS)
        || Math.abs(units - exact) > Math.scalb(exact, -PRECISION_BITS)) {
      throw invalid(
          "the weight "
              + weight
              + " is too small for the policy's step: use whole numbers, such as counts of"
              + " examples");
    }
    return (long) units;
  }

  static void putWide(BigInteger value, long[] words, int at) {
    long mask = (1L << LIMB_BITS) - 1;
    words[at] = value.longValue() & mask;
    words[at + 1] = value.shiftRight(LIMB_BITS).longValue() & mask;
    words[at + 2] = value.shiftRight(2 * LIMB_BITS).longValue();
  }

  public static BigInteger wide(long[] words, int at) {
    BigInteger value = BigInteger.ZERO;
    for (int i = WIDE_WORDS - 1; i >= 0; i--) {
      value = value.shiftLeft(LIMB_BITS).add(BigInteger.valueOf(words[at + i]));
    }
    return value;
  }

  private static int bitLength(long value) {
    return Long.SIZE - Long.numberOfLeadingZeros(value);
  }
}
