package io.fedstream.aggregate.kernel;

import static io.fedstream.aggregate.kernel.LittleEndian.doubleAt;
import static io.fedstream.aggregate.kernel.LittleEndian.floatAt;
import static io.fedstream.aggregate.kernel.LittleEndian.shortAt;

import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.HalfFloats;
import io.fedstream.tensor.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/** Moves runs of floats of any width to and from doubles. */
public final class Doubles {
  private Doubles() {}

  public static double[] read(DType dtype, Bytes content, long first, int count) {
    double[] values = new double[count];
    ElementRuns.visit(
        content,
        dtype.size(),
        first,
        count,
        (array, offset, some, done) -> read(dtype, array, offset, some, values, (int) done));
    return values;
  }

  public static void read(
      DType dtype, byte[] source, int offset, int count, double[] into, int at) {
    switch (dtype) {
      case FLOAT32 -> {
        for (int i = 0; i < count; i++) {
          into[at + i] = floatAt(source, offset + 4 * i);
        }
      }
      case FLOAT64 -> {
        for (int i = 0; i < count; i++) {
          into[at + i] = doubleAt(source, offset + 8 * i);
        }
      }
      case FLOAT16 -> {
        for (int i = 0; i < count; i++) {
          into[at + i] = HalfFloats.fromFloat16(shortAt(source, offset + 2 * i));
        }
      }
      case BFLOAT16 -> {
        for (int i = 0; i < count; i++) {
          into[at + i] = HalfFloats.fromBfloat16(shortAt(source, offset + 2 * i));
        }
      }
      default -> {
        ByteBuffer in = ByteBuffer.wrap(source, offset, count * dtype.size());
        for (int i = 0; i < count; i++) {
          into[at + i] = Floats.next(dtype, in);
        }
      }
    }
  }

  public static byte[] toBytes(DType dtype, double[] values) {
    byte[] bytes = new byte[values.length * dtype.size()];
    write(dtype, values, bytes);
    return bytes;
  }

  public static void write(DType dtype, double[] values, byte[] into) {
    ByteBuffer out = ByteBuffer.wrap(into).order(ByteOrder.LITTLE_ENDIAN);
    if (dtype == DType.FLOAT64) {
      out.asDoubleBuffer().put(values);
      return;
    }
    for (double value : values) {
      Floats.put(dtype, value, out);
    }
  }

  public static double smallestNormal(DType dtype) {
    return switch (dtype) {
      case FLOAT8_E4M3FN -> 0x1p-6;
      case FLOAT8_E5M2, FLOAT16 -> 0x1p-14;
      case BFLOAT16, FLOAT32 -> Float.MIN_NORMAL;
      default -> Double.MIN_NORMAL;
    };
  }

  public static double clamp(double value, double bound) {
    return Math.max(-bound, Math.min(bound, value));
  }

  public static double[] readOrZeros(@Nullable Tensor tensor, long first, int count) {
    return tensor == null
        ? new double[count]
        : read(tensor.dtype(), tensor.content(), first, count);
  }

  public static double largest(DType dtype) {
    return switch (dtype) {
      case FLOAT8_E4M3FN -> 448;
      case FLOAT8_E5M2 -> 57344;
      case FLOAT16 -> 65504;
      case BFLOAT16 -> 0x1.fep127;
      case FLOAT32 -> Float.MAX_VALUE;
      default -> Double.MAX_VALUE;
    };
  }
}
