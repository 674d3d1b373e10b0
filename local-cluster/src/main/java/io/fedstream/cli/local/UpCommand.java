package io.fedstream.cli.local;

import static io.fedstream.cli.ClusterCommand.KAFKA_PORT;

import io.fedstream.FedstreamException;
import io.fedstream.cli.Embedded;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.access.GatewayCommand;
import io.fedstream.cli.render.Terminal;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.StateBackend;
import io.fedstream.flink.JobSettings;
import io.fedstream.gateway.Gateway;
import io.fedstream.gateway.GatewaySettings;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.proto.Code;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "up",
    sortOptions = false,
    abbreviateSynopsis = true,
    description =
        "Run Kafka, Flink, its dashboard, the job and a gateway on this machine, until Ctrl-C.")
public final class UpCommand extends Subcommand {

  private static final int WEB_PORT = 8081;

  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      description =
          "Keep topics and state here, safe from a power cut, and resume from them. Default: keep"
              + " nothing.")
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

  @Option(
      names = "--gateway-port",
      paramLabel = "PORT",
      description = "Default: 8080, or a free one if that is taken.")
  @Nullable Integer gatewayPort;

  @Option(
      names = "--gateway-host",
      paramLabel = "HOST",
      description =
          "Where the gateway listens, such as 0.0.0.0. All else stays on loopback. Default:"
              + " ${DEFAULT-VALUE}.")
  String gatewayHost = GatewayCommand.HOST;

  @Option(names = "--no-operator-link", description = "Make no link that signs in to the page.")
  boolean hasNoLink;

  @Mixin GatewaySettings gatewaySettings = new GatewaySettings();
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

    builder.check();
    try (Gateway gateway = bindGateway()) {
      Embedded.run(terminal, builder, cluster -> serve(cluster, gateway));
    }
  }

  private Gateway bindGateway() {
    if (gatewayPort == null
        && !Arrays.asList(kafkaPort, webPort, metricsPort).contains(GatewayCommand.PORT)) {
      try {
        return new Gateway(gatewaySettings, gatewayHost, GatewayCommand.PORT);
      } catch (FedstreamException e) {
        if (e.code() != Code.UNAVAILABLE) {
          throw e;
        }
      }
    }
    return new Gateway(gatewaySettings, gatewayHost, Objects.requireNonNullElse(gatewayPort, 0));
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

  private LocalCluster serve(LocalCluster cluster, Gateway gateway) {
    try (gateway) { // It closes first, so that it never sees its broker vanish.
      boolean hasGateway = start(gateway, cluster);
      cluster.syncTopicNames();
      gateway.linkDashboard(cluster.dashboard());
      // What does not go to a screen may be kept in a log.
      if (hasGateway
          && !hasNoLink
          && (terminal.errIsScreen() || gatewaySettings.isLocal(gatewayHost))) {
        terminal.note("open the page, as its operator: " + gateway.operatorLink());
      }
      terminal.note("logging to " + Terminal.logFile() + "; press Ctrl-C to stop");
      terminal.print(
          "ready: bootstrap "
              + cluster.bootstrap()
              + " dashboard "
              + cluster.dashboard()
              + (hasGateway ? " gateway " + gateway.url() : "")
              + cluster.metrics().map(address -> " metrics " + address).orElse(""));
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

  /** A job may have no right to create the gateway's topics on brokers that are not its own. */
  private boolean start(Gateway gateway, LocalCluster cluster) {
    try {
      gateway.serve(
          KafkaAccess.of(cluster.bootstrap(), settings.prefix(), settings.kafkaConfig()),
          cluster.scratch(),
          why -> terminal.note(why.getMessage() + "; trying again"));
      return true;
    } catch (FedstreamException e) {
      boolean isWanted =
          Stream.of("--gateway-port", "--gateway-host", "--tls-cert")
              .anyMatch(spec.commandLine().getParseResult()::hasMatchedOption);
      if (bootstrap == null || isWanted || Thread.currentThread().isInterrupted()) {
        throw e;
      }
      gateway.close();
      terminal.note("running without a gateway: " + e.getMessage());
      return false;
    }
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
