package io.fedstream.gateway;

import static io.fedstream.gateway.TestGateway.model;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.protobuf.Struct;
import com.google.protobuf.util.Values;
import io.fedstream.FedstreamException;
import io.fedstream.cli.Run;
import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import io.fedstream.client.SigningKey;
import io.fedstream.client.Starts;
import io.fedstream.client.Turn;
import io.fedstream.client.Update;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.flink.Auditor;
import io.fedstream.format.Formats;
import io.fedstream.gateway.access.Role;
import io.fedstream.proto.Async;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Finish;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Privacy;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.common.TopicPartition;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Studies through the Java client and the command line, over Kafka and a gateway. */
@ExtendWith(SharedCluster.class)
@Timeout(300)
class StudiesIT {
  enum Way {
    KAFKA,
    GATEWAY
  }

  private static final Executor OWN_THREAD = work -> new Thread(work).start();

  private static Connection kafka;
  private static Coordinator judge;
  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();
  private final List<String> notes = new CopyOnWriteArrayList<>();
  private final List<AutoCloseable> opened = new ArrayList<>();

  @TempDir Path folder;

  @BeforeAll
  static void serve(Connection connection, Coordinator coordinator) {
    kafka = connection;
    judge = coordinator;
    gateway = new TestGateway(connection);
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @AfterEach
  void closeClients() throws Exception {
    for (AutoCloseable client : opened) {
      client.close();
    }
  }

  @ParameterizedTest
  @EnumSource
  void oneStartRunsAStudyWhoseBestModelTheSitesChoose(Way way) {
    Coordinator lead = coordinator(way);
    Struct config = Struct.newBuilder().putFields("step", Values.of(1)).build();
    lead.start(task, 1, study(4, 2).setConfig(config).build());
    assertFails(() -> lead.bestModel(task), Code.NOT_FOUND, "none has a score for 'accuracy' yet");

    // Each round adds 1, and the weighted scores peak at 2. Unweighted they would peak at 4.
    var sites =
        Stream.of(
                loop(site(way, "a"), turn -> scoreAndStep(turn, 2, 9)),
                loop(site(way, "b"), turn -> scoreAndStep(turn, 6, 1)))
            .toList();

    assertThat(lead.awaitFinish(task).getReason()).isEqualTo(Finish.Reason.LAST_ROUND);
    sites.forEach(site -> assertThat(site.join()).containsExactly(1L, 2L, 3L, 4L, 5L));
    assertThat(notes).hasSize(2).allMatch(note -> note.contains("after round 5 (LAST_ROUND)"));
    assertThat(lead.bestModel(task).round()).isEqualTo(2);
    assertThat(valueOf(lead.bestModel(task).tensors())).isEqualTo(2);
    assertThat(lead.newestResult(task).orElseThrow().round()).isEqualTo(4);
    assertFails(() -> lead.round(task, 5).awaitResult(), Code.NOT_FOUND, "took only scores");
    assertThat(lead.round(task, 5).verdict("a")).isEmpty();
    assertEachRoundVerifies(5);

    notes.clear();
    assertThat(site(way, "a").rounds(task)).isEmpty();
    assertThat(notes).singleElement().asString().contains("has finished", "its last round");
  }

  @ParameterizedTest
  @EnumSource
  void aSiteThatRestartsOrFallsBehindJoinsTheOpenRound(Way way) {
    judge.start(task, 1, study(4, 2).build());
    Iterator<Turn> a = site(way, "a").rounds(task).iterator();
    Iterator<Turn> b = site(way, "b").rounds(task).iterator();
    Iterator<Turn> slow = site(way, "slow").rounds(task).iterator();
    Turn first = slow.next();
    step(a.next());

    // Its update counts, so its next process passes over the round.
    Iterator<Turn> restarted = site(way, "a").rounds(task).iterator();
    CompletableFuture<Turn> rejoined = CompletableFuture.supplyAsync(restarted::next, OWN_THREAD);
    awaitNote("already counts in round 1");
    step(b.next());
    assertThat(rejoined.join().number()).isEqualTo(2);

    // A score alone is not what a round that trains waits for.
    rejoined.join().score(Map.of("accuracy", 1.0), 1);
    assertThat(judge.round(task, 2).verdict("a")).isEmpty();
    Iterator<Turn> again = site(way, "a").rounds(task).iterator();
    Turn second = again.next();
    second.score(Map.of("accuracy", 2.0), 1);
    step(second);
    assertThat(notes).anyMatch(note -> note.contains("the score of") && note.contains("DUPLICATE"));
    step(b.next());
    step(again.next());
    step(b.next());
    Turn fourth = b.next();

    assertThat(valueOf(first.model().orElseThrow().tensors())).isZero();
    step(first);
    assertThat(notes).anyMatch(note -> note.contains("in round 1") && note.contains("LATE"));
    Turn caughtUp = slow.next();
    assertThat(caughtUp.number()).isEqualTo(4);
    step(caughtUp);
    step(fourth);

    // Neither says a word in the round of scores, and their loops still end it.
    assertThat(List.of(slow.next(), b.next())).noneMatch(Turn::trains);
    var waiting = CompletableFuture.supplyAsync(slow::hasNext, OWN_THREAD);
    assertThat(b.hasNext()).isFalse();
    assertThat(waiting.join()).isFalse();
    assertEachRoundVerifies(5);
  }

  @ParameterizedTest
  @EnumSource
  void onlyDrawnSitesTrainAndAllSignTheirScores(Way way) {
    Start.Builder start = study(1, 0).setSample(1);
    List<Iterator<Turn>> loops = new ArrayList<>();
    for (String id : List.of("a", "b")) {
      Path key = folder.resolve(id);
      start.addRoster(Participant.newBuilder().setClient(id).setPublicKey(SigningKey.create(key)));
      loops.add(site(way, id).signedBy(SigningKey.read(key)).rounds(task).iterator());
    }
    judge.start(task, 1, start.build());
    try (Sender unsigned = new Sender(connection(way, "a", Role.SITE))) {
      assertThat(unsigned.deliver(Update.ofScore(task, 1, "a", Map.of("accuracy", 9.0))))
          .matches(receipt -> receipt.getScore() && receipt.getCause() == Cause.BAD_SIGNATURE);
    }

    List<Turn> turns = loops.stream().map(Iterator::next).toList();
    assertThat(turns).extracting(Turn::trains).containsExactlyInAnyOrder(true, false);
    turns.forEach(turn -> turn.score(Map.of("other", 1.0), 1));
    assertThatThrownBy(() -> step(turns.get(turns.get(0).trains() ? 1 : 0)))
        .hasMessageContaining("NOT_SAMPLED");
    step(turns.get(turns.get(0).trains() ? 0 : 1));

    assertThat(notes).hasSize(2).allMatch(note -> note.contains("accuracy"));
    Manifest manifest = judge.round(task, 1).awaitManifest();
    assertThat(manifest.getMembersCount()).isOne();
    assertThat(manifest.getScorersList()).extracting(Member::getClient).containsOnly("a", "b");
    judge.stop(task);
    assertEachRoundVerifies(2);
  }

  @ParameterizedTest
  @EnumSource
  void aStudyIsStoppedAndGoesOnFromWhereItWas(Way way) {
    Coordinator lead = coordinator(way);
    lead.start(task, 1, study(3, 2).build());
    assertFails(() -> lead.continueStudy(task), Code.FAILED_PRECONDITION, "still running");
    assertThat(lead.stop(task).getReason()).isEqualTo(Finish.Reason.STOPPED);

    // It has no result yet, and so keeps its uploaded base.
    assertThat(lead.continueStudy(task).number()).isEqualTo(2);
    Client site = site(way, "a");
    step(site.rounds(task).iterator().next());
    assertThat(lead.stop(task).getRound()).isEqualTo(2);
    assertThat(lead.stop(task).getRound()).isEqualTo(2);
    assertFails(
        () -> lead.continueStudy(task, 2), Code.INVALID_ARGUMENT, "last round of 3 or later");

    lead.continueStudy(task, 9);
    Turn third = site.rounds(task).iterator().next();
    assertThat(third.number()).isEqualTo(3);
    assertThat(valueOf(third.model().orElseThrow().tensors())).isEqualTo(1);
    step(third);
    lead.round(task, 3).requestCompletion();
    lead.round(task, 3).awaitManifest();
    assertThat(lead.openRound(task).orElseThrow().number()).isEqualTo(4);
    lead.stop(task);
    assertEachRoundVerifies(4);
  }

  @Test
  void aTaskThatIsMistypedOrAsynchronousSaysSo() {
    judge.start(
        task + "-mnist", 1, plain().setGoal(1).setAsync(Async.getDefaultInstance()).build());
    Client site = site(Way.KAFKA, "a");

    assertFails(
        () -> site.rounds(task + "-mnits", Duration.ZERO).iterator().hasNext(),
        Code.NOT_FOUND,
        "did you mean '" + task + "-mnist'?");
    assertThat(notes).singleElement().asString().contains("has not started", "did you mean");
    assertFails(
        () -> site.rounds(task + "-mnist").iterator().hasNext(),
        Code.FAILED_PRECONDITION,
        "is asynchronous");
    assertFails(
        () -> site(Way.GATEWAY, "a").rounds(task + "-mnits").iterator().hasNext(),
        Code.PERMISSION_DENIED,
        task);
    assertFails(() -> judge.bestModel(task + "-mnist"), Code.FAILED_PRECONDITION, "with a metric");
    assertFails(() -> judge.awaitFinish(task), Code.NOT_FOUND, "has not been started");
    assertThat(judge.stop(task + "-mnist").getReason()).isEqualTo(Finish.Reason.STOPPED);
  }

  @ParameterizedTest
  @EnumSource
  void aRejectionEndsTheLoopEvenIfTheRoundSendsNoOtherReceipts(Way way) {
    Iterator<Turn> loop = site(way, "a").rounds(task).iterator();
    var first = CompletableFuture.supplyAsync(loop::next, OWN_THREAD);
    awaitNote("has not started");
    judge.start(task, 1, plain().setReceipts("rejections").build());

    assertThatThrownBy(
            () -> {
              first.join().send(Bytes.wrap(model(2, 1)), 1, Map.of());
              loop.hasNext();
            })
        .hasMessageContaining("WRONG_SHAPE");
    judge.round(task, 1).abort("");
  }

  @Test
  void aSiteThatTheRoundDidNotWaitForGoesOn() {
    Start.Builder start = study(3, 1).setReceipts("rejections");
    Stream.of("a", "b").forEach(id -> start.addRoster(Participant.newBuilder().setClient(id)));
    judge.start(task, 1, start.build());
    Iterator<Turn> slow = site(Way.KAFKA, "b").rounds(task).iterator();
    Turn first = slow.next();
    step(site(Way.KAFKA, "a").rounds(task).iterator().next());
    judge.round(task, 1).awaitManifest();

    step(first);

    assertThat(slow.next().number()).isEqualTo(2);
    judge.stop(task);
  }

  @Test
  void underNoiseNoMetricLeavesTheSite() {
    Start.Builder start =
        study(1, 1).setPrivacy(Privacy.newBuilder().setClipNorm(1).setNoiseMultiplier(1));
    start.getRepeatBuilder().clearMetric();
    judge.start(task, 1, start.build());

    loop(
            site(Way.KAFKA, "a"),
            turn -> {
              turn.score(Map.of("secret", 1.0), 77);
              if (turn.trains()) {
                step(turn);
              }
            })
        .join();

    List<String> headers = new ArrayList<>();
    try (Broker broker = new Broker(kafka);
        TopicReader updates = TopicReader.seeking(broker, Topic.UPDATES)) {
      updates.seekTo(
          judge.round(task, 1).awaitManifest().getLanesList().stream()
              .collect(
                  Collectors.toMap(
                      lane ->
                          new TopicPartition(
                              Topic.UPDATES.named(kafka.prefix()), lane.getPartition()),
                      LaneRange::getStartOffset)));
      updates.forEach(
          record -> {
            if (Records.hasKey(record, "a") && Records.header(record, Headers.TASK).equals(task)) {
              headers.add(
                  Stream.of(Headers.TYPE, Headers.WEIGHT, Headers.METRICS)
                      .map(name -> Records.header(record, name))
                      .collect(Collectors.joining("|")));
            }
          });
    }
    assertThat(headers).containsExactly("score||", "|1.0|", "score||");
  }

  @Test
  void aTurnWaitsOutAnOutageButNotARevokedToken() throws IOException {
    judge.start(task, 1, study(5, 1).build());
    try (FaultyLink link = new FaultyLink(gateway.url().getPort(), Long.MAX_VALUE);
        Client site =
            new Client(
                Connection.to("http://127.0.0.1:" + link.port())
                    .withToken(gateway.token(task, "a", Role.SITE))
                    .withTimeout(Duration.ofMillis(400)),
                "a",
                notes::add)) {
      Iterator<Turn> loop = site.rounds(task).iterator();
      Turn first = loop.next();
      link.cutAll();
      var sent = CompletableFuture.runAsync(() -> step(first), OWN_THREAD);
      awaitNote("trying again");
      link.mend();
      sent.join();

      Turn second = loop.next();
      assertThat(second.number()).isEqualTo(2);
      assertThat(notes).filteredOn(note -> note.contains("trying again")).hasSize(1);
      gateway.invitations().revoke(task, "a");
      assertFails(second::model, Code.UNAUTHENTICATED, "revoked");
    }
    judge.stop(task);
  }

  @Test
  void plainHttpTakesPartInAStudy() {
    String path = "tasks/" + task;
    Api lead = gateway.coordinator(task);
    Api site = gateway.site(task, "a");
    String foreign = judge.putModel(task + "-other", Bytes.wrap(model(1, 77)));
    judge.start(task, 1, study(2, 0).build());
    String base = site.get(path).is(200).field("model");
    site.get(path + "/best").is(404);
    site.put(path + "/rounds/1/score?metrics=%7B%7D", "{}".getBytes(UTF_8)).is(400);
    site.put(path + "/rounds/1/score?format=npz", new byte[0]).is(400);
    site.put(path + "/rounds/1/score", new byte[20_000]).is(413);

    for (int round = 1; round <= 3; round++) {
      Api.Answer summary = site.get(path).is(200);
      assertThat(summary.field("openRound")).isEqualTo("" + round);
      assertThat(summary.field("trains")).isEqualTo("" + (round < 3));
      String rounds = path + "/rounds/" + round;
      byte[] saved = ("\uFEFF{\"accuracy\": " + -round + "}\r\n").getBytes(UTF_8);
      assertThat(site.put(rounds + "/score?weight=3", saved).is(200).field("score"))
          .isEqualTo("true");
      assertThat(site.put(rounds + "/score", new byte[0]).is(422).field("cause"))
          .isEqualTo("DUPLICATE");
      site.get(rounds + "/receipt").is(404);
      site.put(rounds + "/update", model(1, round)).is(round < 3 ? 200 : 422);
      lead.command(task, "{\"round\": " + round + ", \"complete\": {}}").is(200);
    }

    Api.Answer end = site.get(path + "?after=3&wait=60").is(200);
    assertThat(end.field("finishReason")).isEqualTo("LAST_ROUND");
    assertThat(end.field("bestRound")).isEqualTo("1");
    assertThat(site.get(path + "/best").is(200).response().body()).isEqualTo(model(1, 1));
    assertThat(Sha256.of(site.get(path + "/models/" + base).is(200).response().body()))
        .isEqualTo(base);
    site.get(path + "/models/" + foreign).is(403);
    assertThat(site.get(path + "/rounds/3/result").is(404).field("detail")).contains("only scores");
  }

  @ParameterizedTest
  @EnumSource
  void theCommandLineRunsAStudy(Way way) throws IOException {
    Path model = Files.write(folder.resolve("model.safetensors"), model(1, 0));
    Path best = folder.resolve("best.safetensors");
    List<Object> lead = options(way, "lead", Role.COORDINATOR);
    List<Object> site = options(way, "a", Role.SITE);
    cli(lead, "round", "start", "--base", model, "--metric", "loss").assertRefused("--last-round");
    cli(lead, "round", "start", "--base", model, "--repeat").assertRefused("--last-round");
    cli(site, "score", "--client", "a", "loss").assertRefused("must look like accuracy=0.93");
    assertThat(
            cli(
                    lead,
                    "round",
                    "start",
                    "--base",
                    model,
                    "--goal=1",
                    "--last-round=9",
                    "--metric=loss",
                    "--patience=1")
                .assertSucceeded()
                .out())
        .contains("a study that trains up to round 9");

    for (int round = 1; round <= 3; round++) {
      cli(site, "score", "--client", "a", "--weight=5", "loss=0." + round).assertSucceeded();
      Files.write(model, model(1, round));
      cli(site, "send", "--client", "a", "--round", round, "--no-resume", model).assertSucceeded();
      judge.round(task, round).awaitManifest();
    }

    cli(site, "result", "--best", "-o", best).assertSucceeded();
    assertThat(best).hasBinaryContent(model(1, 1));
    assertThat(cli(lead, "round", "status").assertSucceeded().out())
        .contains("finished after round 3 (NO_IMPROVEMENT)", "of round 1, with loss 0.2");
    cli(site, "score", "--client", "a").assertRefused("has finished");
    cli(lead, "round", "continue", "--last-round=4").assertSucceeded();
    cli(site, "send", "--client", "a", "--round=4", "--no-resume", model).assertSucceeded();
    judge.round(task, 4).awaitManifest();
    cli(site, "score", "--client", "a", "loss=0.1").assertSucceeded();
    assertThat(cli(lead, "round", "complete", "--last").assertSucceeded().out())
        .contains("it took only scores", "finished after round 5", "of round 4, with loss 0.1");
    cli(site, "result", "--round=5", "-o", best).assertRefused("took only scores");
    cli(lead, "round", "continue").assertRefused("last round of 6 or later");
    assertThat(cli(options(Way.KAFKA, "lead", Role.COORDINATOR), "verify").assertSucceeded().out())
        .contains("round 5", "verified: 1 score(s)");
    if (way == Way.GATEWAY) { // It shows this task alone.
      assertThat(
              Run.fedstream(Stream.concat(Stream.of("task", "list"), lead.stream()).toArray())
                  .out())
          .contains("the study finished after round 5", "the best result is of round 4");
    }
  }

  private Start.Builder plain() {
    Bytes zeros = Bytes.wrap(model(1, 0));
    return Starts.like(Formats.SAFETENSORS.read(zeros)).setBase(judge.putModel(task, zeros));
  }

  private Start.Builder study(long lastRound, long goal) {
    return plain()
        .setGoal(goal)
        .setRepeat(Repeat.newBuilder().setLastRound(lastRound).setMetric("accuracy"));
  }

  private Connection connection(Way way, String client, Role role) {
    return way == Way.KAFKA
        ? kafka
        : Connection.to(gateway.url().toString()).withToken(gateway.token(task, client, role));
  }

  private Coordinator coordinator(Way way) {
    if (way == Way.KAFKA) {
      return judge;
    }
    Coordinator lead = new Coordinator(connection(way, "lead", Role.COORDINATOR));
    opened.add(lead);
    return lead;
  }

  /** Through a gateway the token names the site, so the id that it gives must not matter. */
  private Client site(Way way, String id) {
    Client site =
        new Client(connection(way, id, Role.SITE), way == Way.KAFKA ? id : "unused", notes::add);
    opened.add(site);
    return site;
  }

  private List<Object> options(Way way, String client, Role role) throws IOException {
    return way == Way.KAFKA
        ? List.of("--bootstrap", kafka.bootstrap())
        : List.of(
            "--url",
            gateway.url(),
            "--token-file",
            Files.writeString(folder.resolve(client), gateway.token(task, client, role)));
  }

  private Run cli(List<Object> options, Object... words) {
    return Run.fedstream(
        Stream.of(List.of(words), List.<Object>of("--task", task), options)
            .flatMap(List::stream)
            .toArray());
  }

  /** Gives the rounds that the site had. */
  private CompletableFuture<List<Long>> loop(Client site, Consumer<Turn> body) {
    return CompletableFuture.supplyAsync(
        () -> {
          List<Long> rounds = new ArrayList<>();
          for (Turn turn : site.rounds(task)) {
            rounds.add(turn.number());
            body.accept(turn);
          }
          return rounds;
        },
        OWN_THREAD);
  }

  private static void scoreAndStep(Turn turn, float ideal, double weight) {
    assertThat(turn.config().getFieldsMap()).containsOnlyKeys("step");
    double miss = valueOf(turn.model().orElseThrow().tensors()) - ideal;
    turn.score(Map.of("accuracy", -miss * miss), weight);
    if (turn.trains()) {
      step(turn);
    }
  }

  private static void step(Turn turn) {
    float next = valueOf(turn.model().orElseThrow().tensors()) + 1;
    turn.send(Formats.SAFETENSORS.read(Bytes.wrap(model(1, next))), 1, Map.of("loss", 0.5));
  }

  private static float valueOf(Map<String, Tensor> model) {
    return model.get("w").floats().get(0);
  }

  private void awaitNote(String words) {
    await()
        .atMost(Duration.ofMinutes(2))
        .pollInterval(Duration.ofMillis(10))
        .until(() -> notes.stream().anyMatch(note -> note.contains(words)));
  }

  private void assertEachRoundVerifies(int rounds) {
    Auditor auditor = new Auditor(kafka.bootstrap(), kafka.prefix(), null, null);
    for (int round = 1; round <= rounds; round++) {
      assertThat(auditor.verify(judge.round(task, round).awaitManifest()))
          .as("round %d", round)
          .isEmpty();
    }
  }

  private static void assertFails(ThrowingCallable call, Code code, String words) {
    assertThatThrownBy(call)
        .hasMessageContaining(words)
        .isInstanceOfSatisfying(
            FedstreamException.class, e -> assertThat(e.code()).isEqualTo(code));
  }
}
