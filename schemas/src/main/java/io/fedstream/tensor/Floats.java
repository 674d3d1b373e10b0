package io.fedstream.tensor;

import java.nio.ByteBuffer;

/** Moves one float of any width between a little-endian buffer and a double. */
public final class Floats {
  private Floats() {}

  public static double next(DType dtype, ByteBuffer in) {
    return switch (dtype) {
      case FLOAT32 -> in.getFloat();
      case FLOAT64 -> in.getDouble();
      case FLOAT16 -> HalfFloats.fromFloat16(in.getShort());
      case BFLOAT16 -> HalfFloats.fromBfloat16(in.getShort());
      case FLOAT8_E4M3FN -> ByteFloats.fromE4m3fn(in.get());
      case FLOAT8_E5M2 -> ByteFloats.fromE5m2(in.get());
      default -> throw new IllegalStateException(dtype + " is not a float");
    };
  }

  public static void put(DType dtype, double value, ByteBuffer out) {
    switch (dtype) {
      case FLOAT32 -> out.putFloat((float) value);
      case FLOAT64 -> out.putDouble(value);
      case FLOAT16 -> out.putShort(HalfFloats.toFloat16(value));
      case BFLOAT16 -> out.putShort(HalfFloats.toBfloat16(value));
      case FLOAT8_E4M3FN -> out.put(ByteFloats.toE4m3fn(value));
      case FLOAT8_E5M2 -> out.put(ByteFloats.toE5m2(value));
      default -> throw new IllegalStateException(dtype + " is not a float");
    }
  }
}
