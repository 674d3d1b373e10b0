package io.fedstream.cli;

import static io.fedstream.cli.Models.model;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.gson.JsonObject;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(SharedCluster.class)
@Tag("slow")
class RoundCommandsIT {
  private final String task = SharedCluster.newTask();
  private final LocalCluster cluster;
  @TempDir Path folder;

  RoundCommandsIT(LocalCluster cluster) {
    this.cluster = cluster;
  }

  @Test
  void aRoundFromStartToResult() {
    Path out = folder.resolve("out.ckpt");
    run("round start --round 4 --like", file(0)).assertSucceeded();
    var watching = CompletableFuture.supplyAsync(() -> run("watch --round 4"));

    assertThat(run("send --round 4 --client a", file(1)).out()).contains("'a' was accepted");
    assertThat(
            run("send --round 4 --weight 3 --json", file(5)).json().get("accepted").getAsBoolean())
        .isTrue();
    run("send --round 4 --client b", file(Float.NaN)).assertRefused("'b'", "NOT_FINITE");
    assertThat(run("round status").out()).contains("started: 2 included", "NOT_FINITE 1");
    assertThat(run("round complete --round 4").out()).contains("completed: 2 included");

    assertThat(Formats.SAFETENSORS.read(run("result --round 4").stdout())).isEqualTo(model(4));
    assertThat(run("result --latest -o", out).err()).contains("converted from safetensors");
    assertThat(Formats.TF_CHECKPOINT.read(Bytes.of(out))).isEqualTo(model(4));
    assertThat(run("result --latest --manifest").json().getAsJsonArray("members")).hasSize(2);
    assertThat(watching.join().assertSucceeded().out())
        .containsSubsequence("round 4 started", "round 4 completed");
    assertThat(run("watch --round 4 --json").out().lines()).allMatch(line -> line.startsWith("{"));
    run("send --round 4 --client c", file(1)).assertRefused("LATE");
  }

  @Test
  void aPipedWatchGivesTheGoalTheTimeLeftAndTheRejections() {
    run("round start --goal 5 --deadline 1d --like", file(0)).assertSucceeded();
    run("send --round 1", file(Float.NaN)).assertRefused("NOT_FINITE");
    run("round status").assertSucceeded();

    await()
        .dontCatchUncaughtExceptions()
        .pollDelay(Duration.ZERO)
        .atMost(Duration.ofMinutes(1))
        .untilAsserted(
            () ->
                assertThat(run("watch --timeout 500ms").assertSucceeded().out())
                    .containsPattern("1 rejected \\(NOT_FINITE 1\\); goal 5; .* min left"));
    run("round abort").assertSucceeded();
  }

  @Test
  void anUpdateMayComeBeforeItsRoundAndTheGoalEndsIt() {
    assertThat(run("send --round 1", file(2)).assertSucceeded().err()).contains("has not started");
    run("send --round 1 --no-wait", file(4)).assertSucceeded();

    run(
            "round start --goal 2 --rule sum --output-dtype float64 --output-format fcp-checkpoint"
                + " --like",
            file(0))
        .assertSucceeded();

    assertThat(Formats.FCP_CHECKPOINT.read(run("result --round 1").assertSucceeded().stdout()))
        .isEqualTo(Map.of("w", Tensor.ofDoubles(Shape.of(1), 6)));
  }

  @Test
  void optionsOverrideAStartFile() throws IOException {
    Path start =
        Files.writeString(
            folder.resolve("start.json"),
            """
            {"task": "other", "round": 7, "start": {
              "tensors": [{"name": "w", "dtype": "float32", "shape": [1]}],
              "clients": 1, "deadline": "1s", "config": {"rate": 0.1}}}
            """);

    assertThat(run("round start --json --deadline 1.5h", start).json().get("round").getAsInt())
        .isEqualTo(7);
    assertThat(run("round add-clients --count 2").out()).contains("clients 1 to 2");
    run("round close-client --client 0 --code ok").assertSucceeded();
    assertThat(run("round status --json").json().get("numClientsPending").getAsInt()).isEqualTo(2);

    JsonObject used = run("round abort --json --message tired").json().getAsJsonObject("start");
    assertThat(used.get("deadline").getAsString()).isEqualTo("5400s");
    assertThat(used.get("config")).hasToString("{\"rate\":0.1}");
    run("result --round 7").assertRefused("was aborted", "tired");
    assertThat(run("round start --like", file(0)).out()).contains("round 8");
    run("round complete").assertRefused("round 8", "was aborted");
  }

  @Test
  void aRoundThatSendsOnlyRejectionsKeepsNoSenderWaiting() {
    run("round start --receipts rejections --like", file(0)).assertSucceeded();

    assertThat(run("send --round 1", file(1)).assertSucceeded().err())
        .contains("only for rejections");
    assertThat(run("round complete --json").json().getAsJsonArray("members")).hasSize(1);
  }

  @Test
  void whatDoesNotExistIsSaidAtOnce() {
    run("round status").assertRefused("has no rounds");
    run("round status --round 1").assertRefused("has not been started");
    run("round complete --round 1").assertRefused("was not started");
    run("result --round 1").assertRefused("has not been started");
    run("result --latest").assertRefused("has no result yet");
    run("watch --round 2 --timeout 100ms").assertRefused("did not end");
    run("round status --prefix typo").assertRefused("'typo'");
  }

  @Test
  void anOptimiserStartsFromAnUploadedBaseAndThenFromItsOwnResult() {
    String rule = " --rule {\"fedAvgM\":{\"serverMomentum\":0.5}}";
    run("round start" + rule + " --like", file(0)).assertRefused("fedstream model put");
    String base = run("model put", file(10)).assertSucceeded().out().strip();
    run("round start --base " + base + rule + " --like", file(0)).assertSucceeded();
    Path fetched = folder.resolve("fetched.npz");
    assertThat(run("model get -o", fetched).out().strip()).isEqualTo(base);
    assertThat(Formats.read(fetched)).isEqualTo(model(10));
    run("send --round 1 --base " + "0".repeat(64), file(0)).assertRefused("STALE");
    run("send --round 1 --base " + base, file(14)).assertSucceeded();
    run("round complete").assertSucceeded();
    run("round start --deltas --goal 1" + rule + " --like", file(0)).assertSucceeded();
    run("send --round 2", file(1)).assertSucceeded();

    assertThat(Formats.SAFETENSORS.read(run("result --round 2").stdout()))
        .isEqualTo(model(14 + 2 + 1));
    run("verify --round 1").assertSucceeded();
    run("verify --round 2").assertSucceeded();
  }

  @Test
  void aPrivateRoundVerifiesWholeOnlyWithTheNoiseSecret() {
    run("round start --clip-norm 1 --noise-multiplier 1 --max-epsilon 5 --base", file(0))
        .assertSucceeded();
    run("send --round 1", file(7)).assertSucceeded();

    assertThat(run("round complete").err()).contains("epsilon 4.377 at delta 1.00e-05");
    assertThat(run("verify").assertSucceeded().out()).contains("result not checked");
    Path noiseSecret = cluster.secretFile().resolveSibling("noise-secret");
    assertThat(run("verify --noise-secret-file", noiseSecret).assertSucceeded().out())
        .contains("sha256");
    assertThat(run("verify --noise-secret-file", cluster.secretFile()).err())
        .contains("does not match");
    run("round start --clip-norm 1 --noise-multiplier 1 --like", file(0))
        .assertRefused("privacy budget is 5");
  }

  @Test
  void anAsynchronousTaskRunsUntilItIsEnded() {
    run("round start --async --deltas --goal 2 --staleness-exponent 1 --base", file(10))
        .assertSucceeded();
    Path fetched = folder.resolve("fetched.safetensors");
    assertThat(run("model get -o", fetched).out().strip()).isEqualTo("0");
    run("send --round current --base 0", file(1)).assertSucceeded();
    run("send --round Current --base 0", file(3)).assertSucceeded();
    run("result --round 1").assertSucceeded();
    assertThat(run("model get -o", fetched).out().strip()).isEqualTo("1");
    run("send --round current --base 0", file(1)).assertRefused("DUPLICATE");
    run("send --round current", file(1)).assertRefused("needs --base");
    run("send --round current --base 0", file(8)).assertSucceeded();

    assertThat(run("round complete --round 1 --last").out()).contains("round 2");
    assertThat(Formats.SAFETENSORS.read(run("result --latest").stdout())).isEqualTo(model(12 + 4));
    run("verify").assertSucceeded();
    run("send --round current --base 2", file(1)).assertRefused("no such round open");
  }

  private Run run(String words, Path... files) {
    Stream<Object> where = Stream.of("--bootstrap", cluster.bootstrap(), "--task", task);
    return Run.fedstream(
        Stream.concat(Stream.concat(Stream.of(words.split(" ")), Stream.of(files)), where)
            .toArray());
  }

  private Path file(float value) {
    return Models.write(folder.resolve(value + ".safetensors"), model(value));
  }
}
