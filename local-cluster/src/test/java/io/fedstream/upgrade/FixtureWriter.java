package io.fedstream.upgrade;

import static io.fedstream.upgrade.Peers.clientMessage;
import static io.fedstream.upgrade.Peers.file;
import static io.fedstream.upgrade.Peers.model;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.util.Durations;
import io.fedstream.client.Starts;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.fcp.Configurations;
import io.fedstream.proto.RoundStatus;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Writes the fixture of the current format. Only {@code scripts/write-savepoint-fixture} runs it.
 * Whatever must come soon after the savepoint is in the topics already, so the fixture never ages.
 */
class FixtureWriter {
  private static final int DEADLINE_SECONDS = 10;
  private static final byte[] UPLOAD = file(7);

  @Test
  void write(@TempDir Path folder) throws IOException {
    Fixture fixture = new Fixture(Files.createDirectory(folder.resolve("fixture")));
    Files.writeString(fixture.secret(), "this fixture's secret is public\n");
    try (EmbeddedBroker broker = fixture.startBroker();
        LocalCluster job =
            fixture
                .job(broker)
                .parallelism(2)
                // Flink would store small state together with an absolute path.
                .flinkSetting("execution.checkpointing.data-inline-threshold", "0")
                .start();
        Peers peers = new Peers(broker.bootstrap())) {
      beforeSavepoint(peers);
      Files.move(job.savepoint(folder), fixture.savepoint());
      assertThat(peers.round("deadline").status().getState()).isEqualTo(RoundStatus.State.STARTED);
      job.stopJob();
      afterSavepoint(peers);
    }
    for (Path file : fixture.files()) {
      assertThat(file).content(ISO_8859_1).doesNotContain(folder.getFileName().toString());
    }
    fixture.pack(Fixture.CURRENT, Fixture.ARCHIVE);
  }

  private static void beforeSavepoint(Peers peers) {
    peers.start("finished", Starts.like(model(0)));
    peers.update("finished", 0, "a", file(1));
    peers.update("finished", 1, "b", file(4), "weight", "2");
    peers.round("finished").complete();

    peers.start("native", Starts.like(model(0)));
    peers.update("native", 0, "a", file(1));
    peers.update("native", 1, "b", file(2), "weight", "3");
    peers.update("native", 1, "damaged", Arrays.copyOf(UPLOAD, 20));
    peers.update("native", 0, "slow", Arrays.copyOf(UPLOAD, 100), "upload", "u", "chunk", "0/2");

    peers.update("early", 1, "a", file(5));

    var sum = Configurations.sum(new TensorSpec("in", DType.INT32, Shape.of()), "out");
    peers.start("fcp", Starts.ofConfiguration(sum).setClients(3));
    peers.update("fcp", 0, "0", clientMessage(10));
    peers.update("fcp", 1, "1", clientMessage(200));

    peers.start(
        "deadline", Starts.like(model(0)).setDeadline(Durations.fromSeconds(DEADLINE_SECONDS)));
    peers.update("deadline", 0, "a", file(2));
    peers.round("deadline").status(); // Every lane has now read all of the above.
  }

  private static void afterSavepoint(Peers peers) {
    byte[] rest = Arrays.copyOfRange(UPLOAD, 100, UPLOAD.length);
    peers.update("native", 0, "slow", rest, "upload", "u", "chunk", "1/2");
    peers.startWithNoJob("early", Starts.like(model(0)));
    peers.update("deadline", 1, "backlog", file(10));
  }
}
