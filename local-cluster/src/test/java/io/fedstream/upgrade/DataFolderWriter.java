package io.fedstream.upgrade;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.fedstream.cli.Run;
import io.fedstream.cluster.Child;
import io.fedstream.format.Formats;
import io.fedstream.proto.Manifest;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Wrote the data folder of format 1, whose {@code up} was killed in round 2 of three tasks, and
 * noted how that release went on from it. It runs only on the classes of commit 274e908.
 */
class DataFolderWriter {
  private static final String TENSORS =
      """
      "tensors": [{"name": "bn.running_var", "dtype": "float32", "shape": [2]},
        {"name": "counts", "dtype": "int64", "shape": [2]}, {"name": "w", "dtype": "float64", "shape": [3]}]\
      """;

  @TempDir Path folder;

  @Test
  void write() throws Exception {
    // Checkpoints hold the path at which they were written.
    Path root = Files.createDirectory(Path.of("/tmp/fedstream-fixture"));
    try {
      StoredFolder stored = new StoredFolder(root);
      try (Child up = up(stored.data());
          Peers peers = new Peers(up.awaitReady())) {
        keepForEver(up.awaitReady());
        untilTheKill(peers, stored, up.awaitReady());
        up.kill();
      }
      // The noise depends on when the round closes, so that too is in the log.
      try (Child broker =
              Child.broker(folder.resolve("broker"), List.of(), stored.data().resolve("kafka"), 0);
          Peers peers = new Peers(broker.awaitReady())) {
        StoredFolder.TASKS.forEach(task -> peers.command(task, 2, "\"complete\": {}"));
        broker.stop();
      }
      FileUtils.deleteDirectory(stored.data().resolve("flink-scratch").toFile());
      noteOutcomes(stored);
      new Fixture(root).pack(Fixture.CURRENT, StoredFolder.ARCHIVE);
    } finally {
      FileUtils.deleteDirectory(root.toFile());
    }
  }

  private Child up(Path data) {
    return Child.fedstream(
        folder.resolve("up"),
        List.of(),
        "up",
        "--data-dir",
        data.toString(),
        "--kafka-port",
        "0",
        "--web-port",
        "0");
  }

  private static void untilTheKill(Peers peers, StoredFolder stored, String bootstrap) {
    String base =
        "\"base\": \""
            + peers.coordinator().putModel("optimiser", Bytes.wrap(StoredFolder.file(0)))
            + "\"";
    String noise =
        "\"privacy\": {\"clipNorm\": 1, \"noiseMultiplier\": 1}, \"roster\": [{\"client\": \"a\"},"
            + " {\"client\": \"b\"}, {\"client\": \"c\"}]";
    start(peers, "optimiser", 1, "\"rule\": {\"fedAdam\": {}}, " + base);
    start(peers, "private", 1, noise + ", " + base);
    start(peers, "median", 1, "\"rule\": {\"median\": null}");
    StoredFolder.LATER_SETTINGS.forEach((task, setting) -> start(peers, task, 1, setting));
    for (String task : StoredFolder.TASKS) {
      send(peers, task, 1, "a", 1);
      send(peers, task, 1, "b", 2);
      peers.coordinator().round(task, 1).complete();
      Run.fedstream(
              "archive",
              "--bootstrap",
              bootstrap,
              "--task",
              task,
              "--round",
              1,
              "--to",
              stored.archive(task),
              "--noise-secret-file",
              stored.noiseSecret())
          .assertSucceeded();
    }
    start(peers, "optimiser", 2, "\"rule\": {\"fedAdam\": {}}");
    start(peers, "private", 2, noise);
    start(peers, "median", 2, "\"rule\": {\"median\": {}}");
    byte[] slow = StoredFolder.file(7);
    for (String task : StoredFolder.TASKS) {
      send(peers, task, 2, "a", 3);
      peers.update(
          task,
          2,
          0,
          "c",
          Arrays.copyOf(slow, 50),
          "upload",
          "u",
          "chunk",
          "0/2",
          "metrics",
          "{\"loss\": 0.5" + " ".repeat(300) + "}");
      peers.coordinator().round(task, 2).status();
    }
    long before = newestCheckpoint(stored);
    await().atMost(Duration.ofMinutes(1)).until(() -> newestCheckpoint(stored) > before + 1);
    for (String task : StoredFolder.TASKS) {
      peers.update(task, 2, 1, "b", StoredFolder.file(5), "weight", "0.95", "base", "0".repeat(64));
      peers.update(
          task,
          2,
          0,
          "c",
          Arrays.copyOfRange(slow, 50, slow.length),
          "upload",
          "u",
          "chunk",
          "1/2");
      peers.update(
          task,
          2,
          1,
          "d",
          Formats.SAFETENSORS.toBytes(
              Map.of("module.bn.running_var", Tensor.ofFloats(Shape.of(2), 1, 1))));
    }
  }

  private static void start(Peers peers, String task, long round, String settings) {
    peers.command(task, round, "\"start\": {" + TENSORS + ", " + settings + "}");
  }

  private static void send(Peers peers, String task, long round, String client, int value) {
    peers.update(task, round, value % 2, client, StoredFolder.file(value), "weight", "0.05");
  }

  private static long newestCheckpoint(StoredFolder stored) {
    try (Stream<Path> files = Files.walk(stored.data().resolve("checkpoints"))) {
      return files
          .filter(file -> file.endsWith("_metadata"))
          .mapToLong(file -> Long.parseLong(file.getParent().getFileName().toString().substring(4)))
          .max()
          .orElse(0);
    } catch (IOException | UncheckedIOException changedMeanwhile) {
      return newestCheckpoint(stored);
    }
  }

  private static void keepForEver(String bootstrap) throws Exception {
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", bootstrap))) {
      var forEver =
          List.of(
              new AlterConfigOp(new ConfigEntry("retention.ms", "-1"), AlterConfigOp.OpType.SET));
      for (Topic topic : Topic.OF_JOB) {
        admin
            .incrementalAlterConfigs(
                Map.of(
                    new ConfigResource(ConfigResource.Type.TOPIC, topic.named("fedstream")),
                    forEver))
            .all()
            .get();
      }
    }
  }

  private void noteOutcomes(StoredFolder stored) throws IOException {
    Path copy = folder.resolve("copy");
    FileUtils.copyDirectory(stored.data().toFile(), copy.toFile());
    try (Child up = up(copy);
        Peers peers = new Peers(up.awaitReady())) {
      for (String task : StoredFolder.TASKS) {
        Manifest manifest = peers.coordinator().round(task, 2).awaitManifest();
        assertThat(manifest.getMembersCount()).isEqualTo(3);
        Files.write(stored.outcome(task), manifest.toByteArray());
      }
    }
  }
}
