package io.fedstream.aggregate.kernel;

import static io.fedstream.aggregate.Folding.ofBits;
import static io.fedstream.aggregate.Folding.ofReals;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.aggregate.Folding;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class FiniteTest {
  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"})
  void theFirstViolationIsFoundAtEveryPosition(DType dtype) {
    double[] violations = {Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
    for (int length = 1; length <= 21; length++) {
      for (int position = 0; position < length; position++) {
        double[] values = new double[length];
        Arrays.fill(values, -1.5);
        values[position] = violations[(length + position) % violations.length];
        assertFound(ofReals(dtype, values), position);

        values[length - 1] = Double.NaN;
        assertFound(ofReals(dtype, values), position);
      }
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"})
  void everySignAndExponentIsJudgedAsJavaJudgesIt(DType dtype) {
    int lowBits = Byte.SIZE * dtype.size() - Short.SIZE;
    for (long top = 0; top <= 0xffff; top++) {
      Tensor tensor = ofBits(dtype, (top << lowBits) | ((1L << lowBits) - 1));
      boolean passes = Finite.firstViolation(dtype, tensor.content()) < 0;
      if (passes != Double.isFinite(tensor.doubleAt(0))) {
        throw new AssertionError(tensor.doubleAt(0) + " is misjudged");
      }
    }
  }

  @Test
  void integersAndEmptyTensorsHaveNoViolation() {
    assertFound(ofBits(DType.INT32, -1, 0x7f80_0000), -1);
    assertFound(ofBits(DType.FLOAT32), -1);
  }

  private static void assertFound(Tensor tensor, long position) {
    assertThat(Finite.firstViolation(tensor.dtype(), tensor.content())).isEqualTo(position);
    assertThat(Finite.firstViolation(tensor.dtype(), Folding.inChunks(tensor.content())))
        .isEqualTo(position);
  }
}
