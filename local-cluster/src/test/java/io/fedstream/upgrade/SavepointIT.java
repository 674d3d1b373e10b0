package io.fedstream.upgrade;

import static io.fedstream.upgrade.Peers.clientMessage;
import static io.fedstream.upgrade.Peers.file;
import static io.fedstream.upgrade.Peers.model;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.fedstream.FedstreamException;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.StateBackend;
import io.fedstream.flink.Auditor;
import io.fedstream.flink.CodecSerializer;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Receipt;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Today's code goes on from what {@link FixtureWriter} left, in this and every earlier format. */
@Tag("slow")
class SavepointIT {

  private static final List<String> OPEN = List.of("native", "early", "deadline", "fcp");

  @TempDir Path folder;

  static List<Path> formats() throws IOException {
    try (Stream<Path> entries = Files.list(Fixture.ALL)) {
      return entries.filter(Files::isDirectory).sorted().toList();
    }
  }

  @ParameterizedTest
  @MethodSource("formats")
  void openRoundsEndAlikeOnEitherBackendAtOtherParallelismsAndWithNoState(Path format)
      throws IOException {
    Fixture fixture = Fixture.unpack(format, folder);
    try (EmbeddedBroker broker = fixture.startBroker();
        Peers peers = new Peers(broker.bootstrap());
        Manifests manifests = new Manifests(broker.bootstrap())) {
      try (LocalCluster unused = fixture.restoredJob(broker).parallelism(3).start()) {
        finishRounds(peers);
        manifests.awaitCopies(1, 1);
      }
      Auditor auditor = new Auditor(broker.bootstrap(), "fedstream", null, fixture.secret());
      for (String task : manifests.byTask.keySet()) {
        assertThat(auditor.verify(peers.round(task).awaitManifest())).as(task).isEmpty();
      }

      var onDisk = fixture.restoredJob(broker).stateBackend(StateBackend.ROCKSDB);
      try (LocalCluster unused = onDisk.parallelism(1).start()) {
        manifests.awaitCopies(1, 2);
      }
      try (LocalCluster unused = fixture.job(broker).start()) {
        manifests.awaitCopies(2, 3);
      }
    }
  }

  private static void finishRounds(Peers peers) {
    assertThat(peers.round("finished").awaitResult().tensors()).isEqualTo(model(3));

    assertThat(peers.round("deadline").awaitResult().tensors()).isEqualTo(model(6));
    assertThat(peers.round("deadline").awaitManifest().getTrigger())
        .isEqualTo(Complete.Trigger.DEADLINE);

    peers.update("native", 1, "a", file(100));
    peers.update("native", 1, "new", file(10));
    assertThat(peers.round("native").complete().tensors())
        .isEqualTo(model((1 + 3 * 2 + 7 + 10) / 6));
    assertThat(peers.round("native").awaitManifest().getRejectedList())
        .extracting(Receipt::getCause)
        .containsExactlyInAnyOrder(Cause.UNREADABLE, Cause.DUPLICATE);

    assertThat(peers.round("early").complete().tensors()).isEqualTo(model(5));

    peers.update("fcp", 0, "2", clientMessage(3000));
    assertThat(peers.round("fcp").complete().tensors())
        .isEqualTo(Map.of("out", Tensor.ofInts(Shape.of(), 3210)));
  }

  @Test
  void stateAndTopicsOfALaterFormatAreRefused() throws Exception {
    Fixture fixture = Fixture.unpack(Fixture.CURRENT, folder);
    try (EmbeddedBroker broker = fixture.startBroker();
        Peers peers = new Peers(broker.bootstrap())) {
      raiseFormatOfState(fixture);
      var restoring = fixture.restoredJob(broker).flinkSetting("restart-strategy.type", "none");
      assertRefused(restoring, "the state has format " + (Fixture.CURRENT_FORMAT + 1));

      peers.send(laterSettings(fixture, broker));
      assertRefused(fixture.job(broker), "a record of format " + (FormatVersion.CURRENT + 1));
    }
  }

  private static void assertRefused(LocalCluster.Builder job, String cause) {
    assertThatThrownBy(() -> job.start().close())
        .isInstanceOf(FedstreamException.class)
        .hasMessageContainingAll(cause, "written by a later fedstream");
  }

  /** Flink writes a serializer's class name, and then its version as an int32. */
  private static void raiseFormatOfState(Fixture fixture) throws IOException {
    String name = CodecSerializer.Snapshot.class.getName() + "\0\0\0";
    for (Path file : fixture.files()) {
      if (file.startsWith(fixture.savepoint())) {
        String raised =
            Files.readString(file, ISO_8859_1)
                .replace(
                    name + (char) Fixture.CURRENT_FORMAT,
                    name + (char) (Fixture.CURRENT_FORMAT + 1));
        Files.writeString(file, raised, ISO_8859_1);
      }
    }
  }

  /** What a later release writes when it is submitted, and so before any marker. */
  private static ProducerRecord<String, byte[]> laterSettings(
      Fixture fixture, EmbeddedBroker broker) throws Exception {
    String topic = "fedstream.commands";
    String id;
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", broker.bootstrap()))) {
      id =
          admin
              .describeTopics(List.of(topic))
              .allTopicNames()
              .get()
              .get(topic)
              .topicId()
              .toString();
    }
    LoggedSettings logged =
        LoggedSettings.newBuilder().setVersion(FormatVersion.CURRENT + 1).build();
    byte[] secret = Files.readString(fixture.secret()).strip().getBytes(UTF_8);
    OutRecord signed = new Signer(secret, id).sign(Topic.COMMANDS, 0, "", logged);
    var record = new ProducerRecord<>(topic, "", signed.value());
    signed.headers().forEach(h -> record.headers().add(h.getKey(), h.getValue().getBytes(UTF_8)));
    return record;
  }

  /** The digest of every copy of every manifest, which in turn holds the result's. */
  private static final class Manifests implements AutoCloseable {
    final Map<String, List<String>> byTask = new HashMap<>();
    private final KafkaConsumer<String, byte[]> reader;

    Manifests(String bootstrap) {
      reader =
          new KafkaConsumer<>(
              Map.of(
                  "bootstrap.servers",
                  bootstrap,
                  "auto.offset.reset",
                  "earliest",
                  "fetch.max.wait.ms",
                  20),
              new StringDeserializer(),
              new ByteArrayDeserializer());
      reader.assign(List.of(new TopicPartition("fedstream.manifests", 0)));
    }

    /** Only a job that has no state publishes the finished round again. */
    void awaitCopies(int ofFinished, int ofOpen) {
      await()
          .pollInSameThread()
          .dontCatchUncaughtExceptions()
          .atMost(Duration.ofMinutes(1))
          .untilAsserted(
              () -> {
                for (var copy : reader.poll(Duration.ofMillis(20))) {
                  byTask
                      .computeIfAbsent(copy.key(), task -> new ArrayList<>())
                      .add(Sha256.of(copy.value()));
                }
                assertThat(byTask.get("finished")).hasSize(ofFinished);
                OPEN.forEach(task -> assertThat(byTask.get(task)).as(task).hasSize(ofOpen));
              });
      byTask.forEach((task, copies) -> assertThat(copies).as(task).containsOnly(copies.get(0)));
    }

    @Override
    public void close() {
      reader.close();
    }
  }
}
