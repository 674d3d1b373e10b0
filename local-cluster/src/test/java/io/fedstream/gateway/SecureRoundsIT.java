package io.fedstream.gateway;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.fedstream.cli.Run;
import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Holder;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.SigningKey;
import io.fedstream.client.Starts;
import io.fedstream.client.Turn;
import io.fedstream.client.Update;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.gateway.access.Role;
import io.fedstream.proto.Start;
import io.fedstream.secure.SecureMessages;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** Secure rounds through the Java client and the command line, over Kafka and a gateway. */
@ExtendWith(SharedCluster.class)
@Timeout(300)
class SecureRoundsIT {
  /** Masked, they take two chunks. */
  private static final int ELEMENTS = 150_000;

  private static Connection kafka;
  private static Coordinator lead;
  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();
  private final List<Thread> holders = new ArrayList<>();

  @TempDir Path folder;
  private Path policy;

  @BeforeAll
  static void serve(Connection connection, Coordinator coordinator) {
    kafka = connection;
    lead = coordinator;
    gateway = new TestGateway(connection);
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @BeforeEach
  void agree() throws IOException {
    Map<String, String> keys = new HashMap<>();
    Stream.of("a", "b", "c", "near").forEach(id -> keys.put(id, SigningKey.create(keyOf(id))));
    policy =
        Files.writeString(
            folder.resolve("policy.json"),
            """
            {"task": "%s", "minMembers": 3, "metrics": ["loss"],
             "holders": [{"client": "near", "publicKey": "%s"}, {"client": "c", "publicKey": "%5$s"}],
             "roster": [{"client": "a", "publicKey": "%s", "maxWeight": 10}, {"client": "b", "publicKey": "%s", "maxWeight": 10},
                        {"client": "c", "publicKey": "%s", "maxWeight": 10}]}
            """
                .formatted(task, keys.get("near"), keys.get("a"), keys.get("b"), keys.get("c")));
  }

  @AfterEach
  void part() throws InterruptedException {
    for (Thread holder : holders) {
      holder.interrupt();
      holder.join();
    }
    lead.openRound(task).ifPresent(round -> round.abort(""));
  }

  @Test
  void sendATurnAndASenderEachMaskAndHoldersAnswerByEitherWay() throws IOException {
    Path file = Files.write(folder.resolve("model"), TestGateway.model(ELEMENTS, 1));
    onKafka("round", "start", "--policy", policy, "--base", file, "--goal", 3).assertSucceeded();
    hold("near", kafka);
    await()
        .atMost(Duration.ofMinutes(1))
        .until(() -> lead.state(task).getOpen().getSecure().getOffersCount() == 1);
    assertThat(onKafka("round", "status").out())
        .contains("missing the offer of holder 'c'")
        .doesNotContain("'near'");
    try (Sender sender = new Sender(masking(kafka.withTimeout(Duration.ofSeconds(5))))) {
      assertThatThrownBy(() -> sender.send(update("b", 0)))
          .hasMessageContaining("no offer from holder 'c'");
    }
    hold("c", remote("c", Role.HOLDER));

    Files.write(file, TestGateway.model(ELEMENTS, 2));
    Object[] asA = {"--round", 1, "--policy", policy, "--key", keyOf("a"), "--state-dir", folder};
    onKafka("score", "loss=1", asA).assertSucceeded();
    onKafka("send", file, asA).assertSucceeded();
    try (Sender sender = new Sender(masking(remote("b", Role.SITE)))) {
      sender.deliver(Update.ofScore(task, 1, "b", Map.of("loss", 2.0)).signedBy(key("b")));
      assertThat(sender.deliver(update("b", 3)).getAccepted()).isTrue();
    }
    try (Client site = new Client(masking(remote("c", Role.SITE)), "c").signedBy(key("c"))) {
      Turn turn = site.rounds(task).iterator().next();
      turn.score(Map.of("loss", 4.5), 2);
      turn.send(Bytes.wrap(TestGateway.model(ELEMENTS, 5.5f)), 2, Map.of());
    }

    Round round = lead.round(task, 1);
    assertThat(round.awaitResult().tensors())
        .isEqualTo(Formats.SAFETENSORS.read(Bytes.wrap(TestGateway.model(ELEMENTS, 4))));
    assertThat(
            round.awaitManifest().getScores().getMeans().getFieldsOrThrow("loss").getNumberValue())
        .isEqualTo(3);
    onKafka("verify", "--round", 1).assertSucceeded();
    assertThat(
            onKafka("verify", "--round", 1, "--without", "a", "-o", folder.resolve("rest")).err())
        .contains("no client can be taken out");
    onKafka("archive", "--round", 1, "--to", folder.resolve("archive")).assertSucceeded();
    Run.fedstream("verify", "--archive", folder.resolve("archive")).assertSucceeded();
  }

  @Test
  void aSiteWithAPolicySendsNothingInTheClearWhateverTheJobAsks() {
    String other = SharedCluster.newTask();
    Start plain = Starts.like(Map.of("w", Tensor.ofFloats(Shape.of(1), 0))).build();
    List<Round> rounds = List.of(lead.start(task, 1, plain), lead.start(other, 1, plain));
    Bytes model = Bytes.wrap(TestGateway.model(1, 1));

    try (Sender sender = new Sender(masking(kafka));
        Client site = new Client(masking(kafka), "a").signedBy(key("a"))) {
      assertThatThrownBy(() -> sender.send(update("a", 1)))
          .hasMessageContaining("without a policy");
      assertThatThrownBy(
              () ->
                  sender.send(Update.ofScore(task, 1, "a", Map.of("loss", 1.0)).signedBy(key("a"))))
          .hasMessageContaining("without a policy");
      assertThatThrownBy(() -> sender.send(Update.of(other, 1, "a", model).signedBy(key("a"))))
          .hasMessageContaining("nothing is sent to");
      assertThatThrownBy(
              () -> sender.send(Update.ofCurrent(task, 0, "a", model).signedBy(key("a"))))
          .hasMessageContaining("never asynchronous");
      assertThatThrownBy(() -> sender.send(Update.of(task, 1, "a", model)))
          .hasMessageContaining("needs its key");
      assertThatThrownBy(() -> site.rounds(task).iterator().next())
          .hasMessageContaining("without a policy");
      assertThatThrownBy(() -> site.rounds(other).iterator().next())
          .hasMessageContaining("nothing is sent to");
    }

    for (Round round : rounds) {
      assertThat(round.status().getNumClientsCompleted() + round.status().getRejectionsCount())
          .isZero();
    }
    rounds.get(1).abort("");
  }

  @Test
  void aSiteThatLacksThePolicyOrTrainedFromAnotherModelSendsNothing() {
    Round round = startAndHold();

    try (Sender forgetful = new Sender(kafka);
        Sender misled = new Sender(masking(kafka))) {
      assertThatThrownBy(() -> forgetful.send(update("a", 1)))
          .hasMessageContaining("without its policy file");
      assertThatThrownBy(() -> forgetful.send(Update.ofScore(task, 1, "a", Map.of())))
          .hasMessageContaining("without its policy file");
      assertThatThrownBy(() -> misled.send(update("a", 1).withBase("0".repeat(64))))
          .hasMessageContaining("the round's base is none");
    }
    assertThat(round.status().getRejectionsList()).isEmpty();
  }

  @Test
  void aGatewayKeepsSitesAndHoldersToTheirParts() {
    startAndHold();
    await()
        .atMost(Duration.ofMinutes(1))
        .until(() -> lead.state(task).getOpen().getSecure().getOffersCount() == 2);
    String offer =
        "?secure=" + SecureMessages.header(lead.state(task).getOpen().getSecure().getOffers(0));
    String round = "tasks/" + task + "/rounds/1/";
    Api site = gateway.site(task, "c");
    Api holder = gateway.as(task, "c", Role.HOLDER);

    site.put(round + "update" + offer, new byte[0]).is(403);
    site.get(round + "request").is(403);
    holder.put(round + "update", TestGateway.model(1, 1)).is(403);
    holder.create(8, "task", task, "round", 1).is(403);
    holder.get(round + "request").is(404);
    assertThat(site.get("tasks/" + task + "/state").is(200).text())
        .contains("offers")
        .doesNotContain("publicKey", "\"b\"", "previousRound");
    try (Holder miscast =
        new Holder(
            remote("c", Role.SITE).withPolicy(policy),
            key("c"),
            folder.resolve("other"),
            note -> {})) {
      assertThatThrownBy(() -> miscast.serve(() -> {})).hasMessageContaining("--role holder");
    }
  }

  private Round startAndHold() {
    hold("near", kafka);
    hold("c", kafka);
    Start.Builder start =
        Starts.like(Formats.SAFETENSORS.read(Bytes.wrap(TestGateway.model(ELEMENTS, 0))));
    try (Coordinator secure = new Coordinator(kafka.withPolicy(policy))) {
      secure.start(task, 1, start.build());
    }
    return lead.round(task, 1);
  }

  private void hold(String id, Connection connection) {
    Holder holder =
        new Holder(
            connection.withPolicy(policy), key(id), folder.resolve("holder-" + id), note -> {});
    Thread thread =
        new Thread(
            () -> {
              try (holder) {
                holder.serve(() -> {});
              }
            });
    holders.add(thread);
    thread.start();
  }

  private Run onKafka(Object... words) {
    return Run.fedstream(
        Stream.concat(
                Stream.of(words)
                    .flatMap(
                        word -> word instanceof Object[] more ? Stream.of(more) : Stream.of(word)),
                Stream.of("--bootstrap", kafka.bootstrap(), "--task", task))
            .toArray());
  }

  private Connection remote(String client, Role role) {
    return Connection.to(gateway.url().toString()).withToken(gateway.token(task, client, role));
  }

  private Connection masking(Connection connection) {
    return connection.withPolicy(policy).withJournal(folder);
  }

  private Update update(String client, float value) {
    return Update.of(task, 1, client, Bytes.wrap(TestGateway.model(ELEMENTS, value)))
        .signedBy(key(client));
  }

  private SigningKey key(String id) {
    return SigningKey.read(keyOf(id));
  }

  private Path keyOf(String id) {
    return folder.resolve(id + ".pem");
  }
}
