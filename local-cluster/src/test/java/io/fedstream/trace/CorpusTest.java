package io.fedstream.trace;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import io.fedstream.FedstreamException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class CorpusTest {
  @TempDir Path folder;

  static Stream<Named<JsonObject>> commandLines() throws IOException {
    return Fixtures.json("command_lines.json").getAsJsonArray().asList().stream()
        .map(JsonElement::getAsJsonObject)
        .map(json -> Named.of(json.get("name").getAsString(), json));
  }

  @ParameterizedTest
  @MethodSource("commandLines")
  void editsTheCommandAsUpstreamDoes(JsonObject fixture) throws IOException {
    Files.writeString(folder.resolve(Description.FILE), fixture.get("description").toString());
    String module = Files.writeString(folder.resolve("m.bc"), "m").toString();
    String index = Files.writeString(folder.resolve("m.thinlto.bc"), "i").toString();
    if (!fixture.get("cmd").isJsonNull()) {
      Files.writeString(folder.resolve("m.cmd"), fixture.get("cmd").getAsString());
    }

    if (fixture.get("expected").isJsonArray()) {
      assertThat(arguments(fixture))
          .isEqualTo(
              Fixtures.strings(fixture.get("expected")).stream()
                  .map(argument -> argument.replace("<MODULE>", module).replace("<INDEX>", index))
                  .toList());
    } else {
      assertThatThrownBy(() -> arguments(fixture)).isInstanceOf(FedstreamException.class);
    }
  }

  @Test
  void placeholdersAreFilledInFlagsButNotInTheRecordedCommand() throws IOException {
    String placeholder = "{context.module_full_path}";
    Fixtures.corpus(folder, "m");
    Files.writeString(folder.resolve("m.cmd"), "-cc1\0-a=1\0" + placeholder);
    FlagEdits edits =
        Fixtures.options(
                folder,
                "--additional_flags",
                "-b=" + placeholder,
                "--replace_flags",
                "-a=" + placeholder)
            .edits();

    String path = folder.resolve("m.bc").toString();
    assertThat(Corpus.open(folder, edits).load("m").arguments())
        .containsExactly("-cc1", "-a=" + path, placeholder, "-x", "ir", path, "-b=" + path);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          {"has_thinlto": false, "modules": ["a", "/b"]}      | '/b' is absolute
          {"has_thinlto": false, "modules": ["a", "x/../a"]}  | 'x/../a' has '..'
          {"has_thinlto": false, "modules": ["a", "gone"]}    | gone.bc' does not exist
          {"has_thinlto": true, "modules": ["a"]}             | a.thinlto.bc' does not exist
          {"has_thinlto": false, "modules": ["a", "./a"]}     | './a' is listed twice
          {"has_thinlto": false, "modules": ["a", 7]}         | holds '7'
          {"has_thinlto": false, "modules": ["a\\nb"]}        | printable
          {"has_thinlto": "no", "modules": ["a"]}             | 'has_thinlto' must be
          {"has_thinlto": false, "modules": ["a",]}           | not valid JSON at line 1
          {"has_thinlto": false, "modules": ["a"]} {}         | not valid JSON at line 1
          []                                                  | must be a JSON object
          """)
  void aBadDescriptionIsRefusedByItsEntry(String description, String message) throws IOException {
    Fixtures.corpus(folder, "a");
    Files.writeString(folder.resolve(Description.FILE), description);

    assertThatThrownBy(() -> new TraceJob(Fixtures.options(folder)))
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @CsvSource({
    "--policy_path=p, cannot load a policy",
    "--gin_files=common.gin, plain flags",
    "--num_workers=0, from 1 to 256",
    "--compilation_timeout=NaN, above 0",
    "--sampling_rate=0.4, leaves none of 2",
    "--module_filter=b, matches no module",
    "--output_path=no/such/folder, its folder does not exist"
  })
  void aBadFlagIsRefused(String flag, String message) throws IOException {
    Fixtures.corpus(folder, "a", "ab");

    assertThatThrownBy(() -> new TraceJob(Fixtures.options(folder, flag)))
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining(message);
  }

  @Test
  void aDescriptionMayHaveAByteOrderMarkAndCrlf() throws IOException {
    Files.writeString(
        folder.resolve(Description.FILE),
        "\uFEFF{\r\n\"modules\": [\"a..b\"],\r\n\"has_thinlto\": false}\r\n");

    assertThat(Description.read(folder).modules()).containsExactly("a..b");
  }

  private List<String> arguments(JsonObject fixture) {
    Map<String, String> replace = new LinkedHashMap<>();
    fixture
        .getAsJsonObject("replace")
        .asMap()
        .forEach((flag, value) -> replace.put(flag, value.getAsString()));
    FlagEdits edits =
        new FlagEdits(
            Fixtures.strings(fixture.get("add")), Fixtures.strings(fixture.get("delete")), replace);
    return Corpus.open(folder, edits).load("m").arguments();
  }
}
