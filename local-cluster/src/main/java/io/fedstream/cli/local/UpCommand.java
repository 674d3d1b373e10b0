package io.fedstream.cli.local;

import static io.fedstream.cli.ClusterCommand.KAFKA_PORT;

import io.fedstream.FedstreamException;
import io.fedstream.cli.Embedded;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.render.Terminal;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.StateBackend;
import io.fedstream.flink.JobSettings;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "up",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Run Kafka, Flink, its dashboard and the job on this machine, until Ctrl-C.")
public final class UpCommand extends Subcommand {

  private static final int WEB_PORT = 8081;

  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      description = "Keep topics and state here, and resume from them. Default: keep nothing.")
  @Nullable Path dataDir;

  @Option(
      names = "--kafka-port",
      paramLabel = "PORT",
      description = "Default: " + KAFKA_PORT + ". 0 picks a free one.")
  @Nullable Integer kafkaPort;

  @Option(
      names = "--bootstrap",
      paramLabel = "HOST:PORT",
      description = "Run only Flink and the job, against these brokers.")
  @Nullable String bootstrap;

  @Option(
      names = "--secret-file",
      paramLabel = "FILE",
      description = "Signs the job's markers. Default: one that is made in the data folder.")
  @Nullable Path secretFile;

  @Option(
      names = "--web-port",
      paramLabel = "PORT",
      description = "The dashboard's. Default: 8081, or a free one if that is taken.")
  @Nullable Integer webPort;

  @Option(
      names = "--metrics-port",
      paramLabel = "PORT",
      description = "Serve metrics to Prometheus. 0 picks a free port. Default: do not.")
  @Nullable Integer metricsPort;

  @Option(
      names = "--parallelism",
      paramLabel = "N",
      description = "The job's parallelism. Default: ${DEFAULT-VALUE}.")
  int parallelism = LocalCluster.DEFAULT_PARALLELISM;

  @Option(
      names = "--state-backend",
      paramLabel = "heap|rocksdb",
      description = "Where the job keeps its state. Default: as the data folder did, or heap.")
  @Nullable StateBackend stateBackend;

  @Option(
      names = "-D",
      paramLabel = "KEY=VALUE",
      description = "A Flink setting, as in -D execution.checkpointing.interval=30s.")
  Map<String, String> flinkSettings = new LinkedHashMap<>();

  @Mixin JobSettings settings = new JobSettings();

  @Override
  public void run() {
    LocalCluster.Builder builder =
        LocalCluster.builder().parallelism(parallelism).settings(settings);
    builder.dataDir(dataDir).secretFile(secretFile).metricsPort(metricsPort);
    chooseBroker(builder);
    flinkSettings.forEach((key, value) -> builder.flinkSetting(key.strip(), value.strip()));
    if (stateBackend != null) {
      builder.stateBackend(stateBackend);
    }

    if (webPort == null) {
      builder.webPortIfFree(WEB_PORT);
    } else {
      builder.webPort(webPort);
    }

    Embedded.run(terminal, builder, this::serve);
  }

  private void chooseBroker(LocalCluster.Builder builder) {
    if (bootstrap == null) {
      builder.kafkaPort(kafkaPort == null ? KAFKA_PORT : kafkaPort);
      return;
    }
    if (kafkaPort != null) {
      throw FedstreamException.invalid("--bootstrap starts no broker, so leave out --kafka-port");
    }
    if (dataDir == null && secretFile == null) {
      terminal.note("with no --data-dir or --secret-file, no later run can use these topics");
    }
    builder
        .bootstrap(bootstrap)
        .whenBrokerIsAway(why -> terminal.note(why.getMessage() + "; trying again"));
  }

  private LocalCluster serve(LocalCluster cluster) {
    terminal.note("logging to " + Terminal.logFile() + "; press Ctrl-C to stop");
    terminal.print(
        "ready: bootstrap "
            + cluster.bootstrap()
            + " dashboard "
            + cluster.dashboard()
            + cluster.metrics().map(address -> " metrics " + address).orElse(""));
    try {
      cluster.watch(terminal::note);
    } catch (InterruptedException stopped) {
      if (cluster.failure().isDone()) {
        throw cluster.failure().join();
      }
    }
    terminal.note("stopping");
    if (dataDir != null) {
      saveState(cluster);
    }
    return cluster;
  }

  // Only spares the next start some work: the topics hold all that the job has seen.
  private void saveState(LocalCluster cluster) {
    try {
      cluster.checkpoint();
    } catch (FedstreamException e) {
      terminal.note("the next start will resume from an earlier checkpoint: " + e.getMessage());
    }
  }
}
