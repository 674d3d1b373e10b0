package io.fedstream.gateway;

import static io.fedstream.gateway.TestGateway.model;
import static io.fedstream.gateway.TestGateway.start;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.fedstream.client.Connection;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.client.rounds.ReceiptTable;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.gateway.upload.UploadLog;
import io.fedstream.proto.Receipt;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Keys;
import io.fedstream.wire.Sha256;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.Socket;
import java.net.http.HttpRequest.BodyPublishers;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.Signature;
import java.time.Duration;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A site's part in a round, by plain HTTP. */
@ExtendWith(SharedCluster.class)
class HttpRoundsIT {
  private static final int TWO_AND_A_HALF_CHUNKS = 560_000;

  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();
  private final String path = "tasks/" + task;

  @BeforeAll
  static void serve(Connection kafka) {
    gateway = new TestGateway(kafka);
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @Test
  void aSiteWaitsSendsAndFetches() {
    Api site = gateway.site(task, "a");
    Api lead = gateway.coordinator(task);
    assertThat(site.get(path + "?wait=0.01").is(200).json().get("openRound").isJsonNull()).isTrue();
    site.get(path + "/model").is(404);
    site.get(path + "/rounds/1/result").is(404);
    var next = site.sendLater("GET", path + "?after=0&wait=300", BodyPublishers.noBody());
    gateway.awaitWaiting(1);
    assertThat(
            lead.command(
                    task,
                    start(
                        1,
                        TWO_AND_A_HALF_CHUNKS,
                        ", 'goal': 2, 'config': {'epochs': 5, 'rate': 0.5}"))
                .is(200)
                .field("type"))
        .isEqualTo("started");
    assertThat(next.join().text())
        .contains(
            "\"openRound\":1,",
            "\"epochs\":5,",
            "\"rate\":0.5",
            "\"shape\":[560000]",
            "\"finished\":false");

    site.get(path + "/rounds/1/receipt").is(404);
    assertThat(site.put(path + "/rounds/1/update", model(1, 1)).is(422).field("cause"))
        .isEqualTo("WRONG_SHAPE");
    assertThat(
            site.put(path + "/rounds/1/update?weight=x", model(TWO_AND_A_HALF_CHUNKS, 1))
                .is(422)
                .field("cause"))
        .isEqualTo("BAD_WEIGHT");
    assertThat(site.put(path + "/rounds/1/update?wieght=3", model(1, 1)).is(400).field("detail"))
        .contains("wieght");
    assertThat(
            site.put(path + "/rounds/1/update?weight=0.3e+1", model(TWO_AND_A_HALF_CHUNKS, 1))
                .is(200)
                .field("accepted"))
        .isEqualTo("true");
    assertThat(
            site.put(path + "/rounds/1/update", model(TWO_AND_A_HALF_CHUNKS, 9))
                .is(422)
                .field("cause"))
        .isEqualTo("DUPLICATE");
    site.get(path + "/rounds/1/receipt").is(200);
    site.get(path + "/rounds/1/result?wait=0").is(404);
    // Of unknown length, as from a pipe.
    gateway
        .site(task, "b")
        .send(
            "PUT",
            path + "/rounds/1/update",
            BodyPublishers.ofInputStream(
                () -> new ByteArrayInputStream(model(TWO_AND_A_HALF_CHUNKS, 5))))
        .is(200);

    byte[] mean = model(TWO_AND_A_HALF_CHUNKS, 2);
    assertThat(site.get(path + "/rounds/1/result").is(200).response().body()).isEqualTo(mean);
    String etag = site.get(path + "/model").is(200).header("ETag");
    assertThat(etag).isEqualTo('"' + Sha256.of(mean) + '"');
    site.get(path + "/model", "If-None-Match", etag).is(304);
    Api.Answer part =
        site.get(path + "/model", "Range", "bytes=50-1000049", "If-Range", etag).is(206);
    assertThat(part.response().body()).isEqualTo(Arrays.copyOfRange(mean, 50, 1_000_050));
    assertThat(part.header("Content-Range")).isEqualTo("bytes 50-1000049/" + mean.length);
    site.get(path + "/model", "Range", "bytes=50-", "If-Range", "\"older\"").is(200);
    site.get(path + "/model", "Range", "bytes=99999999-").is(416);
    assertThat(gateway.site(task, "c").put(path + "/rounds/1/update", mean).is(422).field("cause"))
        .isEqualTo("LATE");

    assertThat(
            lead.command(task, "{\"round\": 7, \"complete\": {}}").json().get("type").getAsString())
        .isEqualTo("refused");
    lead.command(task, "{\"deleteTask\": {}}").is(200);
    assertThat(site.get(path + "?after=1&wait=300").field("finished")).isEqualTo("true");
    site.get(path + "/rounds/1/result").is(404);
    lead.get(path + "/models/" + Sha256.of(mean)).is(404);
  }

  @Test
  void aRoundIsOpenAsSoonAsKafkaHasItsStart(Connection kafka) {
    Api site = gateway.site(task, "a");
    try (Broker broker = new Broker(kafka);
        BulkWriter writer = new BulkWriter(broker)) {
      for (int round = 1; round <= 10; round++) {
        var start =
            new ProducerRecord<>(
                "fedstream.commands",
                task.getBytes(UTF_8),
                start(round, 1, ", 'rule': 'mean', 'goal': 1").getBytes(UTF_8));
        start.headers().add("content-type", "application/json".getBytes(UTF_8));
        broker.await(writer.send(start));
        assertThat(site.get(path).json().get("openRound").toString())
            .isEqualTo(Integer.toString(round));
        site.put(path + "/rounds/" + round + "/update", model(1, round)).is(200);
        site.get(path + "/rounds/" + round + "/result").is(200);
      }
    }
    assertThat(site.get(path + "/rounds/3/result").response().body()).isEqualTo(model(1, 3));
    site.get(path + "/rounds/3/receipt").is(200);
  }

  @Test
  void anUpdateThatIsNotJudgedYetIsNotCalledAccepted() {
    Api site = gateway.site(task, "a");
    assertThat(
            site.put(path + "/rounds/1/update?wait=0.05", model(1, 1))
                .is(202)
                .json()
                .has("accepted"))
        .isFalse();
    gateway.coordinator(task).command(task, start(1, 1, ", 'goal': 1")).is(200);
    site.get(path + "/rounds/1/result").is(200);
    site.get(path + "/rounds/1/receipt").is(200);
  }

  @Test
  void aReceiptThatTheIndexHasDroppedIsReadAgain(Connection kafka) {
    gateway.coordinator(task).command(task, start(1, 1, "")).is(200);
    Api site = gateway.site(task, "a");
    site.put(path + "/rounds/1/update", model(1, 1)).is(200);
    // More than the index keeps of one client.
    for (int i = 0; i < 40; i++) {
      site.put(path + "/rounds/1/update", model(1, 1)).is(422);
    }
    site.get(path + "/rounds/1/receipt").is(200);
    try (Broker broker = new Broker(kafka)) {
      ReceiptTable tiny = new ReceiptTable(broker, 1_000);
      assertThat(tiny.of(new RoundId(task, 1), "a"))
          .hasSize(41)
          .first()
          .matches(Receipt::getAccepted);
      assertThat(tiny.known(task, "a")).hasSizeLessThan(3);
      tiny.view().close();
    }
  }

  @Test
  void anAsynchronousTaskTakesUpdatesForItsCurrentRound() {
    Api site = gateway.site(task, "a");
    Api lead = gateway.coordinator(task);
    String base = lead.put(path + "/models", model(1, 0)).is(200).field("sha256");
    lead.command(
            task, start(1, 1, ", 'goal': 1, 'base': '" + base + "', 'async': {'lastRound': 2}"))
        .is(200);
    for (int round = 1; round <= 2; round++) {
      String version = site.get(path + "/model").is(200).header("Fedstream-Version");
      assertThat(
              site.put(path + "/rounds/current/update?base=" + version, model(1, round))
                  .is(200)
                  .field("round"))
          .isEqualTo(Integer.toString(round));
      site.get(path + "/rounds/" + round + "/result").is(200);
    }
    assertThat(site.put(path + "/rounds/current/update?base=2", model(1, 3)).is(422).field("cause"))
        .isEqualTo("LATE");
  }

  @Test
  void aChunkThatACrashHidFromTheGatewayIsNoDuplicate(Connection kafka) {
    gateway.coordinator(task).command(task, start(1, 1, "")).is(200);
    byte[] update = model(1, 1);
    Api site = gateway.site(task, "a");
    String upload = site.begin(update.length, "task", task, "round", 1);
    try (Broker broker = new Broker(kafka);
        BulkWriter writer = new BulkWriter(broker);
        UploadLog log = new UploadLog(broker, writer, 1)) {
      var chunk = new ProducerRecord<>("fedstream.updates", "a".getBytes(UTF_8), update);
      log.of(task, "a")
          .get(0)
          .update()
          .headers()
          .forEach((name, value) -> chunk.headers().add(name, value.getBytes(UTF_8)));
      broker.await(writer.send(chunk));
    }
    site.patch(upload, update, 0, update.length).is(204);
    site.get(upload + "/receipt").is(200);
  }

  @Test
  void aSignaturePassesThroughAndCoversTheWeight() throws GeneralSecurityException {
    KeyPair key = Keys.generate();
    gateway
        .coordinator(task)
        .command(
            task,
            start(
                1,
                TWO_AND_A_HALF_CHUNKS,
                ", 'roster': [{'client': 'a', 'publicKey': '" + Keys.hex(key.getPublic()) + "'}]"))
        .is(200);
    byte[] update = model(TWO_AND_A_HALF_CHUNKS, 1);
    Signature signer = Signature.getInstance("Ed25519");
    signer.initSign(key.getPrivate());
    for (String field :
        List.of("fedstream-update-1", task, "1", "a", "3.50", "3", Sha256.of(update))) {
      signer.update((field.length() + ":" + field + ",").getBytes(UTF_8));
    }
    String signed =
        path
            + "/rounds/1/update?sha256="
            + Sha256.of(update)
            + "&signature="
            + Base64.getEncoder().encodeToString(signer.sign());
    Api site = gateway.site(task, "a");
    assertThat(site.put(signed + "&weight=35", update).is(422).field("cause"))
        .isEqualTo("BAD_SIGNATURE");
    site.put(signed + "&weight=3.50", update).is(200);
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3})
  void partsOfAnySizeThroughAnyGatewayMakeTheUpdate(long seed, Connection kafka) {
    Random random = new Random(seed);
    float[] values = new float[TWO_AND_A_HALF_CHUNKS];
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextFloat();
    }
    byte[] update =
        Formats.SAFETENSORS.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(values.length), values)));
    gateway.coordinator(task).command(task, start(1, values.length, ", 'goal': 1")).is(200);
    try (TestGateway second = new TestGateway(kafka)) {
      List<Api> site =
          Stream.of(gateway.url(), second.url()).map(gateway.site(task, "a")::at).toList();
      String upload =
          site.get(0)
              .begin(update.length, "task", task, "round", 1, "filename", "update.safetensors");
      // The first seed begins with more small parts than a gateway leaves apart.
      for (int offset = 0, parts = 0; offset < update.length; parts++) {
        int[] sizes = {
          0,
          1,
          random.nextInt(99),
          random.nextInt(2 * Chunk.BYTES),
          Chunk.BYTES - offset % Chunk.BYTES
        };
        int end =
            Math.min(
                update.length,
                offset + (seed == 1 && parts < 40 ? 7 : sizes[random.nextInt(sizes.length)]));
        assertThat(site.get(random.nextInt(2)).head(upload).is(200).offset())
            .as("seed %d", seed)
            .isEqualTo(offset);
        assertThat(site.get(random.nextInt(2)).patch(upload, update, offset, end).is(204).offset())
            .as("seed %d", seed)
            .isEqualTo(end);
        offset = end;
      }
      site.get(1).get(path + "/rounds/1/receipt").is(200);
      site.get(0).get(upload + "/receipt").is(200);
      assertThat(site.get(1).get(path + "/rounds/1/result").response().body())
          .as("seed %d", seed)
          .isEqualTo(update);
    }
  }

  @Test
  void tusRefusesWhatWouldSpoilAnUploadAndKeepsWhatCameBeforeACut() throws IOException {
    gateway.coordinator(task).command(task, start(1, TWO_AND_A_HALF_CHUNKS, ", 'goal': 1")).is(200);
    byte[] update = model(TWO_AND_A_HALF_CHUNKS, 3);
    Api site = gateway.site(task, "a");
    site.create(5, "round", 1).is(400);
    site.create(5, "task", task, "round", "first").is(400);
    site.create(-1, "task", task, "round", 1).is(400);
    String upload =
        site.begin(
            update.length, "task", task, "round", 1, "upload", "mine", "sha256", Sha256.of(update));
    assertThat(site.begin(9, "task", task, "round", 1, "upload", "no digest"))
        .isNotEqualTo(site.begin(9, "task", task, "round", 1, "upload", "no digest"));
    site.patch(upload, update, 5, 9).is(409);
    site.patch(upload, 0, BodyPublishers.ofByteArray(new byte[update.length + 1])).is(413);
    site.send("PATCH", upload, BodyPublishers.ofString("x"), "Upload-Offset", "0").is(415);
    site.send("HEAD", upload, BodyPublishers.noBody(), "Tus-Resumable", "0.2.2").is(412);
    site.get(upload + "/receipt").is(409);

    String[] from = {Api.PART[0], Api.PART[1], "Upload-Offset", "0"};
    site.open("PATCH", upload, update.length, Bytes.wrap(update, 0, 1_234_567), from).close();
    await().atMost(Duration.ofMinutes(1)).until(() -> site.head(upload).offset() == 1_234_567);
    assertThat(
            site.begin(
                update.length,
                "task",
                task,
                "round",
                1,
                "upload",
                "mine",
                "sha256",
                Sha256.of(update)))
        .isEqualTo(upload);
    // A connection that has gone silent does not keep the next from going on.
    from[3] = "1234567";
    try (Socket unusedSilent =
        site.open(
            "PATCH", upload, update.length - 1_234_567, Bytes.wrap(update, 1_234_567, 10), from)) {
      await().atMost(Duration.ofMinutes(1)).until(() -> site.head(upload).offset() == 1_234_577);
      site.patch(upload, update, 1_234_577, update.length).is(204);
    }
    assertThat(site.get(path + "/rounds/1/result").response().body()).isEqualTo(update);
    site.send("DELETE", upload, BodyPublishers.noBody()).is(204);
    site.head(upload).is(404);
  }

  @Test
  void eachLimitOfATokenHasItsStatusAndSparesOtherTokens(Connection kafka) throws IOException {
    try (TestGateway strict =
        new TestGateway(
            kafka,
            "--token-requests=1",
            "--token-uploads=1",
            "--token-bytes=100k",
            "--max-body=80k",
            "--idle-timeout=1s")) {
      Api hasty = strict.site(task, "hasty");
      Api.Answer slowed =
          Stream.generate(() -> hasty.get(path))
              .limit(2_000)
              .filter(answer -> answer.status() != 200)
              .findFirst()
              .orElseThrow();
      assertThat(slowed.is(429).header("Retry-After")).isEqualTo("1");

      Api heavy = strict.site(task, "heavy");
      String update = path + "/rounds/1/update?wait=0";
      heavy.put(update, new byte[90_000]).is(413);
      heavy.create(90_000, "task", task, "round", 1).is(413);
      heavy.put(update, new byte[70_000]).is(202);
      assertThat(Long.parseLong(heavy.put(update, new byte[70_000]).is(429).header("Retry-After")))
          .isBetween(60L, 3_600L);

      Api busy = strict.site(task, "busy");
      String upload = busy.begin(5, "task", task, "round", 1);
      assertThat(busy.create(5, "task", task, "round", 1).is(429).field("detail"))
          .contains("unfinished");
      busy.send("DELETE", upload, BodyPublishers.noBody()).is(204);
      busy.begin(5, "task", task, "round", 1);

      try (Socket stalled = busy.open("PUT", update, 2, Bytes.wrap(new byte[1]))) {
        assertThat(Api.statusLine(stalled)).contains("408");
      }
      // A site that waits has not stalled.
      busy.get(path + "?wait=1.5").is(200);
    }
  }
}
