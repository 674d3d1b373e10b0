package io.fedstream.cli;

import static io.fedstream.cli.Run.fedstream;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.files.InputFile;
import io.fedstream.cli.files.ModelFolder;
import io.fedstream.cli.files.OutputFolder;
import io.fedstream.cli.render.Terminal;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ModelFolderTest {
  private static final String FIRST = "model-00001-of-00002.safetensors";
  private static final String SECOND = "model-00002-of-00002.safetensors";
  private static final Tensor ONE = Tensor.ofFloats(Shape.of(), 1);

  @TempDir Path root;
  private Path folder;
  private Path index;

  @BeforeEach
  void writeShards() throws IOException {
    folder = Files.createDirectory(root.resolve("site"));
    index = folder.resolve("model.safetensors.index.json");
    Models.write(folder.resolve(FIRST), Map.of("b", ONE));
    Models.write(folder.resolve(SECOND), Map.of("a", ONE));
    writeIndex(SECOND);
  }

  @Test
  void theFolderAndItsIndexAreOneModelWhichNeedsAllShards() throws IOException {
    Bytes whole = new InputFile(folder).content();

    assertThat(new InputFile(index).open().tensors()).isEqualTo(Map.of("a", ONE, "b", ONE));
    assertThat(fedstream("inspect", folder).out()).contains("model folder", "2 tensors");
    Files.delete(index);
    assertThat(new InputFile(folder).content()).isEqualTo(whole);
    Files.delete(folder.resolve(SECOND));
    fedstream("inspect", folder).assertRefused("not one whole set");
  }

  @ParameterizedTest
  @CsvSource({
    "../site/" + SECOND + ", inside its folder",
    "/model.safetensors, inside its folder",
    "gone.safetensors, no such file",
    FIRST + ", lacks it"
  })
  void aWrongIndexIsRefused(String shard, String words) throws IOException {
    writeIndex(shard);

    fedstream("inspect", folder).assertRefused(words);
  }

  @Test
  void looseShardsAreRefusedByTheirNameOrTheirIndexButCanBeInspected() throws IOException {
    Path shard = folder.resolve(FIRST);
    Path other = Files.move(folder.resolve(SECOND), folder.resolve("part.safetensors"));
    writeIndex("part.safetensors");

    fedstream("aggregate", "-o", root.resolve("o.safetensors"), shard, shard)
        .assertRefused("one shard", "site'");
    fedstream("send", "--bootstrap", "x", "--task", "t", "--round", 1, other)
        .assertRefused("one shard");
    assertThat(fedstream("inspect", shard).out()).contains("1 tensor");
  }

  @Test
  void adaptersMustBeScaledAlikeAndAloneInTheirFolder() throws IOException {
    for (int alpha : new int[] {8, 16}) {
      Path adapter = Files.createDirectory(root.resolve("alpha" + alpha));
      Models.write(adapter.resolve("adapter_model.safetensors"), Map.of("a", ONE));
      Files.writeString(adapter.resolve("adapter_config.json"), "{\"lora_alpha\": " + alpha + "}");
    }
    Models.write(folder.resolve("adapter_model.safetensors"), Map.of("a", ONE));

    fedstream(
            "aggregate", "-o", root.resolve("out"), root.resolve("alpha8"), root.resolve("alpha16"))
        .assertRefused("scaled differently", "16");
    fedstream("inspect", folder).assertRefused("has both");
  }

  @Test
  void anOutputFolderGetsWhatLoadsAndLosesNothing() throws IOException {
    Files.writeString(folder.resolve("config.json"), "new");
    Files.writeString(folder.resolve("optimizer.pt"), "");
    Files.writeString(folder.resolve("train.jsonl"), "");
    Files.writeString(Files.createDirectory(folder.resolve("data")).resolve("patients.csv"), "");
    Files.writeString(
        Files.createDirectory(folder.resolve("1_Pooling")).resolve("config.json"), "");
    Files.writeString(Files.createDirectory(folder.resolve("checkpoint-5")).resolve("a.bin"), "");
    Path out = Files.createDirectory(root.resolve("out"));
    for (String name : new String[] {"config.json", "notes.txt", FIRST}) {
      Files.writeString(out.resolve(name), "old");
    }
    Terminal terminal =
        Terminal.redirected(new ByteArrayOutputStream(), new ByteArrayOutputStream());

    for (int time = 0; time < 2; time++) {
      new OutputFolder(out, terminal)
          .write(new InputFile(folder).content(), ModelFolder.of(folder).orElseThrow());
    }

    assertThat(ModelFolder.names(out))
        .containsExactly(
            "1_Pooling", "config.json", "model.safetensors", "notes.txt", "replaced-1");
    assertThat(ModelFolder.names(out.resolve("replaced-1"))).containsExactly("config.json", FIRST);
    assertThat(out.resolve("config.json")).hasContent("new");
  }

  private void writeIndex(String shardOfA) throws IOException {
    Files.writeString(
        index,
        "\uFEFF{\"weight_map\": {\"a\": \"%s\",\r\n\"b\": \"%s\"}}".formatted(shardOfA, FIRST));
  }
}
