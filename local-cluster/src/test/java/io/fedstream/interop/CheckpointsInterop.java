package io.fedstream.interop;

import static io.fedstream.interop.PythonEnvironment.PROGRAMS;
import static io.fedstream.interop.PythonEnvironment.python;
import static io.fedstream.tensor.DType.BFLOAT16;
import static io.fedstream.tensor.DType.COMPLEX128;
import static io.fedstream.tensor.DType.QINT32;
import static io.fedstream.tensor.DType.QINT8;
import static io.fedstream.tensor.DType.QUINT8;
import static io.fedstream.tensor.DType.STRING;
import static io.fedstream.tensor.DType.UINT32;
import static io.fedstream.tensor.DType.UINT64;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.Gson;
import com.google.gson.reflect.TypeToken;
import com.google.protobuf.ByteString;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** Files pass both ways between us and real TensorFlow or real safetensors, bit for bit. */
class CheckpointsInterop {
  private static final Gson GSON = new Gson();
  private static final List<Case> THEY_WRITE =
      Stream.concat(
              cases(".ckpt", EnumSet.of(BFLOAT16, UINT32, UINT64)),
              cases(".safetensors", EnumSet.of(STRING, COMPLEX128, QINT8, QUINT8, QINT32)))
          .toList();

  // TensorFlow restores uint64, although it does not save it.
  private static final List<Case> THEY_READ =
      Stream.concat(THEY_WRITE.stream(), Stream.of(Case.of(UINT64, ".ckpt"))).toList();

  @TempDir static Path root;

  // One process for all cases, since importing TensorFlow takes seconds.
  @BeforeAll
  static void exchangeFiles() throws Exception {
    for (Case sample : THEY_READ) {
      Files.createDirectory(sample.folder());
      Files.write(sample.file("ours"), sample.format().toBytes(sample.tensors()));
    }
    for (Case sample : THEY_WRITE) {
      Files.writeString(sample.folder().resolve("theirs.json"), GSON.toJson(sample.described()));
    }
    python(root, PROGRAMS.resolve("checkpoint_peer.py"), root);
  }

  @ParameterizedTest
  @FieldSource("THEY_READ")
  void theyReadWhatWeWrite(Case sample) throws Exception {
    String json = Files.readString(sample.folder().resolve("ours.json"));

    assertThat(GSON.fromJson(json, new TypeToken<Map<String, Description>>() {}))
        .containsExactlyInAnyOrderEntriesOf(sample.described());
  }

  @ParameterizedTest
  @FieldSource("THEY_WRITE")
  void weReadWhatTheyWrite(Case sample) {
    assertThat(Formats.read(sample.file("theirs")))
        .containsExactlyInAnyOrderEntriesOf(sample.tensors());
  }

  private static Stream<Case> cases(String extension, EnumSet<DType> unsupported) {
    return Stream.concat(
        // NumPy, through which both peers work, has no 8-bit floats.
        EnumSet.complementOf(unsupported).stream()
            .filter(dtype -> !dtype.isFloat() || dtype.size() > 1)
            .map(dtype -> Case.of(dtype, extension)),
        Stream.of(
            new Case("awkward-names", extension, SampleTensors.withAwkwardNames()),
            new Case("many-blocks", extension, SampleTensors.fillingManyBlocks())));
  }

  record Case(String name, String extension, Map<String, Tensor> tensors) {
    static Case of(DType dtype, String extension) {
      return new Case(dtype.toString(), extension, SampleTensors.inEveryShape(dtype));
    }

    Path folder() {
      return root.resolve(toString());
    }

    Path file(String writer) {
      return folder().resolve(writer + extension);
    }

    Format format() {
      return Formats.forFileName(extension);
    }

    Map<String, Description> described() {
      Map<String, Description> described = new LinkedHashMap<>();
      tensors.forEach((name, tensor) -> described.put(name, Description.of(tensor)));
      return described;
    }

    @Override
    public String toString() {
      return name + extension;
    }
  }

  /** A tensor in the JSON form that checkpoint_peer.py documents. */
  record Description(String dtype, List<Long> shape, List<String> content) {
    static Description of(Tensor tensor) {
      List<byte[]> parts =
          tensor.dtype() == STRING
              ? tensor.byteStrings().stream().map(ByteString::toByteArray).toList()
              : List.of(tensor.content().toArray());
      return new Description(
          tensor.dtype().toString(),
          tensor.shape().dimensions(),
          parts.stream().map(Base64.getEncoder()::encodeToString).toList());
    }
  }
}
