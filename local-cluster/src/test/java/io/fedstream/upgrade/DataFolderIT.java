package io.fedstream.upgrade;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.client.Starts;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.proto.Cause;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.FileUtils;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Today's code goes on from a data folder of format 1 that was killed in the middle of its rounds.
 */
@Tag("slow")
class DataFolderIT {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void itsRoundsEndWithTheSameBytes(boolean hasCheckpoint) throws IOException {
    StoredFolder stored =
        new StoredFolder(
            Fixture.unpack(Fixture.ALL.resolve("format-1"), StoredFolder.ARCHIVE, folder).root());
    if (!hasCheckpoint) {
      FileUtils.deleteDirectory(stored.data().resolve("checkpoints").toFile());
    }

    try (LocalCluster cluster = LocalCluster.builder().dataDir(stored.data()).start();
        Peers peers = new Peers(cluster.bootstrap())) {
      for (String task : StoredFolder.TASKS) {
        // A manifest holds the digests of the result and the optimiser's state.
        assertThat(withoutCuts(peers.coordinator().round(task, 2).awaitManifest()))
            .isEqualTo(withoutCuts(Manifest.parseFrom(Files.readAllBytes(stored.outcome(task)))));
        assertVerifies(stored, cluster, task);
      }
      assertThat(copiesOfFirstManifests(cluster).values())
          .hasSize(3)
          .allSatisfy(
              copies ->
                  assertThat(copies).hasSize(hasCheckpoint ? 1 : 2).containsOnly(copies.get(0)));
      assertThat(peers.coordinator().tasks())
          .extracting(TaskState::getTask)
          .containsExactlyInAnyOrderElementsOf(StoredFolder.TASKS);
      assertNextRoundHasTodaysDefaults(peers);
    }
  }

  /** The closing markers are still to be written, and land after whichever markers are repeated. */
  private static Manifest withoutCuts(Manifest manifest) {
    Manifest.Builder builder = manifest.toBuilder();
    builder.getLanesBuilderList().forEach(LaneRange.Builder::clearCutOffset);
    return builder.build();
  }

  private static void assertVerifies(StoredFolder stored, LocalCluster cluster, String task) {
    for (int round = 1; round <= 2; round++) {
      Run.fedstream(
              "verify",
              "--bootstrap",
              cluster.bootstrap(),
              "--task",
              task,
              "--round",
              round,
              "--secret-file",
              cluster.secretFile(),
              "--noise-secret-file",
              stored.noiseSecret())
          .assertSucceeded();
    }
    Run.fedstream(
            "verify",
            "--archive",
            stored.archive(task),
            "--noise-secret-file",
            stored.noiseSecret())
        .assertSucceeded();
  }

  /** Rounds end in order, so these are all there once each round 2 has ended. */
  private static Map<String, List<String>> copiesOfFirstManifests(LocalCluster cluster) {
    Map<String, List<String>> copies = new HashMap<>();
    TopicPartition manifests = new TopicPartition("fedstream.manifests", 0);
    try (var reader =
        new KafkaConsumer<>(
            Map.<String, Object>of("bootstrap.servers", cluster.bootstrap()),
            new StringDeserializer(),
            new ByteArrayDeserializer())) {
      reader.assign(List.of(manifests));
      reader.seek(manifests, 0);
      long end = reader.endOffsets(List.of(manifests)).get(manifests);
      while (reader.position(manifests) < end) {
        for (var copy : reader.poll(Duration.ofMillis(20))) {
          if (copy.headers().lastHeader("round").value()[0] == '1') {
            copies
                .computeIfAbsent(copy.key(), task -> new ArrayList<>())
                .add(Sha256.of(copy.value()));
          }
        }
      }
    }
    return copies;
  }

  /** The roster and the noise of the last round before the upgrade still hold. */
  private static void assertNextRoundHasTodaysDefaults(Peers peers) {
    Map<String, Tensor> before = peers.coordinator().round("private", 2).awaitResult().tensors();
    var round = peers.coordinator().start("private", 3, Starts.like(before).build());
    peers.update("private", 3, 0, "a", StoredFolder.file(9));
    peers.update("private", 3, 0, "b", StoredFolder.file(9), "base", "0".repeat(64));
    peers.update("private", 3, 0, "stranger", StoredFolder.file(9));

    assertThat(round.complete().tensors().get("counts")).isEqualTo(before.get("counts"));
    assertThat(round.awaitManifest().getPrivacy().getRounds()).isEqualTo(3);
    assertThat(round.awaitManifest().getRejectedList())
        .extracting(Receipt::getCause)
        .containsExactly(Cause.STALE, Cause.NOT_ON_ROSTER);
  }
}
