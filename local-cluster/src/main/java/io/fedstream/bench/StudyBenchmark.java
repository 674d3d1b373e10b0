package io.fedstream.bench;

import com.google.common.util.concurrent.AtomicLongMap;
import com.google.common.util.concurrent.Futures;
import io.fedstream.FedstreamException;
import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Model;
import io.fedstream.client.Result;
import io.fedstream.client.Turn;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.format.Format;
import io.fedstream.gateway.Gateway;
import io.fedstream.gateway.GatewaySettings;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Role;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.proto.Code;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Start;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Times a study of tiny rounds, from its Start until its sites have heard that it is over. Each
 * site has a thread and connections of its own, and in each round fetches the model, scores it and
 * sends an update. Nothing is trained.
 */
public final class StudyBenchmark {
  public static final int ROUNDS = 200;
  public static final int SITES = 4;

  public static final int WARM_UP_SECONDS = 60;

  /** What a site spends its round on, in order. */
  private enum Step {
    WAIT,
    FETCH,
    SCORE,
    SEND
  }

  private final LocalCluster cluster;
  private final Connection kafka;
  private final Workload workload;
  private final int rounds;
  private final AtomicLongMap<Step> nanos = AtomicLongMap.create();

  public StudyBenchmark(LocalCluster cluster, Format format, int sites, int rounds) {
    this.cluster = cluster;
    this.kafka = cluster.connection().withTimeout(Duration.ofMinutes(5));
    this.workload = Workload.small(format).withClients(sites);
    this.rounds = rounds;
  }

  /** {@code notes} hears where the sites' time went in each study. */
  public List<Figure> run(int warmUpSeconds, int runs, Consumer<String> notes) {
    try (Gateway gateway = new Gateway(new GatewaySettings(), "127.0.0.1", 0);
        Invitations invitations = new Invitations(kafka);
        Coordinator lead = new Coordinator(kafka)) {
      gateway.serve(
          KafkaAccess.of(kafka.bootstrap(), kafka.prefix(), null), cluster.scratch(), why -> {});
      Connection remote = Connection.to(gateway.url().toString()).withTimeout(kafka.timeout());
      BiFunction<String, String, Connection> invited =
          (task, site) ->
              remote.withToken(invitations.invite(task, site, Role.SITE, Duration.ofDays(1)));
      Supplier<Cost> direct = () -> noted("Kafka", time(lead, (task, site) -> kafka), notes);
      Supplier<Cost> invitedSites = () -> noted("gateway", time(lead, invited), notes);
      Cost first = direct.get();
      Jit.warmUp(
          warmUpSeconds,
          () -> Stream.of(direct, invitedSites).map(Supplier::get).forEach(cost -> {}));
      List<List<Cost>> costs = new Turns(runs).of(List.of(direct, invitedSites));
      return List.of(
          Figure.of("study", workload, "the first on a new cluster", List.of(first))
              .withRounds(rounds),
          Figure.of("study", workload, "straight to Kafka", costs.get(0)).withRounds(rounds),
          Figure.of("study", workload, "through the gateway", costs.get(1)).withRounds(rounds));
    }
  }

  private Cost noted(String way, Cost cost, Consumer<String> notes) {
    double perMs = 1e6 * rounds * workload.clients();
    notes.accept(
        String.format(
            Locale.ROOT,
            "%s: %.1f rounds a second; a site waits %.1f ms, fetches %.1f, scores %.1f and sends"
                + " %.1f",
            way,
            rounds / cost.seconds(),
            nanos.get(Step.WAIT) / perMs,
            nanos.get(Step.FETCH) / perMs,
            nanos.get(Step.SCORE) / perMs,
            nanos.get(Step.SEND) / perMs));
    nanos.clear();
    return cost;
  }

  private Cost time(Coordinator lead, BiFunction<String, String, Connection> connections) {
    String task = "study-" + UUID.randomUUID();
    Start start = workload.study(lead, task, rounds);
    List<Client> sites =
        start.getRosterList().stream()
            .map(Participant::getClient)
            .map(id -> new Client(connections.apply(task, id), id, note -> {}))
            .toList();
    ExecutorService threads = Executors.newFixedThreadPool(sites.size());
    try {
      Cost cost =
          Cost.of(
              () -> {
                lead.start(task, 1, start);
                playAll(task, sites, new ExecutorCompletionService<>(threads));
              });
      check(lead, task);
      return cost;
    } finally {
      threads.shutdownNow();
      sites.forEach(Client::close);
    }
  }

  /** The first site to fail ends the wait, since the others would wait for it for ever. */
  private void playAll(String task, List<Client> sites, CompletionService<Integer> loops) {
    for (int i = 0; i < sites.size(); i++) {
      int site = i;
      var unused = loops.submit(() -> play(sites.get(site).rounds(task), site), site);
    }
    try {
      for (int left = sites.size(); left > 0; left--) {
        Futures.getUnchecked(loops.take());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FedstreamException(Code.CANCELLED, "the benchmark was interrupted", e);
    }
  }

  private void play(Iterable<Turn> turns, int site) {
    long since = System.nanoTime();
    for (Turn turn : turns) {
      since = count(Step.WAIT, since);
      Model model = turn.model().orElseThrow();
      since = count(Step.FETCH, since);
      turn.score(Map.of(Workload.METRIC, (double) model.tensors().size() / turn.number()), 1);
      since = count(Step.SCORE, since);
      if (turn.trains()) {
        turn.send(workload.file(site), Workload.weight(site), Map.of("loss", 1.0 / turn.number()));
      }
      since = count(Step.SEND, since);
    }
  }

  private long count(Step step, long since) {
    long now = System.nanoTime();
    nanos.addAndGet(step, now - since);
    return now;
  }

  private void check(Coordinator lead, String task) {
    long whole =
        lead.history(task).stream()
            .filter(
                round ->
                    round.members() == workload.clients() && round.scorers() == workload.clients())
            .count();
    if (whole != rounds) {
      throw new IllegalStateException(whole + " of " + rounds + " rounds had every site");
    }
    try (Result result = lead.newestResult(task).orElseThrow()) {
      workload.check(result.tensors(), workload.clients());
    }
  }
}
