package io.fedstream.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.flink.JobSettings;
import io.fedstream.format.Formats;
import io.fedstream.net.Ports;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(SharedCluster.class)
class PrometheusIT {
  private static final String OPERATOR = "flink_taskmanager_job_task_operator_";
  private static final int CLIENTS = 8; // Enough to reach every partition.

  @Test
  void metricsAreServedOnLoopbackAndTaskNamesAddNoSeries(LocalCluster shared) throws IOException {
    List<String> tasks = new ArrayList<>(List.of("a\"} 1", "größe 模型", "../<host>.x", "{a=b},\\"));
    IntStream.range(0, 16).forEach(number -> tasks.add("many-" + number));
    URI address;
    try (LocalCluster cluster =
            LocalCluster.builder()
                .bootstrap(shared.bootstrap())
                .settings(JobSettings.parse("--prefix", "scraped"))
                .metricsPort(0)
                .start();
        Coordinator coordinator = new Coordinator(cluster.connection());
        Sender sender = new Sender(cluster.connection())) {
      address = cluster.metrics().orElseThrow();
      play(coordinator, sender, "first");
      cluster.checkpoint(); // Flink's sinks add some series at their first.
      Map<String, Double> before = scrape(address);

      tasks.forEach(task -> play(coordinator, sender, task));

      Map<String, Double> after = scrape(address);
      assertThat(after.keySet()).containsExactlyElementsOf(before.keySet());
      assertThat(after.keySet()).anyMatch(series -> series.startsWith(OPERATOR + "heldUploads{"));
      assertThat(after.keySet()).anyMatch(series -> series.contains("job_name=\"fedstream\""));
      int rounds = tasks.size() + 1;
      assertThat(sum(after, "updatesAccepted{")).isEqualTo(rounds * CLIENTS);
      assertThat(sum(after, "cause_updatesRejected{")).isEqualTo(rounds);
      assertThat(after.keySet()).anyMatch(series -> series.contains("cause=\"NOT_FINITE\""));
      if (OS.LINUX.isCurrentOs()) {
        // This would fail if the server had the port on every address.
        new ServerSocket(address.getPort(), 1, InetAddress.getByAddress(new byte[] {127, 0, 0, 2}))
            .close();
      }
    }
    assertThat(Ports.isFree(address.getPort())).isTrue();
  }

  @Test
  void flinksOwnServerIsRefused() {
    String factory = "org.apache.flink.metrics.prometheus.PrometheusReporterFactory";

    assertThatThrownBy(
            () -> LocalCluster.builder().flinkSetting("metrics.reporter.p.factory.class", factory))
        .hasMessageContaining("use --metrics-port");
  }

  private static void play(Coordinator coordinator, Sender sender, String task) {
    Round round = coordinator.start(task, 1, Starts.like(model(0)).build());
    for (int client = 0; client <= CLIENTS; client++) {
      byte[] file = Formats.SAFETENSORS.toBytes(model(client < CLIENTS ? client : Float.NaN));
      sender.send(round.update("client-" + client, Bytes.wrap(file)));
    }
    sender.flush();
    round.complete().close();
  }

  private static Map<String, Tensor> model(float value) {
    return Map.of("w", Tensor.ofFloats(Shape.of(1), value));
  }

  /** The values, by name and labels. */
  private static Map<String, Double> scrape(URI address) throws IOException {
    Map<String, Double> values = new TreeMap<>();
    try (InputStream page = address.toURL().openStream()) {
      for (String line : new String(page.readAllBytes(), UTF_8).lines().toList()) {
        if (!line.startsWith("#")) {
          int gap = line.lastIndexOf(' ');
          String value = line.substring(gap + 1).replace("Inf", "Infinity");
          values.put(line.substring(0, gap), Double.valueOf(value));
        }
      }
    }
    return values;
  }

  private static double sum(Map<String, Double> values, String name) {
    return values.entrySet().stream()
        .filter(series -> series.getKey().startsWith(OPERATOR + name))
        .mapToDouble(Map.Entry::getValue)
        .sum();
  }
}
