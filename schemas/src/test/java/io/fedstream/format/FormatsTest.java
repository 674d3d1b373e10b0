package io.fedstream.format;

import static io.fedstream.format.Fixtures.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

public class FormatsTest {
  private static final Code INVALID = Code.INVALID_ARGUMENT;

  /** Those that hold several tensors. */
  static List<Format> formats() {
    return Formats.all().stream().filter(format -> !format.equals(Formats.NPY)).toList();
  }

  public static Map<String, Tensor> update(float value, long weight) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    tensors.put("w", Tensor.ofFloats(Shape.of(2, 2), value, 2, 3, value));
    tensors.put("n", Tensor.ofLongs(Shape.of(), weight));
    return tensors;
  }

  @Test
  void namesAndExtensionsIgnoreCase() {
    assertThat(Formats.named(" TF-Checkpoint\r\n")).isSameAs(Formats.TF_CHECKPOINT);
    assertThat(Formats.forFileName("a.b/Model.SafeTensors")).isSameAs(Formats.SAFETENSORS);
    assertThat(Formats.forFileName("m.CKPT")).isSameAs(Formats.TF_CHECKPOINT);
    assertThat(Formats.forFileName("m.fcv1")).isSameAs(Formats.FCP_CHECKPOINT);
    assertThat(Formats.forFileName("m.pb"))
        .isSameAs(Formats.forFileName("m.fcp"))
        .isSameAs(Formats.FCP);
    assertRefused(() -> Formats.named("onnx"), INVALID, "'onnx'", "fcp-checkpoint", "safetensors");
    assertRefused(() -> Formats.forFileName("m.pt"), INVALID, "'m.pt'", ".ckpt", ".safetensors");
  }

  @ParameterizedTest
  @CsvSource({
    "zip.pt, PyTorch .pt, safetensors.torch.save_file",
    "legacy.pt, PyTorch .pt, safetensors.torch.save_file",
    "weights.h5, HDF5, safetensors.numpy.save_file",
    "v2.index, V2 checkpoint, tf.raw_ops.Save",
    "pointer.txt, Git LFS, git lfs pull"
  })
  void foreignFilesAreNamedUnderEveryFormat(String name, String what, String advice) {
    Bytes file = Bytes.wrap(Fixtures.bytes("foreign/" + name));
    assertRefused(() -> Formats.detect(file), INVALID, what, advice);
    formats().forEach(format -> assertRefused(() -> format.read(file), INVALID, what, advice));
  }

  @Test
  void unknownContentIsNoFormat() {
    assertRefused(() -> Formats.detect(Bytes.wrap(new byte[0])), INVALID, "is empty");
    for (String text :
        List.of("\n\n\n\n\n\n\n\n\n\n\n\n", "{\"task\":{\"a\":1}}", "\0".repeat(64), "x")) {
      assertRefused(
          () -> Formats.detect(Bytes.wrap(text.getBytes(UTF_8))), INVALID, "none of the known");
    }
    Fixtures.fcp("Configuration")
        .forEach(
            config -> assertRefused(() -> Formats.detect(Bytes.wrap(config.bytes())), INVALID));
  }

  @ParameterizedTest
  @MethodSource("formats")
  void anotherFormatIsNamed(Format actual) {
    Bytes file = Bytes.wrap(actual.toBytes(update(1, 1)));
    for (Format given : formats()) {
      if (!given.equals(actual)) {
        assertRefused(() -> given.read(file), INVALID, "is not " + given + " but " + actual);
      }
    }
  }

  @ParameterizedTest
  @MethodSource("formats")
  void aTruncatedFileSaysSo(Format format) {
    Bytes file = Bytes.wrap(format.toBytes(update(1, 1)));
    // FCv1 does not need the last three bytes of its terminator.
    // Flower and zip files show what they are only after their first field.
    long known = format.equals(Formats.FLOWER) || format.equals(Formats.NPZ) ? 35 : 10;
    for (long size = known; size < file.size() - 3; size++) {
      Bytes cut = file.slice(0, size);
      assertThat(Formats.detect(cut)).isSameAs(format);
      assertThatThrownBy(() -> format.read(cut))
          .isInstanceOf(FedstreamException.class)
          .hasMessageContaining("truncated");
    }
  }

  @ParameterizedTest
  @MethodSource("formats")
  void theGivenOrderIsKept(Format format) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (int i = 0; i < 12; i++) {
      tensors.put(
          "" + i, i % 2 == 0 ? Tensor.ofInts(Shape.of(), i) : Tensor.ofLongs(Shape.of(), i));
    }
    assertThat(format.read(Bytes.wrap(format.toBytes(tensors)))).containsExactlyEntriesOf(tensors);
    assertThat(format.read(Bytes.wrap(format.toBytes(Map.of())))).isEmpty();
  }

  @ParameterizedTest
  @EnumSource(DType.class)
  void eachDtypeIsWrittenOrRefusedWithAFormatThatWouldDo(DType dtype) {
    byte[] content = new byte[6 * dtype.size()];
    Arrays.fill(content, content.length / 2, content.length, (byte) (dtype == DType.BOOL ? 1 : -2));
    Tensor tensor =
        dtype == DType.STRING
            ? Tensor.ofStrings(Shape.of(2), "", "é")
            : Tensor.of(dtype, Shape.of(2, 3), Bytes.wrap(content));
    for (Format format : formats()) {
      Format able = format;
      try {
        format.checkWritable(List.of(tensor.spec("t")));
      } catch (FedstreamException e) {
        assertThat(e).hasMessageContainingAll("'t'", "no " + dtype);
        able = Formats.named(e.getMessage().replaceFirst(".*; use ", ""));
      }
      assertThat(able.read(Bytes.wrap(able.toBytes(Map.of("t", tensor)))))
          .isEqualTo(Map.of("t", tensor));
    }
  }

  @Test
  void whatOtherToolsCouldNotReadIsNotWritten() {
    assertUnwritable(
        Formats.TF_CHECKPOINT, "t", Shape.of(1, 1, 1, 1, 1, 1, 1, 1, 1), "8 dimensions");
    assertUnwritable(Formats.TF_CHECKPOINT, "t", Shape.of(1L << 29), "2 GiB; use safetensors");
    assertUnwritable(Formats.FCP_CHECKPOINT, "t", Shape.of(1L << 29), "2 GiB; use safetensors");
    assertUnwritable(Formats.FCP_CHECKPOINT, "", Shape.of(), "empty name");
    assertUnwritable(Formats.SAFETENSORS, "__metadata__", Shape.of(), "reserved");
    assertUnwritable(Formats.SAFETENSORS, "\ud800", Shape.of(), "not valid Unicode");
    assertUnwritable(Formats.SAFETENSORS, "n".repeat(4097), Shape.of(), "limit is 4096");
    TensorSpec a = new TensorSpec("a", DType.FLOAT32, Shape.of(1L << 28));
    TensorSpec b = new TensorSpec("b", DType.FLOAT32, Shape.of(1L << 28));
    assertRefused(() -> Formats.FCP.checkWritable(List.of(a, b)), INVALID, "use tf-checkpoint");
    assertRefused(() -> Formats.SAFETENSORS.checkWritable(List.of(a, a)), INVALID, "listed twice");
  }

  private static void assertUnwritable(Format format, String name, Shape shape, String words) {
    List<TensorSpec> tensors = List.of(new TensorSpec(name, DType.FLOAT32, shape));
    assertRefused(() -> format.checkWritable(tensors), INVALID, words);
  }

  @ParameterizedTest
  @MethodSource("formats")
  void aLoadersFailureIsNeverTakenForDamage(Format format) {
    Map<String, Tensor> tensors = update(1, 1);
    if (List.of(Formats.TF_CHECKPOINT, Formats.FCP_CHECKPOINT, Formats.FCP).contains(format)) {
      tensors.put("s", Tensor.ofStrings(Shape.of(2), "a", "bc"));
    }
    byte[] file = format.toBytes(tensors);
    int[] ones = IntStream.generate(() -> 1).limit(file.length).toArray();
    for (RuntimeException failure :
        List.of(
            FedstreamException.invalid("gone"),
            new IllegalArgumentException(),
            new IllegalStateException())) {
      for (int at = 0; at < file.length; at++) {
        int lost = at;
        Bytes paged =
            Bytes.paged(
                ones,
                i -> {
                  if (i == lost) {
                    throw failure;
                  }
                  return new byte[] {file[i]};
                });
        Throwable thrown =
            catchThrowable(() -> assertThat(format.toBytes(format.read(paged))).isEqualTo(file));
        // A zip file says some things twice, and one of the two is never read.
        if (thrown != null || !format.equals(Formats.NPZ)) {
          assertThat(thrown).isSameAs(failure);
        }
      }
    }
  }
}
