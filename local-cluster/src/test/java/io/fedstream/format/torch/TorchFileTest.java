package io.fedstream.format.torch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.FedstreamException;
import io.fedstream.format.Formats;
import io.fedstream.format.NamedTensors;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TorchFileTest {
  private static final Path FILES = Path.of("src/test/resources/torch");
  private static final Map<String, Tensor> MODEL = Formats.read(FILES.resolve("model.safetensors"));

  @ParameterizedTest
  @CsvSource({"model.pt, 27", "protocol5.pt, 27", "legacy.pt, 22"})
  void everyLayoutAndDtypeHasTheValuesThatPyTorchGives(String name, int tensors) {
    NamedTensors read = read(name);

    assertThat(MODEL).containsAllEntriesOf(read);
    assertThat(read.keySet()).hasSize(tensors).startsWith("emb", "head", "equal", "transposed");
    assertThat(read.ties()).isEqualTo(Map.of("head", "emb"));
    assertThat(read.asSafetensors()).isEqualTo(Bytes.wrap(Formats.SAFETENSORS.toBytes(read)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"state_dict.pth", "model_state_dict.pth", "nested.pth", "unchecked.pt"})
  void theModelIsFoundInATrainingCheckpoint(String name) {
    assertThat(read(name)).isEqualTo(Map.of("weight", Tensor.ofFloats(Shape.of(1, 2), 1, 2)));
  }

  @ParameterizedTest
  @CsvSource(
      quoteCharacter = '`',
      value = {
        "two.pt, 'generator' and 'discriminator'",
        "half.pt, 'model' and 'classifier'",
        "bare.pt, without names",
        "module.pt, 'torch.nn.modules.linear.Linear'",
        "command.pt, 'posix.system'",
        "sparse.pt, 'torch._utils._rebuild_sparse_tensor'",
        "conjugate.pt, resolve_conj",
        "vast.pt, expands to"
      })
  void whatIsNoPlainModelIsRefused(String name, String words) {
    assertRefused(Bytes.of(FILES.resolve(name)), words);
  }

  @Test
  void noneOfTheLibrarysConstructorsIsReachedAndNoLengthIsTrusted() throws IOException {
    assertRefused(around("cdecimal\nDecimal\n."), "'decimal.Decimal'");
    assertRefused(around("\214\5array\214\5array\223."), "'array.array'");
    assertRefused(around("(idecimal\nDecimal\n."), "malformed");
    assertRefused(around("X\377\377\377\177."), "malformed");
    assertRefused(around("\216\377\377\377\177\0\0\0\0."), "malformed");
    assertRefused(around("N" + "\205".repeat(100_000) + "."), "depth");
    assertRefused(around("N0".repeat(3_000_000) + "."), "steps");
    // A list that holds itself, as a key; and sixty levels that each hold the last one twice.
    assertRefused(around("}]2aNs."), "no tensors");
    assertRefused(around("N" + "2\206".repeat(60) + "."), "no tensors");
  }

  @Test
  void anArchiveMayBePackedAnewButNotDamaged() throws IOException {
    Map<String, byte[]> members = new TreeMap<>(Collections.reverseOrder());
    try (ZipFile zip = new ZipFile(FILES.resolve("model.pt").toFile())) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        members.put(entry.getName(), zip.getInputStream(entry).readAllBytes());
      }
    }
    assertThat(TorchFile.resembles(zip(members))).isTrue();
    assertThat(TorchFile.read(zip(members))).isEqualTo(MODEL);

    members.put("model/data/0", new byte[20]);
    assertRefused(zip(members), "'emb' reaches beyond its storage");
    members.remove("model/data/0");
    assertRefused(zip(members), "'emb' is missing");
    byte[] file = Bytes.of(FILES.resolve("model.pt")).toArray();
    assertRefused(Bytes.wrap(file, 0, file.length / 2), "truncated");
    file[new String(file, ISO_8859_1).indexOf("\0\0\200\77\0\0\0\100")] ^= 1;
    assertRefused(Bytes.wrap(file), "CRC32");
  }

  @Test
  void whatIsWrittenReadsBackWithTheTiesThatHold() throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    TorchWriter.write(read("model.pt"), Map.of("head", "emb", "offset", "emb"), out);

    NamedTensors read = TorchFile.read(Bytes.wrap(out.toByteArray()));
    assertThat(read).isEqualTo(MODEL);
    assertThat(read.ties()).isEqualTo(Map.of("head", "emb"));
  }

  @Test
  void theJobsFormatsTakeNoPickleAndNoneIsTakenForOne() {
    assertThatThrownBy(() -> Formats.read(FILES.resolve("model.pt")))
        .hasMessageContaining("PyTorch");
    byte[] header = "\200\2\0\0\0\0\0\0{".getBytes(ISO_8859_1);
    assertThat(TorchFile.resembles(Bytes.wrap(header))).isFalse();
    Map<String, Tensor> arrays = Map.of("w", MODEL.get("emb"));
    assertThat(TorchFile.resembles(Bytes.wrap(Formats.NPZ.toBytes(arrays)))).isFalse();
  }

  private static NamedTensors read(String name) {
    Bytes file = Bytes.of(FILES.resolve(name));
    assertThat(TorchFile.resembles(file)).isTrue();
    return TorchFile.read(file);
  }

  private static void assertRefused(Bytes file, String words) {
    assertThatThrownBy(() -> TorchFile.read(file))
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining(words);
  }

  private static Bytes around(String pickle) throws IOException {
    return zip(Map.of("a/data.pkl", ("\200\2" + pickle).getBytes(ISO_8859_1)));
  }

  private static Bytes zip(Map<String, byte[]> members) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
      for (Map.Entry<String, byte[]> member : members.entrySet()) {
        zip.putNextEntry(new ZipEntry(member.getKey()));
        zip.write(member.getValue());
      }
    }
    return Bytes.wrap(bytes.toByteArray());
  }
}
