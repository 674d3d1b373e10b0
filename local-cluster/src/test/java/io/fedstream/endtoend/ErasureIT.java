package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.join;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What is deleted and pruned leaves the broker's files, though nobody writes to the topics. */
@Tag("slow")
class ErasureIT extends EndToEnd {
  private static final int LENGTH = 64;
  private static final String ADAM =
      "\"tensorRules\": [{\"pattern\": \"*\", \"rule\": {\"fedAdam\": {}}}]";

  private OwnJob job;

  @Test
  void aDeletedTasksUpdatesResultsAndBasesGoAndAnotherTasksModelsStay() throws IOException {
    job = ownJob().set("execution.checkpointing.interval", "300 ms");
    job.start();
    Coordinator coordinator =
        closeLater(new Coordinator(Connection.to(job.bootstrap()).withPrefix(job.prefix())));
    Model update = model(1);
    Model base = model(2);
    Model keptResult = model(3);
    Model keptBase = model(4);
    finish(job.round("kept", 1), keptResult);
    coordinator.putModel("gone", Bytes.wrap(base.bytes()));
    finish(job.round("gone", 1), update); // With one member, the result has the same bytes.
    String keptDigest = coordinator.putModel("kept", Bytes.wrap(keptBase.bytes()));
    finish(job.round("kept", 2), model(5));
    assertThat(topicsOnDiskWith(update)).containsExactlyInAnyOrder("updates", "results");

    run("task", "delete", "--task", "gone");
    String restartDigest = coordinator.putModel("gone", Bytes.wrap(model(6).bytes()));
    assertThat(coordinator.round("gone", 1).awaitResult().round()).as("until a prune").isOne();
    run("prune");

    awaitGone(update);
    awaitGone(base);
    assertThat(topicsOnDiskWith(keptResult)).containsExactly("results");
    assertThat(Model.read(coordinator.round("kept", 1).awaitResult().bytes().toArray()).floats("w"))
        .isEqualTo(keptResult.floats("w"));
    assertThat(coordinator.newestResult("kept").orElseThrow().round()).isEqualTo(2);
    assertThat(coordinator.model(restartDigest).toArray()).isEqualTo(model(6).bytes());
    finish(job.round("kept", 3), model(7), ADAM);
    finish(job.round("kept", 4), model(8), ADAM, "\"base\": \"" + keptDigest + "\"");
    finish(job.round("gone", 2), model(9));
    await("the end").until(() -> coordinator.state("kept").getLastEnded().getRound() == 4);
    run("verify", "--task", "kept");
    assertThat(job.restarts()).isZero();
    assertThat(job.wire().seen("receipts")).as("fillers get none").hasSize(6);
    for (String kind : List.of("updates", "results")) {
      var topic = new ConfigResource(ConfigResource.Type.TOPIC, job.topic(kind));
      var settings = join(job.admin().describeConfigs(List.of(topic)).all()).get(topic);
      assertThat(settings.get("segment.ms").isDefault()).isTrue();
    }
  }

  @Test
  void prunedUpdatesGoWithoutADeletionToo() {
    job = ownJob().set("execution.checkpointing.interval", "300 ms");
    job.start();
    Model update = model(10);
    PlainRound round = job.round("t", 1).start(update);
    round.send(0, "a", update);
    round.send(1, "b", model(11));
    round.complete().awaitManifest();
    await("a checkpoint").until(() -> !run("prune", "--dry-run").out().contains("stay"));

    run("prune");

    awaitGone(update);
  }

  private static Model model(long seed) {
    return Model.of(Model.noise(seed + 0x5eed, LENGTH));
  }

  private static void finish(PlainRound round, Model update, String... settings) {
    round.start(update, settings).send(0, "a", update);
    assertThat(round.complete().awaitManifest().getCode()).isEqualTo(Code.OK);
  }

  private Run run(Object... args) {
    var where = Stream.of("--bootstrap", job.bootstrap(), "--prefix", job.prefix());
    return Run.fedstream(Stream.concat(Stream.of(args), where).toArray()).assertSucceeded();
  }

  private void awaitGone(Model model) {
    await("the erasure")
        .pollInterval(Duration.ofMillis(200))
        .ignoreException(NoSuchFileException.class)
        .until(() -> topicsOnDiskWith(model), List::isEmpty);
  }

  /** Searches every file of this job's topics, those that Kafka has marked as deleted too. */
  private List<String> topicsOnDiskWith(Model model) throws IOException {
    byte[] file = model.bytes();
    byte[] values = Arrays.copyOfRange(file, file.length - LENGTH * Float.BYTES, file.length);
    List<String> topics = new ArrayList<>();
    try (var partitions = Files.newDirectoryStream(cluster.brokerFolder(), job.topic("*"))) {
      for (Path partition : partitions) {
        try (var segments = Files.newDirectoryStream(partition, "*.log*")) {
          for (Path segment : segments) {
            if (Files.readString(segment, ISO_8859_1).contains(new String(values, ISO_8859_1))) {
              topics.add(partition.getFileName().toString().replaceAll(".*\\.|-\\d+$", ""));
            }
          }
        }
      }
    }
    return topics.stream().distinct().toList();
  }
}
