package io.fedstream.cli;

import static io.fedstream.cli.Models.model;
import static java.lang.Float.NEGATIVE_INFINITY;
import static java.lang.Float.POSITIVE_INFINITY;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.files.OutputFile;
import io.fedstream.client.Starts;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.format.NamedTensors;
import io.fedstream.format.torch.TorchFile;
import io.fedstream.format.torch.TorchWriter;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.commons.io.function.IOConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Models as people save them, through the command line. */
@ExtendWith(SharedCluster.class)
class ModelFilesIT {
  private static final Path TORCH = Path.of("src/test/resources/torch");

  private final String task = SharedCluster.newTask();
  private final LocalCluster cluster;
  private int files;
  @TempDir Path folder;

  ModelFilesIT(LocalCluster cluster) {
    this.cluster = cluster;
  }

  @Test
  void theMajoritysTensorsWinAndWithoutOneThereIsNoResult() {
    Path odd = file(model(9, 9, 9));
    Path a = file(model(1, 2));

    Run run = aggregate("out.safetensors", odd, a, file(model(3, 4)));

    assertThat(result()).isEqualTo(model(2, 3));
    assertThat(run.err()).hasLineCount(1).contains(odd + ": WRONG_SHAPE");
    aggregate("out.safetensors", odd, a).assertRefused("no majority", "'w' is float [3]", "[2]");
  }

  @ParameterizedTest
  @CsvSource({
    "float32, float16 bfloat16 float64, float32, 2.5",
    "float32, bfloat16 bfloat16 bfloat16, bfloat16, 2.5",
    "float16, float64, float64, 2"
  })
  void floatWidthsAgreeAndTheCommonestIsKept(
      String first, String others, String kept, double mean) {
    Stream<Path> rest = Stream.of(others.split(" ")).map(dtype -> file(floats(dtype, 3, 6)));

    aggregate(
            "out.safetensors", Stream.concat(Stream.of(file(floats(first, 1, 2))), rest).toArray())
        .assertSucceeded();

    assertThat(result()).isEqualTo(floats(kept, mean, 2 * mean));
  }

  @Test
  void eightBitFloatsAndComplexNumbersAreAveraged() {
    String e4m3 = "float8_e4m3fn";
    aggregate("out.safetensors", file(floats(e4m3, 1, 2)), file(floats(e4m3, 2, 4)))
        .assertSucceeded();
    assertThat(result()).isEqualTo(floats(e4m3, 1.5, 3));

    aggregate("out.safetensors", "--weights", "1,3", file(complex(1, 2)), file(complex(1, 6)))
        .assertSucceeded();
    assertThat(result()).isEqualTo(complex(1, 5));

    Path wide = TORCH.resolve("complex128.pt");
    aggregate("out.pt", wide, wide).assertSucceeded();
    assertThat(torch(folder.resolve("out.pt"))).isEqualTo(torch(wide));
  }

  @Test
  void aSharedMaskAndTheMetadataComeThroughButAStrayInfinityRejects() {
    Map<String, String> metadata = Map.of("format", "pt", "licence", "MIT");
    Path stray = file(model(POSITIVE_INFINITY, NEGATIVE_INFINITY));
    Path a = file(model(1, NEGATIVE_INFINITY), metadata);

    Run run = aggregate("out.safetensors", stray, a, file(model(3, NEGATIVE_INFINITY), metadata));

    assertThat(run.assertSucceeded().err()).contains(stray + ": NOT_FINITE", "as a mask");
    assertThat(result()).isEqualTo(model(2, NEGATIVE_INFINITY));
    assertThat(result().metadata()).isEqualTo(metadata);
    Start like = Starts.like(Formats.read(a)).build();
    assertThat(like.getMetadataMap()).isEqualTo(metadata);
    assertThat(like.getTensors(0).getInfinitiesList()).containsExactly(1L, -1L);
  }

  @Test
  void aTorchFileOfEveryLayoutAveragesToItselfAndABadOneIsNamed() {
    Path model = TORCH.resolve("model.pt");

    Run run =
        aggregate(
            "out.pth", TORCH.resolve("command.pt"), model, TORCH.resolve("model.safetensors"));

    assertThat(run.assertSucceeded().err()).contains("command.pt: UNREADABLE", "'posix.system'");
    assertThat(run.out()).contains("2 of 3");
    assertThat(torch(folder.resolve("out.pth"))).isEqualTo(torch(model));
    assertThat(torch(folder.resolve("out.pth")).ties()).isEqualTo(Map.of("head", "emb"));
  }

  @Test
  void aFileMayHoldEitherOfTwoTiedTensors() {
    aggregate("out.pt", file(Map.of("emb", Tensor.ofFloats(Shape.of(1), 1))), tied(3))
        .assertSucceeded();

    assertTied(folder.resolve("out.pt"), 2);

    aggregate("out.pt", file(Map.of("head", Tensor.ofFloats(Shape.of(1), 5))), tied(3))
        .assertSucceeded();
    assertTied(folder.resolve("out.pt"), 4);
  }

  @Test
  void tiesLastFromATorchBaseThroughASafetensorsResultIntoTheNextRound() {
    Path out = folder.resolve("out.pt");
    Path plain = folder.resolve("out.bin");
    run("round start --goal 1 --base", tied(1)).assertSucceeded();
    run("model get -o", out).assertSucceeded();
    assertTied(out, 1);
    run("send --round 1", TORCH.resolve("command.pt")).assertRefused("'posix.system'");
    run("send --round 1", tied(2)).assertSucceeded();
    run("result --round 1 -o", plain).assertSucceeded();
    assertThat(Formats.detect(Bytes.of(plain))).isEqualTo(Formats.SAFETENSORS);

    run("round start --goal 1 --like", plain).assertSucceeded();
    run("send --round 2", tied(3)).assertSucceeded();
    run("result --round 2 -o", out).assertSucceeded();
    assertTied(out, 3);
  }

  @Test
  void aRosterLastsUntilItIsReset() throws IOException {
    Path model = file(model(1));
    Path roster = Files.writeString(folder.resolve("roster.json"), "[{\"client\": \"a\"}]");
    run("round start --like", model, "--roster", roster).assertSucceeded();
    run("round abort").assertSucceeded();

    run("round start --like", model).assertSucceeded();
    run("send --round 2 --client b", model).assertRefused("'b' was rejected");
    run("round abort").assertSucceeded();

    run("round start --goal 1 --reset Roster,exclude --reset privacy --like", model)
        .assertSucceeded();
    run("send --round 3 --client b", model).assertSucceeded();
  }

  private static void assertTied(Path file, float value) {
    assertThat(torch(file)).isEqualTo(twice(value));
    assertThat(torch(file).ties()).isEqualTo(Map.of("head", "emb"));
  }

  private static Map<String, Tensor> twice(float value) {
    Tensor tensor = Tensor.ofFloats(Shape.of(1), value);
    return new TreeMap<>(Map.of("emb", tensor, "head", tensor));
  }

  private static NamedTensors torch(Path file) {
    return TorchFile.read(Bytes.of(file));
  }

  private static Map<String, Tensor> floats(String name, double... values) {
    DType dtype = DType.named(name);
    ByteBuffer bytes =
        ByteBuffer.allocate(values.length * dtype.size()).order(ByteOrder.LITTLE_ENDIAN);
    for (double value : values) {
      Floats.put(dtype, value, bytes);
    }
    return Map.of("w", Tensor.of(dtype, Shape.of(values.length), Bytes.wrap(bytes.array())));
  }

  private static Map<String, Tensor> complex(float real, float imaginary) {
    Bytes parts = Tensor.ofFloats(Shape.of(2), real, imaginary).content();
    return Map.of("w", Tensor.of(DType.COMPLEX64, Shape.of(1), parts));
  }

  private NamedTensors result() {
    return NamedTensors.of(Formats.read(folder.resolve("out.safetensors")));
  }

  private Path tied(float value) {
    return write(".pt", out -> TorchWriter.write(twice(value), Map.of("head", "emb"), out));
  }

  private Path file(Map<String, Tensor> model) {
    return file(model, Map.of());
  }

  private Path file(Map<String, Tensor> model, Map<String, String> metadata) {
    return write(".safetensors", out -> Formats.SAFETENSORS.write(model, metadata, out));
  }

  private Path write(String extension, IOConsumer<OutputStream> content) {
    Path file = folder.resolve(files++ + extension);
    new OutputFile(file).write(content);
    return file;
  }

  private Run aggregate(String output, Object... args) {
    Stream<Object> command =
        Stream.of(
            "aggregate",
            "--timeout",
            "1m",
            "--bootstrap",
            cluster.bootstrap(),
            "-o",
            folder.resolve(output));
    return Run.fedstream(Stream.concat(command, Stream.of(args)).toArray());
  }

  private Run run(String words, Object... args) {
    Stream<Object> shared = Stream.of("--bootstrap", cluster.bootstrap(), "--task", task);
    return Run.fedstream(
        Stream.concat(Stream.concat(Stream.of(words.split(" ")), Stream.of(args)), shared)
            .toArray());
  }
}
