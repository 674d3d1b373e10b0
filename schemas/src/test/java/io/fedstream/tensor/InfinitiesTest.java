package io.fedstream.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class InfinitiesTest {
  @ParameterizedTest
  @EnumSource(names = {"FLOAT8_E5M2", "FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"})
  void runsAreFoundInEveryWidthAndAcrossBlocks(DType dtype) {
    int size = 70_001;
    ByteBuffer bytes = ByteBuffer.allocate(size * dtype.size()).order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; i < size; i++) {
      double infinity = i < 65_539 ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY;
      boolean isInfinite = (i >= 65_533 && i < 65_540) || i == size - 1;
      Floats.put(dtype, isInfinite ? infinity : i == 9 ? Double.NaN : -57_344, bytes);
    }

    assertThat(Infinities.of(Tensor.of(dtype, Shape.of(size), Bytes.wrap(bytes.array()))))
        .containsExactly(65_533L, -6L, 0L, 1L, 4_460L, 1L);
  }

  @Test
  void aPlaceIsSharedIfAQuorumHasTheSameInfinityThere() {
    List<List<Long>> tensors =
        List.of(List.of(1L, -2L, 1L, 1L), List.of(0L, -2L, 2L, -1L), List.of(2L, -1L, 3L, 1L));

    assertThat(Infinities.sharedBy(2, tensors)).containsExactly(1L, -2L);
    assertThat(Infinities.sharedBy(3, tensors)).isEmpty();
  }
}
