package io.fedstream.interop;

import static io.fedstream.interop.FlinkCluster.JAR;
import static io.fedstream.interop.FlinkCluster.PATIENCE;
import static io.fedstream.interop.FlinkCluster.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.format.Formats;
import io.fedstream.large.Model;
import io.fedstream.large.RuleRounds;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/** The shaded jar on a real cluster, as an operator runs it. A failure leaves the logs behind. */
class FlinkRunInterop {

  static final String TASK = "t";
  private static final int ELEMENTS = 500_000; // Three chunks.

  @TempDir(cleanup = CleanupMode.ON_SUCCESS)
  Path folder;

  private FlinkCluster cluster;
  private String bootstrap;
  private Path secret;

  @Test
  void roundsOutliveAKilledTaskManagerAndASavepoint() throws Exception {
    secret = Files.writeString(folder.resolve("secret"), "the secret of this one test\n");
    try (FlinkCluster flink = new FlinkCluster(folder, WorkShares.FRESH_METRICS);
        EmbeddedBroker broker = EmbeddedBroker.start(folder.resolve("kafka"), 0)) {
      cluster = flink;
      bootstrap = broker.bootstrap();
      cluster.start("jobmanager.sh");
      cluster.start("taskmanager.sh");
      Process doomed = cluster.start("taskmanager.sh");
      assertThat(cluster.flink("run", JAR, "--help")).contains("--bootstrap", "--secret-file");
      await("two slots", () -> cluster.rest("/overview").get("slots-total").getAsInt() == 2);

      String job = submit("-p", 2);
      Connection connection = Connection.to(bootstrap).withTimeout(PATIENCE);
      try (Coordinator coordinator = new Coordinator(connection);
          Sender sender = new Sender(connection)) {
        assertBothShareTheWork(new WorkShares(cluster, job), coordinator, sender);
        killMidRound(job, doomed, start(coordinator, 1), sender);
        rescaleMidRound(job, start(coordinator, 2), sender);
      }
      for (int round = 1; round <= 2; round++) {
        Run.fedstream(
                "verify",
                "--bootstrap",
                bootstrap,
                "--secret-file",
                secret,
                "--task",
                TASK,
                "--round",
                round)
            .assertSucceeded();
      }
    }
  }

  private static void assertBothShareTheWork(
      WorkShares shares, Coordinator coordinator, Sender sender) throws Exception {
    await("every operator", () -> shares.read(WorkShares.RECORDS_OUT).columnKeySet().size() == 2);
    var before = shares.read(WorkShares.RECORDS_OUT);
    Model model = new Model(ELEMENTS);
    for (RuleRounds play :
        List.of(
            new RuleRounds(coordinator, sender, "median", model, 5, RuleRounds.MEDIAN),
            new RuleRounds(coordinator, sender, "krum", new Model(20_000), 200, RuleRounds.KRUM),
            new RuleRounds(coordinator, sender, "adam", model, 2, RuleRounds.FED_ADAM))) {
      play.finish(play.fill(1));
    }
    for (String operator : List.of("Measure", "Reduce", "Step")) {
      await(
          "even shares of " + operator,
          () ->
              WorkShares.lesserShare(before, shares.read(WorkShares.RECORDS_OUT), operator::equals)
                  > 0.4);
    }
  }

  private void killMidRound(String job, Process doomed, Round round, Sender sender)
      throws Exception {
    send(sender, round, 1, 2, 3, 4, 5, 6);
    round.status();
    cluster.awaitLaterCheckpoint(job);
    send(sender, round, 7, 8);
    assertThat(cluster.rest("/overview").get("slots-available").getAsInt())
        .as("idle TaskManagers")
        .isZero();

    doomed.destroyForcibly().waitFor();
    send(sender, round, 9, 15);
    cluster.start("taskmanager.sh");

    assertEnds(round, 10, 6);
    assertThat(cluster.checkpoints(job, "restored")).isPositive();
  }

  private void rescaleMidRound(String job, Round round, Sender sender) throws Exception {
    send(sender, round, 1, 2, 3);
    round.status();
    String stopped = cluster.flink("stop", "--savepointPath", folder.resolve("savepoints"), job);
    send(sender, round, 4, 10);

    String resumed = submit("-p", 1, "-s", find("Savepoint completed. Path: (.+)", stopped));

    assertEnds(round, 5, 4);
    assertThat(cluster.checkpoints(resumed, "restored")).isOne();
  }

  /** Gives one option through Flink's configuration, and one as an argument. */
  private String submit(Object... flinkOptions) throws IOException, InterruptedException {
    List<Object> words =
        new ArrayList<>(List.of("run", "-d", "-Dfedstream.bootstrap=" + bootstrap));
    words.addAll(List.of(flinkOptions));
    words.addAll(List.of(JAR, "--secret-file", secret));
    return find("JobID ([0-9a-f]{32})", cluster.flink(words.toArray()));
  }

  static Round start(Coordinator coordinator, int number) {
    return coordinator.start(TASK, number, Starts.like(model(0)).build());
  }

  static void send(Sender sender, Round round, int... values) {
    for (int value : values) {
      sender.send(
          round.update("client-" + value, Bytes.wrap(Formats.SAFETENSORS.toBytes(model(value)))));
    }
    sender.flush();
  }

  static void assertEnds(Round round, int members, int mean) {
    assertThat(round.complete().tensors()).isEqualTo(model(mean));
    assertThat(round.awaitManifest().getMembersList()).hasSize(members);
    assertThat(round.awaitManifest().getRejectedList()).as("records read twice").isEmpty();
  }

  private static Map<String, Tensor> model(int value) {
    float[] values = new float[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) {
      values[i] = (float) value * i;
    }
    return Map.of("w", Tensor.ofFloats(Shape.of(ELEMENTS), values));
  }

  private static String find(String pattern, String output) {
    assertThat(output).containsPattern(pattern);
    return Pattern.compile(pattern).matcher(output).results().findFirst().orElseThrow().group(1);
  }
}
