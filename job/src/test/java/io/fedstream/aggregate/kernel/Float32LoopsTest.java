package io.fedstream.aggregate.kernel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.Random;
import org.junit.jupiter.api.Test;

class Float32LoopsTest {
  private static final long SEED = 17;

  @Test
  void vectorsGiveThePlainLoopsBitsAtAnyLengthAndAlignment() {
    assumeTrue(
        ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent(),
        "the build runs it again with that module");
    Float32Loops vectors = Float32Loops.vectorised().orElseThrow();
    Float32Loops plain = new Float32Loops.Plain();
    Random random = new Random(SEED);
    // Enough cases for the JIT to compile the loops.
    for (int i = 0; i < 30_000; i++) {
      int count = random.nextInt(100);
      int from = random.nextInt(9);
      int at = random.nextInt(9);
      byte[] x = new byte[from + 4 * count];
      random.nextBytes(x);
      boolean isFinite = plain.allFinite(x, from, count);
      assertThat(vectors.allFinite(x, from, count))
          .as("seed %d, case %d", SEED, i)
          .isEqualTo(isFinite);
      if (isFinite) {
        double weight = random.nextDouble(1000);
        double[] expected = random.doubles(at + count + 1).toArray();
        double[] actual = expected.clone();
        plain.fold(x, from, count, weight, expected, at);
        vectors.fold(x, from, count, weight, actual, at);
        assertThat(actual).as("seed %d, case %d", SEED, i).isEqualTo(expected);
      }
    }
  }
}
