package io.fedstream.trace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.cluster.BoundedJobs;
import io.fedstream.trace.Runner.Result;
import io.fedstream.trace.TraceJob.Summary;
import io.fedstream.trace.proto.SequenceExample;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class TraceJobTest {

  private static final CountDownLatch OTHERS_TRACED = new CountDownLatch(5);
  private static final CompletableFuture<Long> GRANDCHILD = new CompletableFuture<>();

  private final List<String> notes = new CopyOnWriteArrayList<>();

  @TempDir Path folder;

  @Test
  void upstreamsMockRunnerGivesUpstreamsFiles() throws IOException {
    Fixtures.corpus(folder, "d", "b", "c", "a");

    Summary summary = run(job(module -> List.of(result("default", 2))));

    assertThat(summary).isEqualTo(new Summary(4, 4, 4));
    Path recorded = Fixtures.FOLDER.resolve("records");
    assertThat(folder.resolve("out"))
        .hasSameBinaryContentAs(recorded.resolve("mock_runner.tfrecord"));
    assertThat(folder.resolve("sizes"))
        .hasSameBinaryContentAs(recorded.resolve("mock_runner.performance.csv"));
    assertThat(folder.resolve("keys")).hasContent("default\n".repeat(4));
    assertThat(notes).endsWith("4 of 4 done, 0 failed");
  }

  @Test
  void theDefaultRunnerIsClangs() {
    assertThat(Fixtures.options(folder).clangRunner()).isInstanceOf(ClangRunner.class);
  }

  @Test
  void filtersMatchAtTheStartAndAFailureCostsOnlyItsModule() throws IOException {
    Fixtures.corpus(folder, "lib/a,b", "lib/bad", "lib/empty", "other/lib/c");
    Runner runner =
        module ->
            switch (module.name()) {
              case "lib/bad" -> throw new IOException("it broke");
              case "lib/empty" -> List.of();
              default -> List.of(result("hot path", 1), result("not hot", 1));
            };

    Summary summary = run(job(runner, "--module_filter=lib", "--key_filter=hot"));

    assertThat(summary).isEqualTo(new Summary(2, 3, 1));
    assertThat(notes).contains("failed lib/bad: it broke");
    assertThat(folder.resolve("sizes")).hasContent("\"lib/a,b\",hot path,1,2\n");
  }

  @Test
  void aRunWithoutASuccessLeavesTheOldOutput() throws IOException {
    Fixtures.corpus(folder, "a");
    Path out = Files.writeString(folder.resolve("out"), "old");
    Runner broken =
        module -> {
          throw new IllegalStateException("a bug");
        };

    assertThatThrownBy(() -> run(job(broken))).hasMessageStartingWith("none of 1 module");
    assertThat(out).hasContent("old");
  }

  @Test
  void aRecordMayBeLargerThanFlinkCollects() throws IOException {
    Fixtures.corpus(folder, "a");
    int steps = 700_000;

    run(job(module -> List.of(result("default", steps))));

    int framing = 16;
    assertThat(folder.resolve("out")).hasSize(example(steps).getSerializedSize() + (long) framing);
  }

  @Test
  void noModuleWaitsBehindASlowOne() throws IOException {
    Fixtures.corpus(folder, "largest", "a", "b", "c", "d", "e");
    Runner runner =
        module -> {
          if (module.name().equals("largest")) {
            OTHERS_TRACED.await();
          }
          OTHERS_TRACED.countDown();
          return List.of();
        };

    assertThat(run(job(runner))).isEqualTo(new Summary(6, 6, 0));
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aHangTimesOutAndCostsOnlyItsModule() throws IOException {
    Fixtures.corpus(folder, "hangs", "fine");
    Runner runner =
        module -> {
          if (module.name().equals("hangs")) {
            ChildProcess.run(
                List.of("sleep", "600"),
                Path.of("/dev/null"),
                Duration.ofMillis(200),
                (out, in) -> out.read());
          }
          return List.of(result("default", 1));
        };

    assertThat(run(job(runner))).isEqualTo(new Summary(1, 2, 1));
    assertThat(notes).contains("failed hangs: timed out after 0.2 s");
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void cancellingEndsTheChildsChildrenAndWritesNothing() throws IOException {
    Fixtures.corpus(folder, "a");
    Runner runner =
        module ->
            ChildProcess.run(
                List.of("sh", "-c", "trap '' TERM; sleep 600 & printf '%010d' $!; wait"),
                Path.of("/dev/null"),
                Duration.ofMinutes(10),
                (out, in) -> {
                  GRANDCHILD.complete(Long.valueOf(new String(out.readNBytes(10), UTF_8)));
                  out.readAllBytes();
                  return List.of();
                });
    TraceJob job = job(runner);
    var unused = GRANDCHILD.thenRunAsync(job::cancel);

    assertThatThrownBy(() -> run(job))
        .hasMessageMatching("the trace was stopped|the job ended after 0.*");

    // One that has ended, but that nobody has reaped yet, has no command.
    while (ProcessHandle.of(GRANDCHILD.join()).flatMap(it -> it.info().command()).isPresent()) {
      assertThat(Thread.currentThread().isInterrupted()).as("it outlived the test").isFalse();
    }
    assertThat(folder.resolve("out")).doesNotExist();
  }

  private TraceJob job(Runner runner, String... flags) {
    TraceOptions options = Fixtures.options(folder, (Object[]) flags);
    options.workers = 2;
    options.records = folder.resolve("out");
    options.performance = folder.resolve("sizes");
    options.keys = folder.resolve("keys");
    return new TraceJob(options, runner);
  }

  private Summary run(TraceJob job) {
    return BoundedJobs.run(2, env -> job.run(env, notes::add));
  }

  private static Result result(String key, int steps) {
    return new Result(key, example(steps), 1, 2);
  }

  private static SequenceExample example(int count) {
    Steps steps = new Steps();
    var step = Map.of("feature_0", Steps.integer(1));
    for (int i = 0; i < count; i++) {
      steps.add(step);
    }
    return steps.toExample();
  }
}
