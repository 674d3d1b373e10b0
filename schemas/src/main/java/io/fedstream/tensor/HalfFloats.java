package io.fedstream.tensor;

/**
 * Converts the two 16-bit float types. Narrowing rounds to nearest, ties to even, straight from the
 * double: a detour through float would round twice.
 */
public final class HalfFloats {
  private static final int FLOAT16_FRACTION_BITS = 10;
  private static final int BFLOAT16_FRACTION_BITS = 7;
  private static final int DOUBLE_FRACTION_BITS = 52;
  private static final int SIGN = 0x8000;

  private HalfFloats() {}

  public static float fromFloat16(short bits) {
    int sign = (bits & SIGN) << 16;
    int magnitude = bits & 0x7fff;
    if (magnitude < 0x0400) { // Zero or subnormal.
      return Float.intBitsToFloat(sign | Float.floatToRawIntBits(magnitude * 0x1p-24f));
    }
    int exponentShift = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    return Float.intBitsToFloat(sign | ((magnitude << 13) + (exponentShift << 23)));
  }

  public static float fromBfloat16(short bits) {
    return Float.intBitsToFloat(bits << 16);
  }

  public static short toFloat16(double value) {
    return narrow(value, FLOAT16_FRACTION_BITS);
  }

  public static short toBfloat16(double value) {
    return narrow(value, BFLOAT16_FRACTION_BITS);
  }

  private static short narrow(double value, int fractionBits) {
    int sign = (int) (Double.doubleToRawLongBits(value) >>> 48) & SIGN;
    int infinity = (0x7fff >> fractionBits) << fractionBits;
    if (Double.isNaN(value)) {
      return (short) (sign | infinity | (1 << (fractionBits - 1)));
    }
    long magnitude = roundedMagnitude(value, fractionBits, 0x3fff >> fractionBits);
    return (short) (sign | Math.min(magnitude, infinity));
  }

  /** The exponent and fraction fields of a narrower type, as if its exponent had no upper end. */
  static long roundedMagnitude(double value, int fractionBits, int bias) {
    long bits = Double.doubleToRawLongBits(value);
    int exponent = Math.getExponent(value) + bias;
    int subnormalShift = Math.max(0, 1 - exponent);
    int dropped = DOUBLE_FRACTION_BITS - fractionBits + subnormalShift;
    if (dropped > DOUBLE_FRACTION_BITS + 1) {
      return 0;
    }
    long leadingOne = 1L << DOUBLE_FRACTION_BITS;
    long significand = leadingOne | (bits & (leadingOne - 1));
    long odd = (significand >> dropped) & 1;
    long rounded = (significand + (1L << (dropped - 1)) - 1 + odd) >> dropped;
    // The leading one adds itself to the exponent, and so does a carry out of the fraction.
    return ((long) Math.max(0, exponent - 1) << fractionBits) + rounded;
  }
}
