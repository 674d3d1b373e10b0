package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.header;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.wire.Sha256;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/** One round as the wire contract spells it: JSON commands and text headers. */
record PlainRound(Wire wire, String task, long number) {
  PlainRound next() {
    return new PlainRound(wire, task, number + 1);
  }

  ProducerRecord<String, byte[]> command(String fields) {
    String json = "{\"task\": \"%s\", \"round\": %d, %s}".formatted(task, number, fields);
    var record = new ProducerRecord<>(wire.topic("commands"), task, json.getBytes(UTF_8));
    record.headers().add("content-type", "application/json".getBytes(UTF_8));
    return record;
  }

  /** A mean over tensors like these. Each of {@code more} is a field, in JSON. */
  ProducerRecord<String, byte[]> startCommand(Model like, String... more) {
    List<String> fields = new ArrayList<>(List.of(more));
    fields.add("\"tensors\": " + like.declaration());
    fields.add("\"rule\": {\"mean\": {}}");
    fields.add("\"inputFormat\": \"safetensors\", \"outputFormat\": \"safetensors\"");
    return command("\"start\": {" + String.join(", ", fields) + "}");
  }

  /** Returns once every lane has opened the round. */
  PlainRound start(Model like, String... more) {
    wire.send(startCommand(like, more));
    awaitEvent("started");
    return this;
  }

  PlainRound complete() {
    wire.send(command("\"complete\": {}"));
    return this;
  }

  /** Returns once every lane has handled all that was sent before. */
  RoundStatus status() {
    String id = UUID.randomUUID().toString();
    wire.send(command("\"status\": {}, \"commandId\": \"" + id + "\""));
    return awaitEvent("a status", event -> event.getCommandId().equals(id)).getStatus();
  }

  /** With a null partition the producer chooses. Headers are names and values in turn. */
  ProducerRecord<String, byte[]> update(
      Integer partition, String client, byte[] value, String... headers) {
    var record = new ProducerRecord<>(wire.topic("updates"), partition, client, value);
    record.headers().add("task", task.getBytes(UTF_8));
    record.headers().add("round", Long.toString(number).getBytes(UTF_8));
    for (int i = 0; i < headers.length; i += 2) {
      record.headers().add(headers[i], headers[i + 1].getBytes(UTF_8));
    }
    return record;
  }

  List<ProducerRecord<String, byte[]>> chunks(
      Integer partition, String client, String upload, Model model, int count) {
    byte[] bytes = model.bytes();
    List<ProducerRecord<String, byte[]>> chunks = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      byte[] part =
          Arrays.copyOfRange(bytes, bytes.length * i / count, bytes.length * (i + 1) / count);
      chunks.add(update(partition, client, part, "chunk", i + "/" + count, "upload", upload));
    }
    return chunks;
  }

  RecordMetadata send(Integer partition, String client, Model model) {
    return wire.send(update(partition, client, model.bytes()));
  }

  PlainRound score(String client, double fit) {
    wire.send(update(0, client, new byte[0], "type", "score", "metrics", "{\"fit\": " + fit + "}"));
    return this;
  }

  Event awaitEvent(String type) {
    return awaitEvent(type, event -> event.getType().equals(type));
  }

  /** The event that says completed or aborted. */
  Event awaitEnd() {
    return awaitEvent("the end", e -> List.of("completed", "aborted").contains(e.getType()));
  }

  /** One for each id, once there are at least this many. */
  List<Receipt> awaitReceipts(int count) {
    return wire.readUntil(
        count + " receipts of " + this, this::receipts, receipts -> receipts.size() >= count);
  }

  Model awaitResult() {
    Event end = awaitEnd();
    assertThat(end.getType()).as("%s", end).isEqualTo("completed");
    byte[] file = awaitFile("results");
    assertThat(Sha256.of(file)).isEqualTo(end.getResult().getSha256());
    return Model.read(file);
  }

  Manifest awaitManifest() {
    return parse(Manifest.parser(), awaitFile("manifests"));
  }

  List<String> awaitMembers() {
    return awaitManifest().getMembersList().stream().map(Member::getClient).toList();
  }

  /** Joins the chunks of a result or a manifest, and checks the digest. */
  byte[] awaitFile(String kind) {
    var chunks = wire.readUntil(kind + " of " + this, () -> byId(kind), PlainRound::isWhole);
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    chunks.forEach(chunk -> file.writeBytes(chunk.value()));
    for (int i = 0; i < chunks.size(); i++) {
      assertThat(header(chunks.get(i), "chunk")).isEqualTo(i + "/" + chunks.size());
      assertThat(header(chunks.get(i), "sha256")).isEqualTo(Sha256.of(file.toByteArray()));
    }
    return file.toByteArray();
  }

  /** This round's records so far, repeats included. */
  List<ConsumerRecord<String, byte[]>> seen(String kind) {
    return wire.seen(kind).stream().filter(this::isMine).toList();
  }

  static <T> T parse(Parser<T> parser, byte[] bytes) {
    try {
      return parser.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      throw new AssertionError(e);
    }
  }

  @Override
  public String toString() {
    return "round " + number + " of " + task;
  }

  private Event awaitEvent(String what, Predicate<Event> wanted) {
    return wire
        .readUntil(what + " of " + this, this::events, events -> events.stream().anyMatch(wanted))
        .stream()
        .filter(wanted)
        .findFirst()
        .orElseThrow();
  }

  private List<Event> events() {
    return seen("events").stream().map(record -> parse(Event.parser(), record.value())).toList();
  }

  private List<Receipt> receipts() {
    return byId("receipts").stream().map(r -> parse(Receipt.parser(), r.value())).toList();
  }

  private List<ConsumerRecord<String, byte[]>> byId(String kind) {
    Map<String, ConsumerRecord<String, byte[]>> first = new LinkedHashMap<>();
    seen(kind).forEach(record -> first.putIfAbsent(header(record, "id"), record));
    return List.copyOf(first.values());
  }

  private boolean isMine(ConsumerRecord<String, byte[]> record) {
    return task.equals(header(record, "task"))
        && Long.toString(number).equals(header(record, "round"));
  }

  private static boolean isWhole(List<ConsumerRecord<String, byte[]>> chunks) {
    return !chunks.isEmpty() && header(chunks.get(0), "chunk").endsWith("/" + chunks.size());
  }
}
