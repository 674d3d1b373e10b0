package io.fedstream.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.client.Update;
import io.fedstream.flink.JobSettings;
import io.fedstream.format.Formats;
import io.fedstream.net.Ports;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LocalClusterIT {
  private static final String TASK = "resumed";

  @Test
  void aRoundOutlivesTheJobAndTheWholeCluster(@TempDir Path parent) throws Exception {
    // Kafka and Flink each read some of these characters as syntax.
    LocalCluster.Builder builder = LocalCluster.builder().dataDir(parent.resolve("a b,c:d%20"));
    try (LocalCluster cluster = builder.start();
        Coordinator coordinator = new Coordinator(cluster.connection())) {
      coordinator.start(TASK, 1, Starts.like(model(0)).build());
      deliver(cluster, "a", 1);
      cluster.checkpoint();
      deliver(cluster, "b", 2);

      cluster.stopJob();
      cluster.startJob(3, JobSettings.parse("--report-encoding", "json"));
      deliver(cluster, "c", 3);
      assertThat(restoredCheckpoints(cluster)).isEqualTo(1);

      cluster.stopJob();
      FileUtils.deleteDirectory(cluster.brokerFolder().resolveSibling("checkpoints").toFile());
      cluster.startJob(3, JobSettings.parse("--report-encoding", "json"));
      deliver(cluster, "d", 4);
      assertThat(restoredCheckpoints(cluster)).isZero();
      cluster.checkpoint();
      assertThat(cluster.failure()).isNotDone();
    }

    try (LocalCluster cluster =
            builder.settings(JobSettings.parse("--report-encoding", "json")).start();
        Coordinator coordinator = new Coordinator(cluster.connection())) {
      deliver(cluster, "e", 5);
      Round round = coordinator.openRound(TASK).orElseThrow();

      assertThat(round.complete().tensors()).isEqualTo(model(3));
      assertThat(round.awaitManifest().getMembersCount()).isEqualTo(5);
      assertThat(restoredCheckpoints(cluster)).isEqualTo(1);
      assertThat(cluster.restarts()).isZero();

      dashboard(cluster, "PATCH", "/jobs/" + runningJob(cluster) + "?mode=cancel");
      assertThat(cluster.failure())
          .succeedsWithin(Duration.ofMinutes(1))
          .extracting(Throwable::getMessage)
          .isEqualTo("the job was cancelled");
    }
  }

  @Test
  void aPortThatIsTakenIsNamedBeforeAnythingStarts(@TempDir Path folder) throws IOException {
    try (ServerSocket taken = Ports.reserve(0, "the test")) {
      var builder = LocalCluster.builder().dataDir(folder).webPort(taken.getLocalPort());

      assertThatThrownBy(builder::start)
          .hasMessageStartingWith(
              "port " + taken.getLocalPort() + " is not free for the dashboard");
      assertThat(folder).isEmptyDirectory();
    }
  }

  private static void deliver(LocalCluster cluster, String client, float value) {
    Bytes file = Bytes.wrap(Formats.SAFETENSORS.toBytes(model(value)));
    try (Sender sender = new Sender(cluster.connection())) {
      assertThat(sender.deliver(Update.of(TASK, 1, client, file)).getAccepted()).isTrue();
    }
  }

  private static Map<String, Tensor> model(float value) {
    return Map.of("w", Tensor.ofFloats(Shape.of(1), value));
  }

  private static int restoredCheckpoints(LocalCluster cluster) throws Exception {
    String path = "/jobs/" + runningJob(cluster) + "/checkpoints";
    return dashboard(cluster, "GET", path).getAsJsonObject("counts").get("restored").getAsInt();
  }

  private static String runningJob(LocalCluster cluster) throws Exception {
    return dashboard(cluster, "GET", "/jobs").getAsJsonArray("jobs").asList().stream()
        .map(JsonElement::getAsJsonObject)
        .filter(job -> job.get("status").getAsString().equals("RUNNING"))
        .map(job -> job.get("id").getAsString())
        .findFirst()
        .orElseThrow();
  }

  private static JsonObject dashboard(LocalCluster cluster, String method, String path)
      throws Exception {
    HttpRequest request =
        HttpRequest.newBuilder(cluster.dashboard().resolve(path))
            .method(method, HttpRequest.BodyPublishers.noBody())
            .version(HttpClient.Version.HTTP_1_1)
            .build();
    String body = HttpClient.newHttpClient().send(request, BodyHandlers.ofString()).body();
    return JsonParser.parseString(body).getAsJsonObject();
  }
}
