package io.fedstream.aggregate.kernel;

import io.fedstream.tensor.DType;
import java.util.Optional;

/**
 * The two loops that see every byte of a float32 update. All implementations give the same bits.
 */
interface Float32Loops {
  /** Java 17 does not vectorise the plain loops, and has vectors only if it is asked for them. */
  Float32Loops FASTEST = vectorised().orElse(new Plain());

  /** Adds {@code w} times each of {@code count} little-endian elements. */
  void fold(byte[] x, int from, int count, double w, double[] sums, int at);

  boolean allFinite(byte[] x, int from, int count);

  static Optional<Float32Loops> vectorised() {
    if (ModuleLayer.boot().findModule("jdk.incubator.vector").isEmpty()) {
      return Optional.empty();
    }
    try {
      return Optional.of(
          Class.forName("io.fedstream.aggregate.kernel.VectorLoops")
              .asSubclass(Float32Loops.class)
              .getDeclaredConstructor()
              .newInstance());
    } catch (ReflectiveOperationException | LinkageError apiHasChanged) {
      return Optional.empty();
    }
  }

  final class Plain implements Float32Loops {
    @Override
    public void fold(byte[] x, int from, int count, double w, double[] sums, int at) {
      for (int i = 0; i < count; i++) {
        sums[at + i] += w * LittleEndian.floatAt(x, from + 4 * i);
      }
    }

    @Override
    public boolean allFinite(byte[] x, int from, int count) {
      return Finite.byWords(DType.FLOAT32, x, from, count);
    }
  }
}
