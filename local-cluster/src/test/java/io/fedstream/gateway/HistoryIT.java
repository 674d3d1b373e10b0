package io.fedstream.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import com.google.common.util.concurrent.Futures;
import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.HistoryEntry.Site;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.client.broker.Records;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.gateway.access.Role;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Histories from manifests that the test writes, as the job would, to topics of its own. */
@ExtendWith(SharedCluster.class)
class HistoryIT {
  private static final String PREFIX = "histories";
  private static final List<String> STUDY =
      List.of(
          """
          {round: 1, closedAtMs: 1500, metrics: {loss: 2.5, recall: [0, -1]}, privacy: {epsilon: 0.5},
           members: [{client: 'a', weight: 3, norm: 0, metrics: {loss: 3}}, {client: 'b', metrics: {loss: 1}}],
           scores: {means: {accuracy: 0.1}, count: 1}, scorers: [{client: 'a', metrics: {accuracy: 0.1}}],
           study: {round: 1}}\
          """,
          """
          {round: 2, code: 'FAILED_PRECONDITION', message: 'too few', study: {round: 2},
           scores: {round: 1, means: {accuracy: 0.2}, count: 1}, scorers: [{client: 'b', weight: 1}]}\
          """,
          """
          {round: 3, members: [{client: 'a', weight: 1}], privacy: {epsilon: 0.75},
           scores: {round: 1, means: {accuracy: 0.6}, count: 2}, study: {round: 3, bestRound: 1},
           scorers: [{client: 'a', weight: 2, metrics: {accuracy: 0.7}}, {client: 'c', weight: 1, metrics: {accuracy: 0.4}}]}\
          """,
          """
          {round: 4, start: {goal: 1, resolved: {takesScores: true, scoresOnly: true}},
           scores: {round: 3, means: {accuracy: 0.9}, count: 1}, scorers: [{client: 'a', weight: 1}],
           study: {round: 4, bestRound: 3}}\
          """);

  private static Connection kafka;
  private static KafkaProducer<byte[], byte[]> producer;
  private static Coordinator direct;
  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();

  @BeforeAll
  static void serve(Connection shared) throws Exception {
    kafka = shared.withPrefix(PREFIX);
    try (Admin admin = Admin.create(KafkaSettings.admin(kafka))) {
      admin
          .createTopics(
              Topic.OF_JOB.stream()
                  .map(
                      topic ->
                          new NewTopic(
                              topic.named(PREFIX), topic == Topic.MANIFESTS ? 2 : 1, (short) 1))
                  .toList())
          .all()
          .get();
    }
    producer = new KafkaProducer<>(KafkaSettings.commandProducer(kafka));
    direct = new Coordinator(kafka);
    gateway = new TestGateway(kafka);
  }

  @AfterAll
  static void stop() {
    gateway.close();
    direct.close();
    producer.close();
  }

  @ParameterizedTest
  @EnumSource(Encoding.class)
  void scoresBelongToTheResultThatWasScored(Encoding encoding) {
    STUDY.forEach(json -> write(records(manifest(json), encoding, 1)));

    List<HistoryEntry> rounds = withSites(direct);
    assertThat(rounds.get(0))
        .isEqualTo(
            new HistoryEntry(
                1,
                Code.OK,
                2,
                Map.of("loss", 2.5, "recall", List.of(0.0, -1.0)),
                Map.of("accuracy", 0.6),
                false,
                true,
                2,
                Instant.ofEpochMilli(1500),
                0.5,
                "",
                Map.of(
                    "a", new Site(3.0, 0.0, Map.of("loss", 3.0), 2.0, Map.of("accuracy", 0.7)),
                    "b", new Site(0.0, null, Map.of("loss", 1.0), null, Map.of()),
                    "c", new Site(null, null, Map.of(), 1.0, Map.of("accuracy", 0.4)))));
    assertThat(rounds.subList(1, 4))
        .extracting("code", "message", "scores", "best", "trains", "epsilon")
        .containsExactly(
            tuple(Code.FAILED_PRECONDITION, "too few", Map.of(), false, true, 0.5),
            tuple(Code.OK, "", Map.of("accuracy", 0.9), true, true, 0.75),
            tuple(Code.OK, "", Map.of(), false, false, 0.75));
    assertThat(direct.history(task))
        .allMatch(round -> round.sites() == null && round.message() == null)
        .usingRecursiveFieldByFieldElementComparatorIgnoringFields("sites", "message")
        .isEqualTo(rounds);
  }

  @Test
  void aPlainRoundDoesNotReplaceTheScoresOfAStudy() {
    STUDY.forEach(json -> write(records(manifest(json), Encoding.PROTOBUF, 1)));
    String plain = "{round: 5, scores: {round: 3, means: {accuracy: 0.5}, count: 1}}";
    write(records(manifest(plain), Encoding.PROTOBUF, 1));

    assertThat(direct.history(task).get(2).scores()).isEqualTo(Map.of("accuracy", 0.9));
  }

  @Test
  void namesWithoutEndGetOnlySoManyColumns() {
    for (int round = 1; round <= 60; round++) {
      String json = "{round: %d, metrics: {step%1$d: 1, zloss: 2}}".formatted(round);
      write(records(manifest(json), Encoding.PROTOBUF, 1));
    }

    Run table = history().assertSucceeded();

    assertThat(table.err()).contains("of 61 series, only the 50 commonest");
    assertThat(table.out().lines().findFirst().orElseThrow().split(" +"))
        .hasSize(52)
        .endsWith("metrics.zloss");
  }

  @Test
  void theGatewayFollowsAStudyAndShowsSitesOnlyToItsCoordinator() {
    Api viewer = gateway.as(task, "v", Role.VIEWER);
    String path = "tasks/" + task + "/history";
    assertThat(viewer.get(path).is(200).text()).isEqualTo("[]");
    STUDY.subList(0, 3).forEach(json -> write(records(manifest(json), Encoding.PROTOBUF, 1)));
    assertThat(viewer.get(path + "?from=3").text()).contains("\"scores\":{},\"best\":false");
    write(records(manifest(STUDY.get(3)), Encoding.PROTOBUF, 1));

    assertThat(viewer.get(path + "?from=3").text())
        .startsWith("[{\"round\":3,")
        .contains("\"scores\":{\"accuracy\":0.9},\"best\":true")
        .doesNotContain("sites", "message");
    viewer.get(path + "?sites=true").is(403);
    viewer.get(path + "?sites=1").is(400);
    assertThat(gateway.coordinator(task).get(path + "?sites=true").is(200).text() + "\n")
        .isEqualTo(history("--json", "--sites").assertSucceeded().out());
  }

  @Test
  void noRoundIsBestOnceTheTaskIsDeleted() {
    STUDY.forEach(json -> write(records(manifest(json), Encoding.PROTOBUF, 1)));
    writeState(TaskState.newBuilder().setTask(task).setDeletedThroughRound(0));
    assertThat(direct.history(task)).anyMatch(HistoryEntry::best);

    writeState(TaskState.newBuilder().setTask(task).setDeletedThroughRound(4));
    IntStream.range(0, 40).forEach(i -> writeState(TaskState.newBuilder().setTask("busy")));
    assertThat(direct.history(task)).hasSize(4).noneMatch(HistoryEntry::best);
  }

  @ParameterizedTest
  @EnumSource(Encoding.class)
  void chunksRepeatsAndStraysChangeNothing(Encoding encoding) {
    var first = records(manifest(STUDY.get(0)), encoding, 3);
    var second = records(manifest(STUDY.get(2)), encoding, 2);
    write(first.subList(0, 2));
    assertThat(direct.history(task)).isEmpty();
    write(List.of(record(7, "0/1", "", encoding, "[stray".getBytes(UTF_8))));
    write(first);
    write(second.subList(0, 1));
    write(first);
    write(second);

    assertThat(withSites(direct))
        .extracting(HistoryEntry::round, HistoryEntry::scorers, round -> round.sites().size())
        .containsExactly(tuple(1L, 2L, 3), tuple(3L, 0L, 1));
  }

  @Test
  void aHistoryTooLargeToHoldComesWholeOverALinkThatKeepsBreaking() throws IOException {
    String numbers = IntStream.range(0, 16_000).boxed().toList().toString();
    Manifest wide = manifest("{metrics: {counts: " + numbers + "}}");
    for (int round = 1; round <= 8; round++) {
      write(records(wide.toBuilder().setRound(round).build(), Encoding.PROTOBUF, 1));
    }
    try (FaultyLink link = new FaultyLink(gateway.url().getPort(), 600_000);
        Coordinator far =
            new Coordinator(
                Connection.to("http://127.0.0.1:" + link.port())
                    .withToken(gateway.token(task, "v", Role.VIEWER)))) {
      List<HistoryEntry> rounds = far.history(task);

      assertThat(rounds)
          .extracting(HistoryEntry::round)
          .containsExactly(1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L);
      assertThat(rounds)
          .allMatch(round -> ((List<?>) round.metrics().get("counts")).size() == 16_000);
      assertThat(link.cuts()).isPositive();
    }
  }

  @Test
  void theCommandPrintsATableAndCsv(@TempDir Path folder) throws IOException {
    assertThat(history().assertSucceeded().err()).contains("no round of task");
    STUDY.forEach(json -> write(records(manifest(json), Encoding.PROTOBUF, 1)));

    assertThat(history().out())
        .isEqualTo(
            """
            round  members  metrics.loss  metrics.recall[0]  metrics.recall[1]  scores.accuracy  epsilon
                1        2        2.5000                  0                 -1           0.6000   0.5000
                2        0                                                                        0.5000  aborted with FAILED_PRECONDITION
                3        1                                                               0.9000   0.7500  <- best
                4        0                                                                        0.7500  took only scores
            """);
    assertThat(history("--sites").out().lines().map(line -> line.strip().replaceAll(" +", " ")))
        .containsSequence("a 3 0 3.0000 0.7000", "b 0 1.0000", "c 0.4000");
    assertThat(history("--csv", "--tensorboard", folder).out().replace("\"", "").lines())
        .startsWith(
            "round,code,members,scorers,best,trains,closedAt,epsilon,"
                + "metrics.loss,metrics.recall[0],metrics.recall[1],scores.accuracy",
            "1,OK,2,2,false,true,1970-01-01T00:00:01.500Z,0.5,2.5,0.0,-1.0,0.6");
    assertThat(folder).isDirectoryContaining("glob:**tfevents*");
    history("--csv", "--json").assertRefused("only one");
    history("--tensorboard", Files.createFile(folder.resolve("file")))
        .assertRefused("not a folder");
  }

  private Run history(Object... options) {
    return Run.fedstream(
        Stream.concat(
                Stream.of(
                    "history",
                    "--bootstrap",
                    kafka.bootstrap(),
                    "--prefix",
                    PREFIX,
                    "--task",
                    task),
                Stream.of(options))
            .toArray());
  }

  private List<HistoryEntry> withSites(Coordinator coordinator) {
    List<HistoryEntry> rounds = new ArrayList<>();
    coordinator.history(task, Detail.SITES, rounds::add);
    return rounds;
  }

  private Manifest manifest(String json) {
    return Encoding.JSON
        .decodeStrictly(json.getBytes(UTF_8), Manifest.newBuilder())
        .setTask(task)
        .build();
  }

  private List<ProducerRecord<byte[], byte[]>> records(
      Manifest manifest, Encoding encoding, int chunks) {
    byte[] bytes = encoding.encode(manifest);
    return IntStream.range(0, chunks)
        .mapToObj(
            i ->
                record(
                    manifest.getRound(),
                    i + "/" + chunks,
                    Sha256.of(bytes),
                    encoding,
                    Arrays.copyOfRange(
                        bytes, bytes.length * i / chunks, bytes.length * (i + 1) / chunks)))
        .toList();
  }

  private ProducerRecord<byte[], byte[]> record(
      long round, String chunk, String sha256, Encoding encoding, byte[] value) {
    return new ProducerRecord<>(
        Topic.MANIFESTS.named(PREFIX),
        null,
        task.getBytes(UTF_8),
        value,
        List.of(
            Records.newHeader(Headers.ROUND, round),
            Records.newHeader(Headers.CHUNK, chunk),
            Records.newHeader(Headers.SHA256, sha256),
            Records.newHeader(Headers.CONTENT_TYPE, encoding.contentType())));
  }

  private static void writeState(TaskState.Builder state) {
    write(
        List.of(
            new ProducerRecord<>(
                Topic.TASKS.named(PREFIX),
                state.getTask().getBytes(UTF_8),
                state.build().toByteArray())));
  }

  private static void write(List<ProducerRecord<byte[], byte[]>> records) {
    records.stream().map(producer::send).toList().forEach(Futures::getUnchecked);
  }
}
