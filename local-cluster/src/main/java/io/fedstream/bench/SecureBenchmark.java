package io.fedstream.bench;

import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Turn;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.demo.LocalConsortium;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Times secure rounds beside plain, unsigned ones, with all of the sites' and the holders' work.
 * The clock starts when the sites have their turns and the model, and stops when the result is
 * read.
 */
public record SecureBenchmark(LocalCluster cluster, RoundBenchmark rounds, int runs) {
  public static final int SITES = 10;

  private static final int SENDING_AT_ONCE = 4;

  public List<Figure> round(Workload workload) {
    Connection kafka = cluster.connection().withTimeout(Duration.ofMinutes(5));
    List<String> ids = IntStream.range(0, workload.clients()).mapToObj(i -> "client-" + i).toList();
    String task = UUID.randomUUID().toString();
    ExecutorService sending = Executors.newFixedThreadPool(SENDING_AT_ONCE);
    try (LocalConsortium consortium = new LocalConsortium(kafka, task, ids, List.of());
        Coordinator plainLead = new Coordinator(kafka);
        Coordinator secureLead = new Coordinator(consortium.connection());
        Client plain = new Client(kafka, "any", note -> {});
        Client secure = new Client(consortium.connection(), "any", note -> {})) {
      Function<String, Client> masking = id -> consortium.site(secure, id);
      List<List<Cost>> costs =
          new Turns(runs)
              .of(
                  List.of(
                      () ->
                          time(
                              workload,
                              plainLead,
                              "plain-" + task,
                              ids.stream().map(plain::as).toList(),
                              sending),
                      () ->
                          time(
                              workload,
                              secureLead,
                              task,
                              ids.stream().map(masking).toList(),
                              sending)));
      return List.of(
          Figure.of("secure", workload, "plain", costs.get(0)),
          Figure.of("secure", workload, Figure.FEDSTREAM, costs.get(1)));
    } finally {
      sending.shutdownNow();
    }
  }

  private Cost time(
      Workload workload,
      Coordinator lead,
      String task,
      List<Client> sites,
      ExecutorService sending) {
    Round round = lead.start(task, TaskStates.lastStarted(lead.state(task)) + 1, workload.start());
    List<Turn> turns = sites.stream().map(site -> site.rounds(task).iterator().next()).toList();
    turns.forEach(Turn::model);
    rounds.settle();
    return RoundBenchmark.timeToResult(
        round,
        workload,
        () ->
            IntStream.range(0, turns.size())
                .mapToObj(
                    i ->
                        CompletableFuture.runAsync(
                            () -> turns.get(i).send(workload.file(i), Workload.weight(i), Map.of()),
                            sending))
                .toList()
                .forEach(CompletableFuture::join));
  }
}
