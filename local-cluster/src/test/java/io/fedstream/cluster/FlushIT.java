package io.fedstream.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Java's flight recorder shows what was synced before each answer. {@link PowerCut} tries a real
 * file system, and needs root.
 */
class FlushIT {
  private static final String SYNC = "jdk.FileForce";
  private static final String SEGMENT = "/00000000000000000000.log";

  @TempDir Path folder;
  private Path data;

  @Name("fedstream.Step")
  static final class Step extends Event {
    String name;
  }

  @ParameterizedTest
  @EnumSource
  void eachAnswerWaitsForTheDisk(StateBackend backend) throws IOException {
    data = folder.toRealPath().resolve("data");
    Path update =
        Files.write(
            folder.resolve("update.safetensors"),
            Formats.SAFETENSORS.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(1), 7))));
    Path recorded = folder.resolve("recording.jfr");
    try (Recording recording = new Recording()) {
      recording.enable(SYNC).withThreshold(Duration.ZERO).withoutStackTrace();
      recording.enable(Step.class);
      recording.start();
      Step start = begin("start");
      try (LocalCluster cluster =
          LocalCluster.builder()
              .dataDir(data)
              .stateBackend(backend)
              .flinkSetting("execution.checkpointing.interval", "1d")
              .start()) {
        start.commit();
        run(cluster, "invite", "--client", "a");
        run(cluster, "revoke", "--client", "a");
        run(cluster, "round", "start", "--round", 1, "--like", update);
        run(cluster, "send", "--no-wait", "--round", 1, "--client", "a", update);
        run(cluster, "round", "complete", "--round", 1);
        Step checkpoint = begin("checkpoint");
        cluster.checkpoint();
        checkpoint.commit();
      }
      recording.dump(recorded);
    }

    List<RecordedEvent> events = RecordingFile.readAllEvents(recorded);
    assertThat(synced(events, "start"))
        .contains("", "secret", "checkpoints", "kafka", "kafka/bootstrap.checkpoint");
    assertThat(synced(events, "invite --client")).contains("kafka/fedstream.access-0" + SEGMENT);
    assertThat(synced(events, "revoke --client")).contains("kafka/fedstream.access-0" + SEGMENT);
    assertThat(synced(events, "round start")).contains("kafka/fedstream.commands-0" + SEGMENT);
    assertThat(synced(events, "send --no-wait"))
        .anyMatch(path -> path.matches("kafka/fedstream.updates-\\d" + SEGMENT));
    assertThat(synced(events, "round complete"))
        .contains("kafka/fedstream.results-0" + SEGMENT, "kafka/fedstream.results-0");
    assertThat(synced(events, "checkpoint"))
        .map(path -> path.replaceAll("/\\p{XDigit}{32}", "/JOB").replaceAll("-\\d+$", "-N"))
        .containsSubsequence(
            "checkpoints/JOB/chk-N",
            "checkpoints/JOB/shared",
            "checkpoints/JOB",
            "checkpoints",
            "checkpoints/JOB/chk-N");
  }

  private static Step begin(String name) {
    Step step = new Step();
    step.name = name;
    step.begin();
    return step;
  }

  private static void run(LocalCluster cluster, Object... words) {
    Step step = begin(words[0] + " " + words[1]);
    Stream<Object> where = Stream.of("--bootstrap", cluster.bootstrap(), "--task", "t");
    Run.fedstream(Stream.concat(Stream.of(words), where).toArray()).assertSucceeded();
    step.commit();
  }

  /** The paths in the data folder whose sync began and ended within a step, in order. */
  private List<String> synced(List<RecordedEvent> events, String name) {
    RecordedEvent step =
        events.stream()
            .filter(event -> event.hasField("name") && name.equals(event.getString("name")))
            .findFirst()
            .orElseThrow();
    return events.stream()
        .filter(event -> event.getEventType().getName().equals(SYNC))
        .filter(event -> event.getStartTime().isAfter(step.getStartTime()))
        .filter(event -> event.getEndTime().isBefore(step.getEndTime()))
        .sorted(Comparator.comparing(RecordedEvent::getStartTime))
        .map(event -> Path.of(String.valueOf(event.getString("path"))).normalize())
        .filter(path -> path.startsWith(data))
        .map(path -> data.relativize(path).toString())
        .toList();
  }
}
