package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Update;
import io.fedstream.client.gateway.GatewayHttp;
import io.fedstream.client.rounds.Studies;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "score",
    sortOptions = false,
    description = "Send one client's score of the model that a round started from.")
public final class ScoreCommand extends RemoteCommand {
  @Parameters(paramLabel = "NAME=VALUE", description = "Its metrics, as in accuracy=0.93.")
  List<String> pairs = new ArrayList<>();

  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--round", paramLabel = "N", description = "Default: the open round.")
  @Nullable Long number;

  @Option(
      names = "--base",
      paramLabel = "SHA256",
      description = "What the client scored, as model get prints it.")
  @Nullable String base;

  @Option(
      names = "--client",
      paramLabel = "ID",
      description = "Required, except through a gateway, where the token names it.")
  @Nullable String client;

  @Option(names = "--weight", paramLabel = "W", description = "Its weight in the mean. Default: 1.")
  @Nullable String weight;

  @Mixin DeliveryOptions delivery = new DeliveryOptions();

  @Mixin ResumeOptions resume = new ResumeOptions();

  @Override
  public void run() {
    Map<String, Double> metrics = metrics();
    Double share = weight == null ? null : Weights.parse(weight);
    String id = clientId();
    try (Coordinator coordinator = new Coordinator(connection())) {
      Optional<Round> open = coordinator.openRound(task);
      TaskState state = coordinator.state(task);
      long round = number == null ? open.orElseThrow(() -> noOpenRound(state)).number() : number;
      // Only the open round's Start says whether metrics may leave a task with noise.
      if (!state.hasOpen() && state.hasPrivacy()) {
        throw noOpenRound(state);
      }
      boolean isWithheld = Studies.withholdsMetrics(state.getOpen().getStart());
      if (isWithheld) {
        terminal.note(
            "the task has noise and publishes no metrics, so the score goes without them");
      }
      Update plain = Update.ofScore(task, round, id, isWithheld ? Map.of() : metrics);
      Update weighted = share == null || isWithheld ? plain : plain.withWeight(share);
      delivery.deliver(
          terminal,
          resume.applyTo(connection(), delivery.policy != null),
          base == null ? weighted : weighted.withBase(base),
          "score",
          () -> DeliveryOptions.reasonForNoReceipt(state, OptionalLong.of(round)));
    }
  }

  private String clientId() {
    if (client != null) {
      return client;
    }
    if (connection().gateway().isEmpty()) {
      return delivery
          .clientByPolicy()
          .orElseThrow(() -> FedstreamException.invalid("name the client with --client"));
    }
    try (GatewayHttp http = new GatewayHttp(connection())) {
      return http.invitation().client();
    }
  }

  private Map<String, Double> metrics() {
    Map<String, Double> metrics = new HashMap<>();
    for (String pair : pairs) {
      int sign = pair.lastIndexOf('=');
      String name = pair.substring(0, Math.max(0, sign)).strip();
      if (name.isEmpty()) {
        throw FedstreamException.invalid(
            "a metric must look like accuracy=0.93, unlike " + Text.quote(pair));
      }
      double value =
          Weights.parse("for " + Text.quote(name) + ", the value", pair.substring(sign + 1));
      if (metrics.put(name, value) != null) {
        throw FedstreamException.invalid("the metric " + Text.quote(name) + " is given twice");
      }
    }
    return metrics;
  }

  private FedstreamException noOpenRound(TaskState state) {
    return new FedstreamException(
        Code.NOT_FOUND,
        "task "
            + Text.quote(task)
            + TaskStates.finish(state)
                .map(finish -> " has " + Studies.describe(finish))
                .orElse(" has no open round"));
  }
}
