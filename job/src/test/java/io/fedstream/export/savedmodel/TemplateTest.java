package io.fedstream.export.savedmodel;

import static io.fedstream.export.savedmodel.Matching.AUTO;
import static io.fedstream.export.savedmodel.Matching.NAME;
import static io.fedstream.export.savedmodel.Matching.POSITION;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import com.google.protobuf.UnknownFieldSet;
import io.fedstream.FedstreamException;
import io.fedstream.format.tensorflow.Bundle;
import io.fedstream.format.tensorflow.DataTypes;
import io.fedstream.format.tensorflow.Variable;
import io.fedstream.format.tensorflow.Variables;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

class TemplateTest {
  private static final String KERAS = "keras3_export";
  private static final String SCALAR = "module_scalar";
  private static final String SHARDED = "module_sharded";
  static final List<String> SAMPLES = List.of(KERAS, SCALAR, SHARDED, "tfkeras_save");

  private static final String DATA = "variables/variables.data-00000-of-00001";
  private static final Map<String, Tensor> THREE = Map.of("value", Tensor.ofInts(Shape.of(), 3));
  private static final Tensor PAIR = Tensor.ofFloats(Shape.of(2), 1, 2);

  @TempDir Path folder;

  @ParameterizedTest
  @FieldSource("SAMPLES")
  void listsTheVariables(String name) throws IOException {
    Path template = Sample.template(name);
    Bundle bundle =
        Bundle.read(suffix -> Bytes.of(template.resolve("variables/variables" + suffix)));

    assertThat(Variables.of(bundle).stream().map(TemplateTest::listed))
        .containsExactlyElementsOf(Sample.read(name).catalogue());
  }

  @ParameterizedTest
  @FieldSource("SAMPLES")
  void writesTheVariablesThatTensorFlowLoadedAndCopiesTheRest(String name) throws IOException {
    Path export = export(name, Sample.read(name).tensors(), AUTO);

    assertHasExpectedVariables(export, name);
    assertThat(copiedFiles(export)).isNotEmpty().isEqualTo(copiedFiles(Sample.template(name)));
  }

  @ParameterizedTest
  @FieldSource("SAMPLES")
  void givesTheExportItsOwnFingerprint(String name) throws IOException {
    Sample sample = Sample.read(name);
    UnknownFieldSet before = fingerprint(Sample.template(name));
    UnknownFieldSet after = fingerprint(export(name, sample.tensors(), NAME));

    assertThat(after.getField(5).getVarintList())
        .containsExactly(Long.parseUnsignedLong(sample.checkpointHash()));
    assertThat(after.toBuilder().clearField(5).build())
        .isEqualTo(before.toBuilder().clearField(5).clearField(7).build());
  }

  @Test
  void hashesAsTensorFlowDoes() throws IOException {
    String samples =
        Files.readString(Path.of("../schemas/src/test/resources/bundles/checksums.json"));
    for (JsonElement sample : JsonParser.parseString(samples).getAsJsonArray()) {
      byte[] index = HexFormat.of().parseHex(sample.getAsJsonObject().get("hex").getAsString());
      byte[] file = new Fingerprint(Bytes.wrap(new byte[0])).forIndex(index);

      assertThat(UnknownFieldSet.parseFrom(file).getField(5).getVarintList())
          .containsExactly(
              Long.parseUnsignedLong(sample.getAsJsonObject().get("farmhash64").getAsString()));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "keras3_export, '', AUTO",
    "keras3_export, arr_, POSITION",
    "tfkeras_save, arr_, AUTO"
  })
  void numberedTensorsMatchByPositionInAnyOrder(String name, String prefix, Matching matching)
      throws IOException {
    Map<String, Tensor> backwards = new TreeMap<>(Comparator.reverseOrder());
    backwards.putAll(Sample.read(name).tensors(position -> prefix + position));

    assertHasExpectedVariables(export(name, backwards, matching), name);
  }

  @Test
  void otherTensorsMatchByPositionInTheirOrder() throws IOException {
    Map<String, Tensor> tensors = Sample.read(KERAS).tensors(position -> "w" + (9 - position));

    assertHasExpectedVariables(export(KERAS, tensors, POSITION), KERAS);
  }

  @Test
  void theKeyOfASecondCopyFindsBoth() throws IOException {
    Sample sample = Sample.read(KERAS);
    List<Sample.Listed> weights =
        sample.catalogue().stream().filter(each -> each.position() != null).toList();

    assertHasExpectedVariables(
        export(KERAS, sample.tensors(i -> weights.get(i).keys().get(1)), AUTO), KERAS);
  }

  @Test
  void aRenamedNumberMatchesByName() throws IOException {
    Map<String, Tensor> tensors = Sample.read(SCALAR).tensors(position -> "arr_0");

    read(Sample.template(SCALAR))
        .bind(specs(tensors), AUTO, Map.of("arr_0", "value"))
        .write(tensors, flink(folder));

    assertHasExpectedVariables(folder, SCALAR);
  }

  @Test
  void reportsTheWeightsThatKeepTheirValue() throws IOException {
    Map<String, Tensor> trainable = Sample.read("tfkeras_save").tensors();
    trainable.keySet().removeIf(name -> name.contains("moving"));

    assertThat(bind("tfkeras_save", trainable, AUTO).untouched())
        .containsExactly("norm/moving_mean", "norm/moving_variance");
    assertThat(bind(SHARDED, Map.of("b", PAIR), AUTO).untouched())
        .containsExactly("w", "tag", "extra/a.Sb..c");
    assertThat(bind(KERAS, Sample.read(KERAS).tensors(), AUTO).untouched()).isEmpty();
  }

  @Test
  void refusesAmbiguousTwins() {
    assertRefused(
        () -> read(Sample.template("refuse_ambiguous_twins")),
        "ambiguous",
        "'_all_variables/",
        "unique names");
  }

  @Test
  void refusesASlicedVariable() {
    assertRefused(
        () -> read(Sample.template("refuse_sliced")),
        "/.ATTRIBUTES/VARIABLE_VALUE' was saved in slices");
  }

  @Test
  void refusesTensorsThatDoNotFit() throws IOException {
    Template module = read(Sample.template(SHARDED));
    List<TensorSpec> pair = List.of(PAIR.spec("x"));

    assertRefused(() -> bind(SHARDED, Map.of("x", PAIR), AUTO), "no variable 'x'", "'w', 'b'");
    assertRefused(() -> bind(SHARDED, Map.of("Variable", PAIR), AUTO), "3 of", "'w', 'b'");
    assertRefused(() -> bind(SHARDED, Map.of("w", PAIR), AUTO), "float32 [2]", "float32 [3, 2]");
    assertRefused(() -> bind(SHARDED, Map.of("tag", PAIR), AUTO), "string [2]");
    assertRefused(() -> bind(SHARDED, Map.of("b", PAIR, "b:0", PAIR), AUTO), "both match");
    assertRefused(() -> bind(SHARDED, Map.of("0", PAIR), AUTO), "no positions");
    assertRefused(() -> bind(SHARDED, Map.of(), AUTO), "no tensors");
    assertRefused(() -> bind(KERAS, Map.of("0", PAIR), AUTO), "8 weights, and got 1");
    assertRefused(() -> bind(KERAS, Map.of("0", PAIR), NAME), "no variable '0'");
    assertRefused(() -> module.bind(pair, AUTO, Map.of("y", "b")), "no tensor 'y' to rename");
    assertRefused(() -> module.bind(pair, POSITION, Map.of("x", "b")), "cannot be renamed");
  }

  @Test
  void writesOnlyTheTensorsThatWereBound() throws IOException {
    Binding binding = bind(SCALAR, THREE, AUTO);

    assertRefused(() -> binding.write(Map.of(), flink(folder)), "'value' is missing");
    assertRefused(() -> binding.write(Map.of("value", PAIR), flink(folder)), "needs int32 []");
    assertRefused(() -> binding.write(Map.of("x", PAIR), flink(folder)), "'x' was not matched");
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void refusesWhatIsNoFolder() {
    assertRefused(() -> read(folder.resolve("none")), "none", "no such folder");
    assertRefused(() -> read(Sample.template(SCALAR).resolve(DATA)), "is a file");
  }

  @ParameterizedTest
  @ValueSource(strings = {"saved_model.pb", "variables/variables.index", DATA})
  void namesAMissingFile(String file) throws IOException {
    Path template = copyOfScalar();
    Files.delete(template.resolve(file));

    assertRefused(() -> read(template), "has no", file);
  }

  @ParameterizedTest
  @ValueSource(strings = {"fingerprint.pb", "variables/variables.index", DATA})
  void refusesADamagedFile(String file) throws IOException {
    Path template = copyOfScalar();
    byte[] content = Files.readAllBytes(template.resolve(file));
    content[0] ^= 7;
    Files.write(template.resolve(file), content);

    assertRefused(() -> read(template), "damaged");
  }

  @Test
  void followsNoLinkEvenIfItAppearsLater() throws IOException {
    Path template = copyOfScalar();
    Binding binding = read(template).bind(specs(THREE), AUTO, Map.of());
    Files.createSymbolicLink(
        template.resolve("assets"), Files.createDirectory(folder.resolve("outside")));

    assertRefused(() -> read(template), "'assets' is a link");
    assertRefused(() -> binding.write(THREE, flink(folder.resolve("1"))), "'assets' is a link");
  }

  @ParameterizedTest
  @ValueSource(strings = {"..\\outside", "file:outside"})
  void refusesANameThatWouldBeReadAsAnotherPath(String name) throws IOException {
    Path template = copyOfScalar();
    Files.createFile(template.resolve(name));

    assertRefused(() -> read(template), name);
  }

  @Test
  void limitsTheDepthOfFolders() throws IOException {
    Path template = copyOfScalar();
    Files.createDirectories(template.resolve("a/".repeat(Limits.MAX_TEMPLATE_DEPTH)));

    assertRefused(() -> read(template), "depth", "limit is 16");
  }

  @Test
  void copiesEmptyFoldersAndLargeFilesWithOddNames() throws IOException {
    Path template = copyOfScalar();
    Files.createDirectory(template.resolve("assets"));
    Files.writeString(template.resolve("a b%20#[1]?.txt"), "0123456789".repeat(500_000));
    Files.createFile(template.resolve("empty"));
    Path export = folder.resolve("1");

    read(template).bind(specs(THREE), AUTO, Map.of()).write(THREE, flink(export));

    assertThat(export.resolve("assets")).isEmptyDirectory();
    assertThat(copiedFiles(export)).hasSize(3).isEqualTo(copiedFiles(template));
  }

  @Test
  void harmsNeitherTheTemplateNorAnEarlierExport() throws IOException {
    Path template = copyOfScalar();
    Binding binding = read(template).bind(specs(THREE), AUTO, Map.of());
    binding.write(THREE, flink(folder.resolve("1")));

    assertRefused(() -> binding.write(THREE, flink(template.resolve("1"))), "inside its template");
    assertThatThrownBy(() -> binding.write(THREE, flink(folder.resolve("1"))))
        .isInstanceOf(IOException.class);
    assertHasExpectedVariables(folder.resolve("1"), SCALAR);
  }

  private Path copyOfScalar() throws IOException {
    Path copy = folder.resolve("template");
    for (var file : files(Sample.template(SCALAR)).entrySet()) {
      Path target = copy.resolve(file.getKey());
      Files.createDirectories(target.getParent());
      Files.write(target, file.getValue().toArray());
    }
    return copy;
  }

  private Path export(String name, Map<String, Tensor> tensors, Matching matching)
      throws IOException {
    Path export = folder.resolve("1");
    bind(name, tensors, matching).write(tensors, flink(export));
    return export;
  }

  private static Binding bind(String name, Map<String, Tensor> tensors, Matching matching)
      throws IOException {
    return read(Sample.template(name)).bind(specs(tensors), matching, Map.of());
  }

  private static Template read(Path template) throws IOException {
    return Template.read(flink(template));
  }

  private static org.apache.flink.core.fs.Path flink(Path path) {
    return new org.apache.flink.core.fs.Path(path.toString());
  }

  private static List<TensorSpec> specs(Map<String, Tensor> tensors) {
    return tensors.entrySet().stream().map(each -> each.getValue().spec(each.getKey())).toList();
  }

  private static Sample.Listed listed(Variable variable) {
    return new Sample.Listed(
        variable.name(),
        variable.path(),
        variable.keys(),
        DataTypes.number(variable.value().dtype()),
        variable.value().shape().dimensions(),
        variable.position().stream().boxed().findFirst().orElse(null));
  }

  private static UnknownFieldSet fingerprint(Path model) throws IOException {
    return UnknownFieldSet.parseFrom(Files.readAllBytes(model.resolve("fingerprint.pb")));
  }

  private static Map<String, Bytes> copiedFiles(Path model) throws IOException {
    Map<String, Bytes> files = files(model);
    files.keySet().removeIf(name -> name.startsWith("variables") || name.equals("fingerprint.pb"));
    return files;
  }

  private static Map<String, Bytes> files(Path root) throws IOException {
    Map<String, Bytes> files = new TreeMap<>();
    try (Stream<Path> all = Files.walk(root)) {
      all.filter(Files::isRegularFile)
          .forEach(file -> files.put(root.relativize(file).toString(), Bytes.of(file)));
    }
    return files;
  }

  private static void assertHasExpectedVariables(Path export, String name) throws IOException {
    assertThat(files(export.resolve("variables")))
        .hasSize(2)
        .isEqualTo(files(Sample.ROOT.resolve(name).resolve("expected_variables")));
  }

  private static void assertRefused(ThrowingCallable action, String... words) {
    assertThatThrownBy(action)
        .isInstanceOf(FedstreamException.class)
        .hasMessageContainingAll(words);
  }
}
