package io.fedstream.cluster;

import com.google.common.net.InetAddresses;
import io.fedstream.net.Ports;
import io.prometheus.client.exporter.HTTPServer;
import java.net.InetSocketAddress;
import java.util.Properties;
import org.apache.commons.io.function.Uncheck;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.prometheus.ServerlessPrometheusReporter;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** Serves Flink's metrics to Prometheus, under Flink's own names, on loopback. */
public final class LoopbackReporter extends ServerlessPrometheusReporter {
  private static final String SETTINGS = "metrics.reporter.fedstream.";
  private static final String PORT = "port";

  private final HTTPServer server;

  private LoopbackReporter(int port) {
    InetSocketAddress address =
        new InetSocketAddress(InetAddresses.forString(Ports.LOOPBACK), port);
    server = Uncheck.get(() -> new HTTPServer(address, registry(), /* daemon= */ true));
  }

  static void addTo(Configuration configuration, int port) {
    configuration.setString(SETTINGS + "factory.class", Factory.class.getName());
    configuration.setString(SETTINGS + PORT, Integer.toString(port));
  }

  @Override
  public void close() {
    server.stop();
    super.close();
  }

  /** Flink finds it as a service. */
  public static final class Factory implements MetricReporterFactory {
    @Override
    public MetricReporter createMetricReporter(Properties settings) {
      return new LoopbackReporter(Integer.parseInt(settings.getProperty(PORT)));
    }
  }
}
