package io.fedstream.interop;

import static io.fedstream.interop.FlinkCluster.await;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Table;
import com.google.common.collect.TreeBasedTable;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.large.Model;
import io.fedstream.large.RuleRounds;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;

/** How a round's work falls to the two TaskManagers of a standalone cluster, by Flink's metrics. */
public final class WorkShares {
  static final String BUSY = "accumulated-busy-time";
  static final String RECORDS_OUT = "write-records";

  /** Flink's REST API shows metrics that are at most this old. */
  static final String FRESH_METRICS = "metrics.fetcher.update-interval: 50ms";

  private final FlinkCluster cluster;
  private final String job;

  WorkShares(FlinkCluster cluster, String job) {
    this.cluster = cluster;
    this.job = job;
  }

  /** Prints the share of the time that each TaskManager was busy, for three rounds of each rule. */
  public static void print(Path folder) throws Exception {
    Path secret = Files.writeString(folder.resolve("secret"), "the secret of this benchmark");
    try (FlinkCluster cluster = FlinkCluster.forSpeed(folder, FRESH_METRICS);
        EmbeddedBroker broker = EmbeddedBroker.start(folder.resolve("kafka"), 0)) {
      cluster.start("jobmanager.sh");
      cluster.start("taskmanager.sh");
      cluster.start("taskmanager.sh");
      await("two slots", () -> cluster.rest("/overview").get("slots-total").getAsInt() == 2);
      cluster.flink(
          "run",
          "-d",
          "-p",
          2,
          FlinkCluster.JAR,
          "--bootstrap",
          broker.bootstrap(),
          "--secret-file",
          secret);
      WorkShares shares =
          new WorkShares(
              cluster,
              cluster
                  .rest("/jobs")
                  .getAsJsonArray("jobs")
                  .get(0)
                  .getAsJsonObject()
                  .get("id")
                  .getAsString());
      await("the job", () -> shares.read(BUSY).size() > 10);
      Connection connection = Connection.to(broker.bootstrap()).withTimeout(FlinkCluster.PATIENCE);
      try (Coordinator coordinator = new Coordinator(connection);
          Sender sender = new Sender(connection)) {
        shares.print(
            new RuleRounds(
                coordinator, sender, "median", new Model(5_000_000), 30, RuleRounds.MEDIAN));
        shares.print(
            new RuleRounds(coordinator, sender, "krum", new Model(5_000), 3_000, RuleRounds.KRUM));
        shares.print(
            new RuleRounds(
                coordinator, sender, "fedAdam", new Model(5_000_000), 30, RuleRounds.FED_ADAM));
      }
    }
  }

  private void print(RuleRounds play) throws Exception {
    for (int number = 1; number <= 4; number++) {
      Table<String, String, Double> before = readAfterCheckpoint(BUSY);
      double seconds = play.finish(play.fill(number));
      Table<String, String, Double> after = readAfterCheckpoint(BUSY);
      System.out.printf(
          Locale.ROOT,
          "%s, round %d: %.1f s from Complete to result, and the less busy TaskManager did %.0f%%"
              + " of the whole round%n",
          play.task(),
          number,
          seconds,
          100 * lesserShare(before, after, operator -> true));
      for (String operator : after.rowKeySet()) {
        List<Long> busy =
            after.row(operator).keySet().stream()
                .sorted()
                .map(on -> Math.round(after.get(operator, on) - before.get(operator, on)))
                .toList();
        if (Collections.max(busy) >= 100) {
          System.out.printf("  %-45s busy for %s ms%n", operator, busy);
        }
      }
    }
  }

  /** A request only makes Flink fetch the metrics, and a later one shows them. */
  Table<String, String, Double> readAfterCheckpoint(String metric) throws Exception {
    cluster.awaitLaterCheckpoint(job);
    read(metric);
    cluster.awaitLaterCheckpoint(job);
    return read(metric);
  }

  /** Of the growth between two readings, in these operators. */
  static double lesserShare(
      Table<String, String, Double> before,
      Table<String, String, Double> after,
      Predicate<String> operators) {
    Map<String, Double> byTaskManager = new HashMap<>();
    after.cellSet().stream()
        .filter(cell -> operators.test(cell.getRowKey()))
        .forEach(
            cell ->
                byTaskManager.merge(
                    cell.getColumnKey(),
                    cell.getValue() - before.get(cell.getRowKey(), cell.getColumnKey()),
                    Double::sum));
    assertThat(byTaskManager).hasSize(2);
    return Collections.min(byTaskManager.values())
        / byTaskManager.values().stream().mapToDouble(work -> work).sum();
  }

  /** By operator and TaskManager. */
  Table<String, String, Double> read(String metric) throws Exception {
    Table<String, String, Double> table = TreeBasedTable.create();
    for (JsonElement listed : cluster.rest("/jobs/" + job).getAsJsonArray("vertices")) {
      JsonObject vertex =
          cluster.rest(
              "/jobs/" + job + "/vertices/" + listed.getAsJsonObject().get("id").getAsString());
      for (JsonElement subtask : vertex.getAsJsonArray("subtasks")) {
        table.put(
            vertex.get("name").getAsString(),
            subtask.getAsJsonObject().get("taskmanager-id").getAsString(),
            subtask.getAsJsonObject().getAsJsonObject("metrics").get(metric).getAsDouble());
      }
    }
    return table;
  }
}
