package io.fedstream.trace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonObject;
import io.fedstream.output.TfRecords;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Sizes and features hold for one release and target, so a case needs that very compiler. */
@EnabledOnOs(OS.LINUX)
class ClangRunnerTest {
  private static final Duration PATIENCE = Duration.ofMinutes(2);

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"22.1.8, -Oz", "22.1.8, -O2", "19.1.7, -Oz", "19.1.7, -O2"})
  void followsTheHeuristic(String release, String level) throws Exception {
    String clang = installed(release);
    Runner runner = Fixtures.options(folder, "--clang_path", clang).clangRunner();
    runner.open();
    for (var module : Fixtures.expected(release, level).entrySet()) {
      JsonObject expected = module.getValue().getAsJsonObject();
      Runner.Input input = prepare(clang, level, module.getKey());

      List<Runner.Result> results = runner.trace(input);

      assertThat(results)
          .as(input.name())
          .hasSize(Math.min(1, expected.get("decisions").getAsInt()));
      for (Runner.Result result : results) {
        var lists = Fixtures.integers(result.example());
        assertThat(result.defaultReward()).isEqualTo(expected.get("text_size").getAsDouble());
        assertThat(lists)
            .containsEntry("inlining_decision", Fixtures.longs(expected.get("answers")));
        if (expected.has("features")) {
          assertThat(lists).isEqualTo(Fixtures.integers(expected.getAsJsonObject("features")));
        }
      }
      String holdsDefault = clang.equals("clang-19") ? Inliner.MISPLACED_DEFAULT : Inliner.DEFAULT;
      assertThat(steer(clang, input, (step, features) -> 0))
          .isEqualTo(expected.get("never_inline"));
      assertThat(steer(clang, input, Inliner.echoing(holdsDefault)))
          .isEqualTo(expected.get("with_growth_cap"));
    }
  }

  @Test
  void givesTheRecordedFilesWithASizeToolToo() throws Exception {
    String clang = installed("22.1.8");
    Runner runner = Fixtures.options(folder, "--llvm_size_path", "size").clangRunner();
    ByteArrayOutputStream records = new ByteArrayOutputStream();
    List<String> rows = new ArrayList<>();
    runner.open();
    for (String module : Fixtures.expected("22.1.8", "-Oz").keySet()) {
      for (Runner.Result result : runner.trace(prepare(clang, "-Oz", module))) {
        TfRecords.write(TfRecords.payload(result.example()).toByteArray(), records);
        rows.add(
            "%s,%s,%.0f,%.0f"
                .formatted(
                    module, result.key(), result.defaultReward(), result.movingAverageReward()));
      }
    }

    Path recorded = Fixtures.FOLDER.resolve("records");
    assertThat(recorded.resolve("inlining_clang22_Oz.tfrecord"))
        .hasBinaryContent(records.toByteArray());
    assertThat(rows)
        .isEqualTo(Files.readAllLines(recorded.resolve("inlining_clang22_Oz.performance.csv")));
  }

  @ParameterizedTest
  @CsvSource({"true, asked 0 questions", "false, exit code 1", "no-such-clang, exit code 127"})
  void refusesWhatIsNoClang(String program, String message) {
    assertThatThrownBy(Fixtures.options(folder, "--clang_path", program).clangRunner()::open)
        .hasMessageContainingAll("'" + program + "' does not work", message);
  }

  /** Compiles with the advisor's cap on growth left on. */
  private JsonObject steer(String clang, Runner.Input input, Inliner.Advisor advisor)
      throws Exception {
    try (Workspace space = Workspace.create(null, input.name())) {
      List<String> command = new ArrayList<>(List.of(clang));
      command.addAll(input.arguments());
      command.addAll(
          List.of(
              "-o",
              space.object().toString(),
              "-mllvm",
              "-enable-ml-inliner=release",
              "-mllvm",
              "-inliner-interactive-include-default",
              "-mllvm",
              "-inliner-interactive-channel-base=" + space.channel()));
      var decisions =
          ChildProcess.run(
              command, space.errors(), PATIENCE, (out, in) -> Inliner.advise(out, in, advisor));
      JsonObject outcome = new JsonObject();
      outcome.addProperty("decisions", decisions.size());
      outcome.addProperty("text_size", ElfText.size(space.object()));
      return outcome;
    }
  }

  private Runner.Input prepare(String clang, String level, String module) throws Exception {
    Fixtures.corpus(folder, module);
    String script =
        """
        cd "$1" && "$2" "$3" -c -Xclang -fembed-bitcode=all "$4.c" -o "$5.o" &&
        objcopy --dump-section .llvmbc="$5.bc" --dump-section .llvmcmd="$5.cmd" "$5.o" /dev/null
        """;
    shell(
        script,
        Fixtures.FOLDER.resolve("src").toString(),
        clang,
        level,
        module,
        folder.resolve(module).toString());
    return Corpus.open(folder, Fixtures.options(folder).edits()).load(module);
  }

  private String installed(String release) throws Exception {
    String clang = "clang-" + release.substring(0, 2);
    String version = shell("\"$1\" --version || true", clang);
    assumeTrue(
        version.contains("version " + release) && version.contains("x86_64-pc-linux-gnu"),
        "needs clang " + release + " for x86-64");
    return clang;
  }

  private String shell(String script, String... arguments)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of("sh", "-c", script, "sh"));
    command.addAll(List.of(arguments));
    return ChildProcess.run(
        command,
        folder.resolve("stderr"),
        PATIENCE,
        (out, in) -> new String(out.readAllBytes(), UTF_8));
  }
}
