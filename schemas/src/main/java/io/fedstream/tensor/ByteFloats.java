package io.fedstream.tensor;

/** Converts the two 8-bit float types. Narrowing rounds to nearest, ties to even. */
public final class ByteFloats {
  private static final int SIGN = 0x80;
  private static final int E4M3_NAN = 0x7f;
  private static final int E5M2_INFINITY = 0x7c;
  private static final int E5M2_NAN = 0x7f;

  private ByteFloats() {}

  public static float fromE4m3fn(byte bits) {
    int magnitude = bits & ~SIGN & 0xff;
    if (magnitude == E4M3_NAN) {
      return Float.NaN;
    }
    float value =
        magnitude < 8 ? magnitude * 0x1p-9f : Float.intBitsToFloat((magnitude + (120 << 3)) << 20);
    return bits < 0 ? -value : value;
  }

  /** The type is the upper half of a float16. */
  public static float fromE5m2(byte bits) {
    return HalfFloats.fromFloat16((short) (bits << 8));
  }

  /** The type has no infinity, so what rounds to more than 448 becomes NaN. */
  public static byte toE4m3fn(double value) {
    long magnitude = Math.min(HalfFloats.roundedMagnitude(value, 3, 7), E4M3_NAN);
    return (byte) (sign(value) | magnitude);
  }

  public static byte toE5m2(double value) {
    long magnitude = Math.min(HalfFloats.roundedMagnitude(value, 2, 15), E5M2_INFINITY);
    return (byte) (sign(value) | (Double.isNaN(value) ? E5M2_NAN : magnitude));
  }

  private static int sign(double value) {
    return (int) (Double.doubleToRawLongBits(value) >>> 56) & SIGN;
  }
}
