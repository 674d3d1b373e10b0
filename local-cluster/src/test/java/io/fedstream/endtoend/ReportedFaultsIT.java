package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.header;
import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.fedstream.FedstreamException;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.CauseCount;
import io.fedstream.proto.Code;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.config.ConfigResource;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Ways in which other aggregators have failed their users. Each test is named for the fault. */
class ReportedFaultsIT extends EndToEnd {
  private static final byte[] FLOWER_ERROR = {0x1a, 2, 0x08, 2};

  private static final String KAFKA_DEFAULT_LIMIT = "1048588";

  @Test
  void aModelDoesNotFitInOneMessage() {
    OwnJob job = ownJob();
    job.start();
    for (String kind : List.of("updates", "results")) {
      ConfigResource topic = new ConfigResource(ConfigResource.Type.TOPIC, job.topic(kind));
      var settings = join(job.admin().describeConfigs(List.of(topic)).all()).get(topic);
      assertThat(settings.get("max.message.bytes").value()).isEqualTo(KAFKA_DEFAULT_LIMIT);
    }

    PlainRound threeMegabytes = job.round("large", 1);
    float[] mean = averageTwo(threeMegabytes, 750_000, 4);
    assertThat(threeMegabytes.seen("results"))
        .as("the chunks of its one tensor")
        .extracting(chunk -> header(chunk, "chunk"))
        .containsExactly("0/4", "1/4", "2/4", "3/4");
    assertClientWaitsForTheLastChunk(threeMegabytes, mean);

    averageTwo(threeMegabytes.next(), 1_250_000, 6);
  }

  private static float[] averageTwo(PlainRound round, int elements, int chunks) {
    float[] a = Model.noise(1, elements);
    float[] b = Model.noise(2, elements);
    round.start(Model.of(a));
    round.wire().send(round.chunks(null, "a", "u", Model.of(a), chunks));
    round.wire().send(round.chunks(null, "b", "u", Model.of(b), chunks));
    float[] mean = round.complete().awaitResult().floats("w");
    assertThat(mean).isEqualTo(Model.mean(a, b));
    return mean;
  }

  /** Copies the job's output to another prefix, all but one chunk, and lets our client read it. */
  private void assertClientWaitsForTheLastChunk(PlainRound round, float[] mean) {
    OwnJob mirror = ownJob();
    mirror.setUp();
    for (String kind : List.of("manifests", "events", "tasks")) {
      round.wire().log(kind, 0).forEach(record -> copy(record, mirror, kind));
    }
    var chunks = round.seen("results");
    chunks.subList(0, 3).forEach(chunk -> copy(chunk, mirror, "results"));
    Connection connection = Connection.to(cluster.bootstrap()).withPrefix(mirror.prefix());

    try (Coordinator hasty = new Coordinator(connection.withTimeout(Duration.ofSeconds(1)))) {
      assertThatThrownBy(() -> hasty.round(round.task(), 1).awaitResult())
          .isInstanceOf(FedstreamException.class);
    }
    copy(chunks.get(3), mirror, "results");
    try (Coordinator patient = new Coordinator(connection)) {
      byte[] file = patient.round(round.task(), 1).awaitResult().bytes().toArray();
      assertThat(Model.read(file).floats("w")).isEqualTo(mean);
    }
  }

  private static void copy(ConsumerRecord<String, byte[]> record, OwnJob to, String kind) {
    to.wire()
        .send(
            new ProducerRecord<>(
                to.topic(kind), 0, record.key(), record.value(), record.headers()));
  }

  @Test
  void aNullOrBrokenRecordStopsTheJobAndTheErrorDoesNotSayWhich() {
    int restarts = cluster.restarts();
    PlainRound round = newRound().start(Model.of(0));
    byte[] good = Model.of(4).bytes();
    byte[] random = new byte[good.length];
    new Random(7).nextBytes(random);
    List<byte[]> broken =
        Arrays.asList(null, new byte[0], Arrays.copyOf(good, good.length - 1), random);

    List<Tuple> expected = new ArrayList<>();
    for (int i = 0; i < broken.size(); i++) {
      expected.add(at(wire().send(round.update(i % 2, "before-" + i, good)), Cause.NO_CAUSE));
      expected.add(at(wire().send(round.update(i % 2, "b" + i, broken.get(i))), Cause.UNREADABLE));
      expected.add(at(wire().send(round.update(i % 2, "after-" + i, good)), Cause.NO_CAUSE));
    }
    RecordMetadata bare = wire().send(new ProducerRecord<>(wire().topic("updates"), 1, null, null));

    assertThat(round.complete().awaitResult().floats("w")).containsExactly(4);
    assertThat(round.awaitMembers()).hasSize(8);
    assertThat(round.awaitReceipts(expected.size()))
        .map(ReportedFaultsIT::placeAndCause)
        .containsExactlyInAnyOrderElementsOf(expected);
    wire()
        .readUntil(
            "a receipt for the record with no key, value or header",
            () ->
                wire().seen("receipts").stream()
                    .map(
                        record -> placeAndCause(PlainRound.parse(Receipt.parser(), record.value())))
                    .toList(),
            receipts -> receipts.contains(at(bare, Cause.BAD_HEADER)));
    assertThat(cluster.restarts()).isEqualTo(restarts);
  }

  private static Tuple at(RecordMetadata record, Cause cause) {
    return tuple(record.partition(), record.offset(), cause);
  }

  private static Tuple placeAndCause(Receipt receipt) {
    var position = receipt.getPosition();
    return tuple(position.getPartition(), position.getOffset(), receipt.getCause());
  }

  @Test
  void failuresAreCountedButNotExplained() {
    OwnJob job = ownJob();
    job.start("--max-uploads", "1", "--max-update-size", "4k");
    Model model = Model.of(1, 2);
    byte[] good = model.bytes();
    PlainRound round =
        job.round("faults", 7)
            .start(model, "\"clients\": 17", "\"base\": \"" + "0".repeat(64) + "\"");
    job.wire().send(round.command("\"closeClient\": {\"client\": \"2\"}"));
    round.awaitEvent("clientClosed");

    Sent sent = new Sent(round, new ArrayList<>());
    sent.add(Cause.NO_CAUSE, "0", good);
    sent.add(Cause.DUPLICATE, "0", good);
    sent.add(Cause.BAD_HEADER, "1", good, "chunk", "first");
    sent.add(Cause.CLIENT_CLOSED, "2", good);
    sent.add(Cause.NO_INPUT, "3", new byte[] {0x0a, 0}, "format", "fcp");
    sent.add(Cause.UNREADABLE, "4", new byte[] {1, 2, 3});
    sent.add(Cause.MISSING_TENSOR, "5", new Model().bytes());
    sent.add(Cause.UNEXPECTED_TENSOR, "6", Model.of(1, 2).with("x", 3).bytes());
    sent.add(
        Cause.WRONG_DTYPE,
        "7",
        Formats.SAFETENSORS.toBytes(Map.of("w", Tensor.ofInts(Shape.of(1), 0))));
    sent.add(Cause.WRONG_SHAPE, "8", Model.of(1, 2, 3).bytes());
    sent.add(Cause.NOT_FINITE, "9", Model.of(1, Float.NaN).bytes());
    sent.add(Cause.BAD_WEIGHT, "10", good, "weight", "-1");
    sent.add(Cause.DIGEST_MISMATCH, "11", good, "sha256", "0".repeat(64));
    sent.add(Cause.OVER_LIMIT, "12", new byte[5000]);
    sent.add(Cause.CHUNK_CONFLICT, "13", good, "chunk", "0/2", "upload", "u");
    job.wire().send(round.update(0, "13", new byte[9], "chunk", "0/2", "upload", "u"));
    sent.add(Cause.EVICTED, "14", good, "chunk", "0/2", "upload", "u");
    sent.add(Cause.INCOMPLETE, "15", good, "chunk", "0/2", "upload", "u");
    sent.add(Cause.STALE, "1", good, "base", "another");
    sent.add(Cause.CLIENT_FAILED, "16", FLOWER_ERROR, "format", "flower");
    sent.add(Cause.UNKNOWN_CLIENT, "17", good);
    int beforeTheCut = sent.verdicts().size();
    RoundStatus status = round.complete().awaitManifest().getStatus();
    sent.add(Cause.LATE, "16", good);

    int clientsWithoutUpdate = 14;
    List<Receipt> receipts = round.awaitReceipts(sent.verdicts().size() + clientsWithoutUpdate);
    assertThat(receipts)
        .filteredOn(Receipt::hasPosition)
        .extracting(Receipt::getClient, Receipt::getRound, Receipt::getCause)
        .containsExactlyInAnyOrderElementsOf(sent.verdicts());
    assertThat(receipts)
        .extracting(Receipt::getCause)
        .as(
            "all causes but those of rosters, which go with no numbered clients, ties, expiry and"
                + " compression")
        .containsAll(
            EnumSet.complementOf(
                EnumSet.of(
                    Cause.UNRECOGNIZED,
                    Cause.NOT_ON_ROSTER,
                    Cause.EXCLUDED,
                    Cause.BAD_SIGNATURE,
                    Cause.NOT_SAMPLED,
                    Cause.NOT_TIED,
                    Cause.EXPIRED,
                    Cause.BAD_SCALE,
                    Cause.NOT_MASKED,
                    Cause.BAD_TICKET,
                    Cause.BAD_INDEX)));
    assertThat(receipts)
        .filteredOn(receipt -> !receipt.getAccepted())
        .allMatch(receipt -> !receipt.getMessage().isBlank() && receipt.getCode() != Code.OK);
    long rejected = status.getRejectionsList().stream().mapToLong(CauseCount::getCount).sum();
    assertThat(status.getNumInputsAggregatedAndIncluded()).isEqualTo(1);
    assertThat(1 + rejected).as("accepted plus rejected").isEqualTo(beforeTheCut);
  }

  private record Sent(PlainRound round, List<Tuple> verdicts) {
    void add(Cause expected, String client, byte[] value, String... headers) {
      round.wire().send(round.update(0, client, value, headers));
      verdicts.add(tuple(client, round.number(), expected));
    }
  }

  @Test
  void tensorsAreMatchedByPosition() {
    Model ab = new Model().with("a", 1).with("b", 10);
    PlainRound first = newRound().start(ab);
    first.send(0, "x", ab);
    first.send(0, "y", new Model().with("a", 3).with("b", 30));
    first.complete();
    PlainRound second = first.next().start(ab);
    second.send(0, "x", ab);
    second.send(0, "y", new Model().with("b", 30).with("a", 3));

    Model result = second.complete().awaitResult();
    assertThat(result.floats("a")).containsExactly(2);
    assertThat(result.floats("b")).containsExactly(20);
    assertThat(second.awaitFile("results")).isEqualTo(first.awaitFile("results"));

    List<String> numbers = IntStream.range(0, 12).mapToObj(Integer::toString).toList();
    PlainRound third = second.next().start(numbered(numbers));
    third.send(0, "x", numbered(numbers.stream().sorted().toList()));
    Model twelve = third.complete().awaitResult();
    assertThat(twelve.names()).isEqualTo(numbers);
    numbers.forEach(
        name -> assertThat(twelve.floats(name)).containsExactly(Float.parseFloat(name)));
  }

  private static Model numbered(List<String> names) {
    Model model = new Model();
    names.forEach(name -> model.with(name, Float.parseFloat(name)));
    return model;
  }

  @Test
  void oneClientsMissingTensorDropsItForAll() {
    PlainRound round = newRound().start(Model.of(0).with("bias", 0));
    round.send(0, "partial", Model.of(100));
    round.send(0, "a", Model.of(1).with("bias", 5));
    round.send(1, "b", Model.of(3).with("bias", 7));

    Model result = round.complete().awaitResult();
    assertThat(result.floats("bias")).containsExactly(6);
    assertThat(result.floats("w")).containsExactly(2);
    assertThat(round.awaitReceipts(3))
        .filteredOn(receipt -> !receipt.getAccepted())
        .singleElement()
        .returns("partial", Receipt::getClient)
        .returns(Cause.MISSING_TENSOR, Receipt::getCause)
        .matches(receipt -> receipt.getMessage().contains("bias"));
  }

  @ParameterizedTest
  @CsvSource({"BF16, 0x3F80, 1000", "F16, 0x3C00, 5000"})
  void halfPrecisionSumsStall(String dtype, short one, int clients) {
    Model ones = new Model().withHalf("w", dtype, one);
    PlainRound round = newRound().start(ones, "\"receipts\": \"rejections\"");
    // In one partition, so that one accumulator takes them all.
    wire()
        .send(
            IntStream.range(0, clients)
                .mapToObj(i -> round.update(0, "c" + i, ones.bytes()))
                .toList());

    Model result = round.complete().awaitResult();
    assertThat(result.dtype("w")).isEqualTo(dtype);
    assertThat(result.half("w")).isEqualTo(one);
    assertThat(round.awaitMembers()).hasSize(clients);
  }

  @Test
  void aSiteThatDropsMidUploadCannotRejoin() {
    PlainRound round = newRound().start(Model.of(0));
    var resumed = round.chunks(null, "same-id", "u", Model.of(1), 4);
    wire().send(resumed.subList(0, 2));
    wire().send(round.chunks(null, "same-id", "u", Model.of(1), 4));
    wire().send(round.chunks(null, "new-id", "first", Model.of(50), 4).subList(0, 2));
    wire().send(round.chunks(null, "new-id", "second", Model.of(5), 4));
    wire().send(round.chunks(null, "gone", "u", Model.of(900), 4).subList(0, 2));

    assertThat(round.complete().awaitResult().floats("w")).containsExactly(3);
    assertThat(round.awaitMembers()).containsExactlyInAnyOrder("same-id", "new-id");
    assertThat(round.awaitReceipts(4))
        .extracting(Receipt::getClient, Receipt::getUpload, Receipt::getCause)
        .containsExactlyInAnyOrder(
            tuple("same-id", "u", Cause.NO_CAUSE),
            tuple("new-id", "first", Cause.INCOMPLETE),
            tuple("new-id", "second", Cause.NO_CAUSE),
            tuple("gone", "u", Cause.INCOMPLETE));
  }

  @Test
  void aBadSiteCannotBeShutOut() {
    PlainRound round = newRound();
    for (int number = 1; number <= 4; number++, round = round.next()) {
      boolean isOut = number >= 3;
      round.start(Model.of(0), "\"exclude\": [" + (isOut ? "\"bad\"" : "") + "]");
      round.send(0, "good", Model.of(1));
      round.send(1, "bad", Model.of(99));

      assertThat(round.complete().awaitResult().floats("w")).containsExactly(isOut ? 1 : 50);
      assertThat(round.awaitReceipts(2))
          .extracting(Receipt::getClient, Receipt::getCause)
          .containsExactlyInAnyOrder(
              tuple("good", Cause.NO_CAUSE), tuple("bad", isOut ? Cause.EXCLUDED : Cause.NO_CAUSE));
    }
  }
}
