package io.fedstream.interop;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Site;
import io.fedstream.history.TensorBoardFolder;
import io.fedstream.proto.Code;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Real TensorBoard reads the events. */
class TensorBoardInterop {
  private static final List<String> SITES =
      List.of("north", "North", "..", "../../out", "/root", "x".repeat(256));

  @TempDir Path folder;

  @Test
  void eachPointIsThereOnceForANewReaderAndForOneThatWasRunning() throws Exception {
    Path runs = folder.resolve("runs");
    write(runs, 2);
    FileUtils.copyDirectory(runs.toFile(), folder.resolve("earlier").toFile());
    Path foreign = Files.createFile(runs.resolve("events.out.tfevents.0.other"));
    write(runs, 3);

    JsonObject seen =
        JsonParser.parseString(
                PythonEnvironment.python(
                    folder,
                    PythonEnvironment.PROGRAMS.resolve("read_events.py"),
                    "earlier",
                    "runs"))
            .getAsJsonObject();

    assertThat(seen.get("running")).isEqualTo(seen.get("new"));
    Map<String, JsonElement> byRun = seen.getAsJsonObject("new").asMap();
    assertThat(byRun.remove("."))
        .isEqualTo(
            JsonParser.parseString(
                """
                {"metrics/loss": [[1, 60, -1], [2, 120, 0], [3, 180, 1]],
                 "scores/<b>\\\\u000a[0]": [[1, 60, 0.5], [2, 120, 0.5], [3, 180, 0.5]],
                 "round/members": [[1, 60, 6], [2, 120, 6], [3, 180, 6]]}\
                """));
    assertThat(byRun).hasSameSizeAs(SITES).containsKey("sites/North");
    assertThat(byRun.keySet()).allMatch(run -> run.matches("sites/[^./][^/]*"));
    assertThat(byRun.values())
        .containsOnly(
            JsonParser.parseString("{'update/weight': [[1, 60, 1], [2, 120, 2], [3, 180, 3]]}"));
    assertThat(foreign).exists();
    assertThat(runs.toFile().list()).hasSize(3);
  }

  private static void write(Path runs, int rounds) {
    TensorBoardFolder events = new TensorBoardFolder(runs);
    for (int round = 1; round <= rounds; round++) {
      Site site = new Site((double) round, null, Map.of(), null, Map.of());
      events.add(
          new HistoryEntry(
              round,
              Code.OK,
              SITES.size(),
              Map.of("loss", round - 2.0),
              Map.of("<b>\n", List.of(0.5)),
              false,
              true,
              0,
              Instant.ofEpochSecond(60L * round),
              null,
              "",
              SITES.stream().collect(Collectors.toMap(name -> name, name -> site))));
    }
    events.write();
  }
}
