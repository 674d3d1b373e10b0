package io.fedstream.cli.local;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.BrokerOptions;
import io.fedstream.cli.Embedded;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.access.GatewayCommand;
import io.fedstream.cli.files.OutputFile;
import io.fedstream.client.Connection;
import io.fedstream.client.Result;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.demo.Federation;
import io.fedstream.demo.Narrator;
import io.fedstream.demo.Scenario;
import io.fedstream.gateway.Gateway;
import io.fedstream.gateway.GatewaySettings;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.proto.Code;
import io.fedstream.wire.Topic;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "demo",
    sortOptions = false,
    description = "Train a network on handwritten digits, as a study through Kafka and Flink.")
public final class DemoCommand extends Subcommand {
  private static final int MAX_ROUNDS = 10_000;
  private static final int MAX_CLIENTS = 200;
  private static final String EXTENSION = ".safetensors";

  private final String task = "demo-" + UUID.randomUUID().toString().substring(0, 8);

  @Option(
      names = {"-o", "--output"},
      paramLabel = "OUT",
      description = "Where the model goes. Default: ${DEFAULT-VALUE}.")
  Path output = Path.of("digits" + EXTENSION);

  @Option(
      names = "--rounds",
      paramLabel = "N",
      description = "From 1 to " + MAX_ROUNDS + ". Default: 10, or 30 with --poisoned.")
  @Nullable Integer rounds;

  @Option(
      names = "--clients",
      paramLabel = "N",
      description =
          "From " + Federation.MIN_DEVICES + " to " + MAX_CLIENTS + ". Default: ${DEFAULT-VALUE}.")
  int clients = 12;

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "Decides the split and the training. Default: ${DEFAULT-VALUE}.")
  long seed = 1;

  @Mixin ScenarioOptions scenarioOptions = new ScenarioOptions();

  @Option(names = "--stay", description = "Keep the page and Flink's dashboard up until Ctrl-C.")
  boolean stay;

  @Mixin BrokerOptions broker = new BrokerOptions(BrokerOptions.EMBEDDED);

  @Override
  public void run() {
    checkOptions();
    Scenario scenario = scenarioOptions.scenario(clients);
    OutputFile model = new OutputFile(output);
    if (broker.isEmbedded()) {
      Embedded.run(
          terminal, LocalCluster.builder(), cluster -> runEmbedded(cluster, scenario, model));
    } else {
      train(broker.connection(), scenario, model);
    }
  }

  private int rounds() {
    return Objects.requireNonNullElse(rounds, scenarioOptions.poisoned == null ? 10 : 30);
  }

  private void checkOptions() {
    checkRange("--rounds", rounds(), 1, MAX_ROUNDS);
    checkRange("--clients", clients, Federation.MIN_DEVICES, MAX_CLIENTS);
    if (!output.toString().toLowerCase(Locale.ROOT).endsWith(EXTENSION)) {
      throw FedstreamException.invalid(
          "the model's name must end in "
              + EXTENSION
              + ", unlike "
              + Text.quote(output.toString()));
    }
    if (stay && !broker.isEmbedded()) {
      throw FedstreamException.invalid(
          "--stay is for the embedded cluster, so leave out --bootstrap");
    }
    if (broker.isEmbedded() && !broker.prefix.equals(Topic.DEFAULT_PREFIX)) {
      throw FedstreamException.invalid(
          "--prefix is for a running cluster, so it needs --bootstrap");
    }
  }

  static void checkRange(String option, int value, int least, int most) {
    if (value < least || value > most) {
      throw FedstreamException.invalid(
          option + " must be between " + least + " and " + most + ", but is " + value);
    }
  }

  private Result runEmbedded(LocalCluster cluster, Scenario scenario, OutputFile model) {
    try (Gateway gateway = new Gateway(new GatewaySettings(), GatewayCommand.HOST, 0)) {
      gateway.serve(
          KafkaAccess.of(cluster.bootstrap(), Topic.DEFAULT_PREFIX, null),
          cluster.scratch(),
          why -> terminal.note(why.getMessage() + "; trying again"));
      gateway.linkDashboard(cluster.dashboard());
      String link = gateway.operatorLink() + "&task=" + task;
      terminal.print("Follow the training on its page: " + link);
      terminal.print("Flink's dashboard is at " + cluster.dashboard());
      terminal.print(
          stay ? "Both stay until Ctrl-C." : "Both end with the demo; --stay keeps them.");
      Result result = train(cluster.connection(), scenario, model);
      if (stay) {
        awaitInterrupt(link);
      }
      return result;
    }
  }

  private Result train(Connection connection, Scenario scenario, OutputFile model) {
    Narrator narrator = new Narrator(terminal::print, scenario);
    Result result =
        new Federation(clients, seed, scenario).train(connection, task, rounds(), narrator);
    model.write(result.bytes()::writeTo);
    narrator.conclude(model.path().toAbsolutePath());
    return result;
  }

  private void awaitInterrupt(String link) {
    terminal.note("until Ctrl-C, the page stays at " + link);
    try {
      new CountDownLatch(1).await();
    } catch (InterruptedException e) {
      throw new FedstreamException(Code.CANCELLED, "the demo was stopped", e);
    }
  }
}
