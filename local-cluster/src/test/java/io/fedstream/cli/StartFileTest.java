package io.fedstream.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.cli.round.RuleOptions;
import io.fedstream.cli.round.StartFile;
import io.fedstream.proto.Command;
import io.fedstream.proto.Participant;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StartFileTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{\"minClients\":3}",
        "\ufeff{\r\n\t\"minClients\" : 3\r\n}\r\n\r\n",
        "{\"min_clients\": \"3\"}",
        "{\"start\": {\"minClients\": 3.0}, \"round\": 1, \"task\": \"t\"}"
      })
  void theSameStartMayBeWrittenInManyWays(String json) throws IOException {
    assertThat(read(json).getStart().getMinClients()).isEqualTo(3);
  }

  @Test
  void aTypoIsNamed() {
    assertThatThrownBy(() -> read("{\"gaol\": 3}")).hasMessageContainingAll("start.json", "gaol");
  }

  @Test
  void aSecondDocumentIsNotDroppedSilently() {
    assertThatThrownBy(() -> read("{\"goal\": 3}\n{\"goal\": 4}"))
        .hasMessageContaining("unexpected text at line 2");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "[\"a\", \"b\"]",
        "\ufeff[\r\n  {\"client\": \"a\"},\r\n  \"b\"\r\n]\r\n",
        "{\"goal\": 2, \"roster\": [\"a\", \"b\"]}"
      })
  void theSameRosterMayBeWrittenInManyWays(String json) throws IOException {
    assertThat(roster(json)).extracting(Participant::getClient).containsExactly("a", "b");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "[]",
        "null",
        "{}",
        "{\"roster\": null}",
        "{\"roster\": [\"a\"], \"roster\": [\"b\"]}",
        "[“a”]",
        "[{\"client\": \"a\", \"publicKey\": \"\"}]"
      })
  void aRosterThatWouldAdmitOthersIsRefused(String json) {
    assertThatThrownBy(() -> roster(json)).hasMessageContainingAll("roster.json", "'roster");
  }

  @ParameterizedTest
  @ValueSource(strings = {"median", " MEDIAN ", "\"median\"", "{\"median\": null}"})
  void theSameRuleMayBeWrittenInManyWays(String text) {
    assertThat(RuleOptions.parse(text).hasMedian()).isTrue();
  }

  private List<Participant> roster(String json) throws IOException {
    return StartFile.readRoster(Files.writeString(folder.resolve("roster.json"), json));
  }

  private Command read(String json) throws IOException {
    return StartFile.readJson(Files.writeString(folder.resolve("start.json"), json));
  }
}
