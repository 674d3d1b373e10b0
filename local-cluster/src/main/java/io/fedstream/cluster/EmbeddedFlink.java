package io.fedstream.cluster;

import static io.fedstream.net.Ports.LOOPBACK;

import io.fedstream.FedstreamException;
import io.fedstream.net.Ports;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.CompletionException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.DeploymentOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.jspecify.annotations.Nullable;

/** A Flink MiniCluster with its dashboard, on loopback. */
record EmbeddedFlink(MiniCluster cluster, int slots, Optional<Integer> metricsPort)
    implements AutoCloseable {
  // Spare slots let the job start again at a higher parallelism.
  private static final int MIN_SLOTS = 8;
  private static final int MANAGED_MB_PER_SLOT = 256;

  /** Writes its temporary files into {@code scratch}. Port 0 picks a free one. */
  static EmbeddedFlink start(
      Path scratch,
      int webPort,
      @Nullable Integer metricsPort,
      int parallelism,
      Configuration overrides) {
    int slots = Math.max(MIN_SLOTS, parallelism);
    Configuration configuration = configuration(scratch, webPort, slots);
    configuration.addAll(overrides);
    Optional<Integer> served = Optional.ofNullable(metricsPort).map(EmbeddedFlink::pickPort);
    served.ifPresent(port -> LoopbackReporter.addTo(configuration, port));
    try {
      MiniCluster cluster =
          new MiniCluster(
              new MiniClusterConfiguration.Builder()
                  .setConfiguration(configuration)
                  .setCommonBindAddress(LOOPBACK)
                  .setNumSlotsPerTaskManager(slots)
                  .build());
      cluster.start();
      // Flink only logs a reporter that fails, or that its settings leave out.
      if (served.filter(Ports::isFree).isPresent()) {
        cluster.close();
        throw new IllegalStateException("the reporter of metrics was not loaded");
      }
      return new EmbeddedFlink(cluster, slots, served);
    } catch (Exception e) {
      throw Causes.explain("Flink did not start", e);
    }
  }

  /** Flink ends a TaskManager after a fatal error, and here nothing starts another. */
  boolean hasLostWorker() {
    return cluster
        .requestClusterOverview()
        .thenApply(all -> all.getNumTaskManagersConnected() == 0)
        .exceptionally(unknown -> false)
        .join();
  }

  URI dashboard() {
    return URI.create("http://" + LOOPBACK + ":" + cluster.getRestAddress().join().getPort());
  }

  Optional<URI> metrics() {
    return metricsPort.map(port -> URI.create("http://" + LOOPBACK + ":" + port + "/metrics"));
  }

  /** Its jobs run here. */
  StreamExecutionEnvironment environment(int parallelism) {
    return new StreamExecutionEnvironment(
        new DirectExecutor(cluster),
        new Configuration()
            .set(CoreOptions.DEFAULT_PARALLELISM, parallelism)
            .set(DeploymentOptions.TARGET, DirectExecutor.NAME),
        getClass().getClassLoader());
  }

  FlinkJob submit(JobGraph graph) {
    if (graph.getMaximumParallelism() > slots) {
      throw FedstreamException.invalid(
          "this Flink has " + slots + " slots, and the job needs " + graph.getMaximumParallelism());
    }
    try {
      return new FlinkJob(cluster, cluster.submitJob(graph).join().getJobID());
    } catch (CompletionException e) {
      throw Causes.explain("Flink did not take the job", e);
    }
  }

  @Override
  public void close() {
    cluster.closeAsync().join();
  }

  private static int pickPort(int port) {
    try (ServerSocket socket = Ports.reserve(port, "metrics")) {
      return socket.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Configuration configuration(Path scratch, int webPort, int slots) {
    Configuration configuration = new Configuration();
    configuration.setString("rest.address", LOOPBACK);
    configuration.setString("rest.bind-address", LOOPBACK);
    configuration.setString("rest.bind-port", Integer.toString(webPort));
    configuration.setString("jobmanager.bind-host", LOOPBACK);
    configuration.setString("jobmanager.rpc.address", LOOPBACK);
    configuration.setString("taskmanager.bind-host", LOOPBACK);
    configuration.setString("taskmanager.host", LOOPBACK);
    configuration.setString("io.tmp.dirs", scratch.toString());
    configuration.setString("web.tmpdir", scratch.toString());
    Optional.ofNullable(System.getProperty("fedstream.log"))
        .ifPresent(
            log ->
                configuration.setString("web.log.path", Path.of(log).toAbsolutePath().toString()));
    // The dashboard has no login, so it must not run uploaded jars.
    configuration.setString("web.submit.enable", "false");
    // A shuffle has a channel for each pair of subtasks.
    String network = (slots * slots) + "m";
    configuration.setString("taskmanager.memory.network.min", network);
    configuration.setString("taskmanager.memory.network.max", network);
    // A cap on RocksDB, which the slots divide. With Flink's 128 MB it would flush at every write.
    configuration.setString("taskmanager.memory.managed.size", (slots * MANAGED_MB_PER_SLOT) + "m");
    // Everything shares one JVM and few cores, so a late answer means load, and not a lost peer.
    configuration.setString("pekko.ask.timeout", "2min");
    configuration.setString("heartbeat.timeout", "10min");
    return configuration;
  }
}
