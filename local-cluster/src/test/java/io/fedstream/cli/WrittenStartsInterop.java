package io.fedstream.cli;

import static io.fedstream.cli.Models.model;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** Starts on their way from a file or a program to the job, and back. */
@ExtendWith(SharedCluster.class)
class WrittenStartsInterop {
  private final String task = SharedCluster.newTask();
  private final Connection connection;
  private final Coordinator coordinator;
  private final Sender sender;
  @TempDir Path folder;

  WrittenStartsInterop(Connection connection, Coordinator coordinator, Sender sender) {
    this.connection = connection;
    this.coordinator = coordinator;
    this.sender = sender;
  }

  @Test
  void aNullMedianIsTheMedianAndANanMetricCostsNoUpdate() throws IOException {
    start("{\"rule\": {\"median\": null}, \"deadline\": \"10m\", \"roster\": [\"a\", \"b\", 3]}");
    Round round = coordinator.round(task, 1);

    sender.send(round.update("a", bytes(model(1))).withMetrics(Map.of("auc", Double.NaN)));
    sender.send(round.update("b", bytes(model(1))).withMetrics(Map.of("auc", 0.75)));
    sender.send(round.update("3", bytes(model(1e6f))));
    sender.flush();

    assertThat(round.complete().tensors()).isEqualTo(model(1));
    assertThat(round.awaitManifest().getMembersList()).hasSize(3);
    assertThat(round.awaitManifest().getMetrics().getFieldsOrThrow("auc").getNumberValue())
        .isEqualTo(0.75);
  }

  @Test
  void aWaitThatRunsOutNamesTheMissingSites() throws IOException {
    start("{\"roster\": [\"a\", \"b\", \"c\"]}");
    Round round = coordinator.round(task, 1);
    sender.deliver(round.update("a", bytes(model(1))));
    sender.deliver(round.update("b", bytes(model(Float.NaN))));
    String holdups = "1 included; missing 'b' (rejected for NOT_FINITE), 'c'";

    try (Coordinator hasty = new Coordinator(connection.withTimeout(Duration.ofMillis(100)))) {
      assertThatThrownBy(hasty.round(task, 1)::awaitResult).hasMessageEndingWith(holdups);
      assertThatThrownBy(hasty.round(task, 2)::awaitManifest)
          .hasMessageEndingWith("within 0.1 s: it has not been started");
    }
    assertThat(run("result --round 1 --manifest --timeout 100ms").err()).contains(holdups);
    assertThat(run("watch --round 1 --timeout 100ms").err()).contains(holdups);
    round.abort("done");
  }

  @Test
  void aStartThatWasReadBackStartsALaterRoundAndResetDropsTheRoster() throws IOException {
    start("{\"roster\": [\"a\"]}");
    coordinator.round(task, 1).abort("next");
    start("{}");
    Start resolved = coordinator.round(task, 2).abort("next").getStart();

    Round third = coordinator.start(task, 3, resolved);
    assertThat(sender.deliver(third.update("b", bytes(model(1)))).getCause())
        .isEqualTo(Cause.NOT_ON_ROSTER);
    third.abort("next");

    run("round start --reset Roster --like", file(model(0))).assertSucceeded();
    Round fourth = coordinator.round(task, 4);
    assertThat(sender.deliver(fourth.update("b", bytes(model(1)))).getAccepted()).isTrue();
    fourth.abort("done");
  }

  @Test
  @Tag("long")
  void aMixtureOfExpertsOf37000TensorsHasARoundThatVerifies() throws IOException {
    Map<String, Tensor> model = experts(Integer.getInteger("fedstream.tensors", 37_000));
    Start start = Starts.like(model).build();
    Path archive = folder.resolve("archive");

    Round round = coordinator.start(task, 1, start);
    coordinator.start(task, 1, start);
    assertThat(coordinator.state(task).getOpen().getStart().getTensorsList())
        .isEqualTo(start.getTensorsList());
    assertThat(coordinator.tasks())
        .filteredOn(state -> state.getTask().equals(task))
        .singleElement()
        .isEqualTo(coordinator.state(task));
    assertThat(Run.fedstream("task", "list", "--bootstrap", connection.bootstrap()).out())
        .contains(task + ": round 1 is open");
    sender.deliver(round.update("a", bytes(model)));

    assertThat(round.complete().tensors()).isEqualTo(model);
    assertThat(round.awaitManifest().getStart().getTensorsList()).isEqualTo(start.getTensorsList());
    assertThat(run("watch --round 1").assertSucceeded().out()).contains("round 1 completed");
    assertThat(run("verify").assertSucceeded().out()).contains("verified");
    assertThat(run("archive --to", archive).assertSucceeded().err()).doesNotContain("warning");
    assertThat(run("verify --archive", archive).assertSucceeded().out()).contains("verified");
  }

  private static Map<String, Tensor> experts(int count) {
    String[] parts = {"gate_proj", "up_proj", "down_proj"};
    Map<String, Tensor> model = new LinkedHashMap<>();
    for (int i = 0; i < count; i++) {
      String name =
          String.format(
              "model.layers.%d.mlp.experts.%d.%s.weight", i / 768, i / 3 % 256, parts[i % 3]);
      model.put(name, Tensor.ofFloats(Shape.of(1, 2), i, -0.5f));
    }
    return model;
  }

  private void start(String json) throws IOException {
    Path start = Files.writeString(folder.resolve("start.json"), json);
    run("round start --like", file(model(0)), start).assertSucceeded();
  }

  private Path file(Map<String, Tensor> model) throws IOException {
    return Files.write(folder.resolve("model.safetensors"), bytes(model).toArray());
  }

  private static Bytes bytes(Map<String, Tensor> model) {
    return Bytes.wrap(Formats.SAFETENSORS.toBytes(model));
  }

  private Run run(String words, Object... more) {
    Stream<?> address = Stream.of("--task", task, "--bootstrap", connection.bootstrap());
    return Run.fedstream(
        Stream.of(Stream.of(words.split(" ")), Stream.of(more), address).flatMap(s -> s).toArray());
  }
}
