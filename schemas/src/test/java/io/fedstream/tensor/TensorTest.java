package io.fedstream.tensor;

import static io.fedstream.format.Fixtures.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Code;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

class TensorTest {
  private static Bytes hex(String hex) {
    return Bytes.wrap(HexFormat.of().parseHex(hex));
  }

  @Test
  void aTensorKnowsItsDtypeShapeAndValues() {
    Tensor tensor = Tensor.ofFloats(Shape.of(1, 3), 0.5f, -1, 8);
    assertThat(tensor.spec("t"))
        .isEqualTo(new TensorSpec("t", DType.FLOAT32, Shape.of(List.of(1L, 3L))));
    assertThat(tensor.spec("t").byteSize()).isEqualTo(12);
    assertThat(tensor).hasToString("float32 [1, 3]");
    assertThat(tensor.floats()).isEqualTo(FloatBuffer.wrap(new float[] {0.5f, -1, 8}));
    assertThat(tensor.floats().isReadOnly()).isTrue();
  }

  @Test
  void eachViewGivesItsDtype() {
    Shape one = Shape.of(1);
    assertThat(Tensor.ofDoubles(one, 0.1).doubles())
        .isEqualTo(DoubleBuffer.wrap(new double[] {0.1}));
    assertThat(Tensor.ofInts(one, -2).ints()).isEqualTo(IntBuffer.wrap(new int[] {-2}));
    assertThat(Tensor.ofLongs(one, -3).longs()).isEqualTo(LongBuffer.wrap(new long[] {-3}));
    assertThat(Tensor.of(DType.UINT16, one, hex("0102")).shorts())
        .isEqualTo(ShortBuffer.wrap(new short[] {0x0201}));
    assertThat(Tensor.of(DType.INT8, one, hex("fe")).bytes().get(0)).isEqualTo((byte) -2);
    assertThat(Tensor.ofStrings(Shape.of(3), "né", "", "c").strings())
        .containsExactly("né", "", "c");
  }

  @Test
  void aViewCrossesArrays() {
    Tensor tensor =
        Tensor.of(
            DType.INT32, Shape.of(1), Bytes.concat(List.of(new byte[] {1}, new byte[] {1, 0, 0})));
    assertThat(tensor.ints().get(0)).isEqualTo(257);
    assertThat(tensor.longAt(0)).isEqualTo(257);
    assertThat(tensor)
        .isEqualTo(Tensor.ofInts(Shape.of(1), 257))
        .hasSameHashCodeAs(Tensor.ofInts(Shape.of(1), 257));
    assertThat(tensor)
        .isNotEqualTo(Tensor.ofInts(Shape.of(), 257))
        .isNotEqualTo(Tensor.ofInts(Shape.of(1), 256));
  }

  @Test
  void aViewOfAnotherDtypeFails() {
    Tensor floats = Tensor.ofFloats(Shape.of(), 1);
    Tensor strings = Tensor.ofStrings(Shape.of(), "a");
    List.<Runnable>of(
            floats::ints,
            floats::doubles,
            floats::longs,
            floats::strings,
            strings::floats,
            () -> strings.doubleAt(0))
        .forEach(view -> assertRefused(view, Code.INVALID_ARGUMENT, "Incompatible tensor dtype"));
  }

  @Test
  void contentMustFitTheShape() {
    assertRefused(
        () -> Tensor.of(DType.FLOAT32, Shape.of(), hex("010203")),
        Code.FAILED_PRECONDITION,
        "needs 4 bytes, but has 3");
    assertRefused(
        () -> Tensor.ofFloats(Shape.of(1), 1, 2),
        Code.FAILED_PRECONDITION,
        "needs 1 values, but has 2");
    assertRefused(() -> Tensor.ofStrings(Shape.of(1), "a", "b"), Code.FAILED_PRECONDITION);
  }

  @Test
  void stringContentIsCheckedAndTrimmed() {
    assertThat(Tensor.of(DType.STRING, Shape.of(), hex("016162")))
        .isEqualTo(Tensor.ofStrings(Shape.of(), "a"));
    assertRefused(
        () -> Tensor.of(DType.STRING, Shape.of(2), hex("00")), Code.INVALID_ARGUMENT, "needs 2");
    assertRefused(
        () -> Tensor.of(DType.STRING, Shape.of(), hex("0261")), Code.INVALID_ARGUMENT, "shorter");
    assertRefused(
        () -> Tensor.of(DType.STRING, Shape.of(1L << 40), hex("00")),
        Code.INVALID_ARGUMENT,
        "limit");
  }

  @Test
  void fixedWidthContentIsNotLoadedToBeChecked() {
    Bytes unloadable =
        Bytes.paged(
            new int[] {8},
            index -> {
              throw new AssertionError("loaded");
            });
    assertThat(Tensor.of(DType.INT64, Shape.of(), unloadable).content().size()).isEqualTo(8);
  }

  @Test
  void shapesAreChecked() {
    assertThat(Shape.of().elements()).isEqualTo(1);
    assertThat(Shape.of(1L << 60, 1L << 60, 0).elements()).isZero();
    assertRefused(() -> Shape.of(2, -1), Code.INVALID_ARGUMENT, "[2, -1]", "negative");
    assertRefused(() -> Shape.of(1L << 32, 1L << 32), Code.INVALID_ARGUMENT, "limit");
    assertRefused(() -> Shape.of(new long[65]), Code.INVALID_ARGUMENT, "65", "64");
  }

  @Test
  void dtypesGoByName() {
    assertThat(DType.named(" BFloat16\n")).isEqualTo(DType.BFLOAT16);
    assertRefused(() -> DType.named("f32"), Code.INVALID_ARGUMENT, "'f32'", "float32, float64");
    assertThat(Arrays.stream(DType.values()).filter(DType::isFloat)).hasSize(6);
    assertThat(Arrays.stream(DType.values()).filter(DType::isInteger)).hasSize(8);
  }
}
