package io.fedstream.aggregate.kernel;

import static io.fedstream.aggregate.kernel.LittleEndian.doubleAt;
import static io.fedstream.aggregate.kernel.LittleEndian.shortAt;

import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.HalfFloats;
import java.nio.ByteBuffer;

/** Floats of any width, accumulated in float64 and rounded once at the end. */
public record FloatKernel(DType input, DType output) implements Kernel {

  @Override
  public void fold(byte[] source, int offset, int count, double factor, Sums sums, int at) {
    switch (input) {
      case FLOAT32 -> Float32Loops.FASTEST.fold(source, offset, count, factor, sums.reals, at);
      case FLOAT64 -> foldFloat64(source, offset, count, factor, sums.reals, at);
      case FLOAT16 -> foldFloat16(source, offset, count, factor, sums.reals, at);
      case BFLOAT16 -> foldBfloat16(source, offset, count, factor, sums.reals, at);
      default -> {
        double[] values = new double[count];
        Doubles.read(input, source, offset, count, values, 0);
        for (int i = 0; i < count; i++) {
          sums.reals[at + i] += factor * values[i];
        }
      }
    }
  }

  @Override
  public boolean fold(
      CompressedChange change, long first, int count, double factor, Sums sums, int at) {
    change.addTo(first, count, factor, sums.reals, at);
    return true;
  }

  // One method per loop, so that the JIT compiles each with its own profile.

  private static void foldFloat64(byte[] x, int from, int count, double w, double[] sums, int at) {
    for (int i = 0; i < count; i++) {
      sums[at + i] += w * doubleAt(x, from + 8 * i);
    }
  }

  private static void foldFloat16(byte[] x, int from, int count, double w, double[] sums, int at) {
    for (int i = 0; i < count; i++) {
      sums[at + i] += w * HalfFloats.fromFloat16(shortAt(x, from + 2 * i));
    }
  }

  private static void foldBfloat16(byte[] x, int from, int count, double w, double[] sums, int at) {
    for (int i = 0; i < count; i++) {
      sums[at + i] += w * HalfFloats.fromBfloat16(shortAt(x, from + 2 * i));
    }
  }

  /** FCP's mean of nothing is NaN. The bits of 0/0 depend on the processor; those of NaN do not. */
  static double orNaN(double divisor) {
    return divisor == 0 ? Double.NaN : divisor;
  }

  @Override
  public boolean finish(Sums sums, int at, int count, double divisor, ByteBuffer out) {
    double[] totals = sums.reals;
    int start = out.position();
    double by = orNaN(divisor);
    switch (output) {
      case FLOAT32 -> {
        for (int i = at; i < at + count; i++) {
          out.putFloat((float) (totals[i] / by));
        }
      }
      case FLOAT64 -> {
        for (int i = at; i < at + count; i++) {
          out.putDouble(totals[i] / by);
        }
      }
      case FLOAT16 -> {
        for (int i = at; i < at + count; i++) {
          out.putShort(HalfFloats.toFloat16(totals[i] / by));
        }
      }
      case BFLOAT16 -> {
        for (int i = at; i < at + count; i++) {
          out.putShort(HalfFloats.toBfloat16(totals[i] / by));
        }
      }
      default -> {
        for (int i = at; i < at + count; i++) {
          Floats.put(output, totals[i] / by, out);
        }
      }
    }
    return divisor != 0 && !Finite.all(output, out.array(), out.arrayOffset() + start, count);
  }
}
