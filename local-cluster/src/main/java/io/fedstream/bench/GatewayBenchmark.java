package io.fedstream.bench;

import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.gateway.Gateway;
import io.fedstream.gateway.GatewaySettings;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Role;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.proto.Start;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import okhttp3.tls.HandshakeCertificates;
import okhttp3.tls.HeldCertificate;
import org.apache.commons.io.function.Uncheck;

/** Times the gateway over TLS. Each site has a token and a connection of its own. */
public final class GatewayBenchmark implements AutoCloseable {
  private static final String TASK = "gateway";
  private static final int SENDING_AT_ONCE = 4;
  private static final int WAITING_SITES = 2_000;
  private static final Duration PATIENCE = Duration.ofMinutes(5);

  private final HeldCertificate certificate =
      new HeldCertificate.Builder().addSubjectAlternativeName("127.0.0.1").build();
  private final ExecutorService sending = Executors.newFixedThreadPool(SENDING_AT_ONCE);
  private final RoundBenchmark rounds;
  private final Turns turns;
  private final Connection kafka;
  private final Connection remote;
  private final Gateway gateway;
  private final Invitations invitations;
  private long lastRound;

  public GatewayBenchmark(LocalCluster cluster, RoundBenchmark rounds, int runs) {
    this.rounds = rounds;
    this.turns = new Turns(runs);
    this.kafka = cluster.connection().withTimeout(PATIENCE);
    Path pem = cluster.scratch().resolve("gateway.pem");
    Uncheck.run(
        () ->
            Files.writeString(
                pem, certificate.certificatePem() + certificate.privateKeyPkcs8Pem()));
    this.gateway = new Gateway(GatewaySettings.withTls(pem, pem), "127.0.0.1", 0);
    gateway.serve(
        KafkaAccess.of(kafka.bootstrap(), kafka.prefix(), null), cluster.scratch(), why -> {});
    this.remote =
        Connection.to(gateway.url().toString()).withCertificateAuthority(pem).withTimeout(PATIENCE);
    this.invitations = new Invitations(kafka);
  }

  /** The same Java clients by both ways, from their digests until the result is read. */
  public List<Figure> round(Workload workload) {
    List<Sender> sites =
        IntStream.range(0, workload.clients())
            .mapToObj(i -> new Sender(login("client-" + i, Role.SITE)))
            .toList();
    try (Sender direct = new Sender(kafka);
        Coordinator near = new Coordinator(kafka);
        Coordinator far = new Coordinator(login("lead", Role.COORDINATOR))) {
      List<List<Cost>> costs =
          turns.of(
              List.of(
                  () -> time(workload, far, sites::get),
                  () -> time(workload, near, client -> direct)));
      return List.of(
          Figure.of("gateway", workload, "through the gateway", costs.get(0)),
          Figure.of("gateway", workload, "straight to Kafka", costs.get(1)));
    } finally {
      sites.forEach(Sender::close);
    }
  }

  /** From sending a Start until the last of the waiting sites has heard of it. */
  public Figure waiting(Workload model) {
    List<String> tokens =
        IntStream.range(0, WAITING_SITES).mapToObj(i -> invite("waiting-" + i, Role.SITE)).toList();
    HttpClient http =
        HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .sslContext(
                new HandshakeCertificates.Builder()
                    .addTrustedCertificate(certificate.certificate())
                    .build()
                    .sslContext())
            .build();
    try (Coordinator lead = new Coordinator(kafka)) {
      return Figure.of(
          "waiting",
          model.withClients(WAITING_SITES),
          Figure.FEDSTREAM,
          turns.of(List.of(() -> timeWaking(http, tokens, lead, model.start()))).get(0));
    }
  }

  @Override
  public void close() {
    sending.shutdownNow();
    invitations.close();
    gateway.close();
  }

  private Cost time(Workload workload, Coordinator lead, IntFunction<Sender> senderOf) {
    Round round = lead.start(TASK, ++lastRound, workload.start());
    rounds.settle();
    return RoundBenchmark.timeToResult(
        round,
        workload,
        () -> {
          IntStream.range(0, workload.clients())
              .mapToObj(
                  client ->
                      CompletableFuture.runAsync(
                          () ->
                              senderOf
                                  .apply(client)
                                  .send(workload.update(TASK, round.number(), client)),
                          sending))
              .toList()
              .forEach(CompletableFuture::join);
          IntStream.range(0, workload.clients()).mapToObj(senderOf).forEach(Sender::flush);
        });
  }

  private Cost timeWaking(HttpClient http, List<String> tokens, Coordinator lead, Start start) {
    URI next = URI.create(gateway.url() + "/v1/tasks/" + TASK + "?wait=300&after=" + lastRound++);
    List<CompletableFuture<HttpResponse<String>>> answers =
        tokens.stream()
            .map(
                token ->
                    HttpRequest.newBuilder(next).header("Authorization", "Bearer " + token).build())
            .map(request -> http.sendAsync(request, HttpResponse.BodyHandlers.ofString()))
            .toList();
    while (gateway.waiting() < tokens.size()
        && answers.stream().noneMatch(CompletableFuture::isDone)) {
      LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
    }
    Cost cost =
        Cost.of(
            () -> {
              lead.start(TASK, lastRound, start);
              answers.forEach(CompletableFuture::join);
            });
    if (!answers.stream()
        .allMatch(answer -> answer.join().body().contains("\"openRound\":" + lastRound + ","))) {
      throw new IllegalStateException("a waiting site did not hear of the round");
    }
    lead.round(TASK, lastRound).abort("measured");
    return cost;
  }

  private Connection login(String client, Role role) {
    return remote.withToken(invite(client, role));
  }

  private String invite(String client, Role role) {
    return invitations.invite(TASK, client, role, Duration.ofDays(1));
  }
}
