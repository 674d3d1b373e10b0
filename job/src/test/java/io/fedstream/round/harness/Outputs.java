package io.fedstream.round.harness;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Message;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Reads what the job wrote about one task. It drops repeats by their id, and fails if two copies of
 * a result, a manifest or a final event differ.
 */
public record Outputs(MemoryBroker broker, String task) {
  private static final List<String> FINAL = List.of(EventTypes.COMPLETED, EventTypes.ABORTED);

  /** Of every task, since a refused command may name none. */
  public Optional<Event> answer(LogRecord command) {
    return distinct(Topic.EVENTS).stream()
        .map(record -> decode(record, Event.newBuilder()).build())
        .filter(event -> event.hasCommandOffset() && event.getCommandOffset() == command.offset())
        .findFirst();
  }

  public List<Event> events(String... types) {
    return distinct(Topic.EVENTS).stream()
        .map(record -> decode(record, Event.newBuilder()).build())
        .filter(event -> event.getTask().equals(task) && List.of(types).contains(event.getType()))
        .toList();
  }

  /** The completed or aborted event. */
  public Optional<Event> ending(long round) {
    List<Event> endings =
        events(FINAL.toArray(String[]::new)).stream().filter(e -> e.getRound() == round).toList();
    assertThat(endings).hasSizeLessThan(2);
    return endings.stream().findFirst();
  }

  /** Of every task, since a bad record may name none. */
  public List<Receipt> receipts() {
    return distinct(Topic.RECEIPTS).stream()
        .map(record -> decode(record, Receipt.newBuilder()).build())
        .toList();
  }

  public List<Receipt> receipts(LogRecord update) {
    return receipts().stream()
        .filter(Receipt::hasPosition)
        .filter(receipt -> receipt.getPosition().getPartition() == update.partition())
        .filter(receipt -> receipt.getPosition().getOffset() == update.offset())
        .toList();
  }

  /** Of a record's receipts, in order. That of an acceptance is {@code NO_CAUSE}. */
  public List<Cause> causes(LogRecord update) {
    return receipts(update).stream().map(Receipt::getCause).toList();
  }

  public Manifest manifest(long round) {
    List<LogRecord> chunks = chunks(Topic.MANIFESTS, round);
    return encoding(chunks.get(0)).decode(join(chunks), Manifest.newBuilder()).build();
  }

  public List<String> members(long round) {
    return manifest(round).getMembersList().stream().map(Member::getClient).toList();
  }

  public boolean hasResult(long round) {
    return broker.records(Topic.RESULTS).stream().anyMatch(record -> isAbout(record, round));
  }

  public byte[] resultBytes(long round) {
    byte[] bytes = join(chunks(Topic.RESULTS, round));
    assertThat(manifest(round).getResult().getSha256()).isEqualTo(Sha256.of(bytes));
    assertThat(ending(round).orElseThrow().getResult()).isEqualTo(manifest(round).getResult());
    return bytes;
  }

  public Map<String, Tensor> result(long round) {
    Bytes bytes = Bytes.wrap(resultBytes(round));
    return Formats.named(manifest(round).getResult().getFormat()).read(bytes);
  }

  /** The first element of the result's tensor {@code w}. */
  public double value(long round) {
    return result(round).get("w").doubleAt(0);
  }

  /** The tickets that a secure round has put to its holders. */
  public Bytes request(long round) {
    return Bytes.wrap(
        join(
            distinct(Topic.RESULTS).stream()
                .filter(
                    record ->
                        isRequest(record)
                            && Long.toString(round).equals(record.text(Headers.ROUND)))
                .toList()));
  }

  /** What compaction would leave. */
  public TaskState taskState() {
    return broker.records(Topic.TASKS).stream()
        .map(record -> decode(record, TaskState.newBuilder()).build())
        .filter(state -> state.getTask().equals(task))
        .reduce((older, newer) -> newer)
        .orElseThrow();
  }

  private List<LogRecord> chunks(Topic topic, long round) {
    List<LogRecord> chunks = distinct(topic).stream().filter(r -> isAbout(r, round)).toList();
    assertThat(chunks).as("%s of round %d", topic, round).isNotEmpty();
    for (int i = 0; i < chunks.size(); i++) {
      assertThat(chunks.get(i).text(Headers.CHUNK)).isEqualTo(i + "/" + chunks.size());
    }
    return chunks;
  }

  private static byte[] join(List<LogRecord> chunks) {
    byte[] whole = Bytes.concat(chunks.stream().map(LogRecord::value).toList()).toArray();
    String digest = Sha256.of(whole);
    assertThat(chunks).allMatch(chunk -> digest.equals(chunk.text(Headers.SHA256)));
    return whole;
  }

  private static boolean isRequest(LogRecord record) {
    return Headers.TYPE_REQUEST.equals(record.text(Headers.TYPE));
  }

  private boolean isAbout(LogRecord record, long round) {
    return !isRequest(record)
        && !Headers.TYPE_STATE.equals(record.text(Headers.TYPE))
        && task.equals(record.text(Headers.TASK))
        && Long.toString(round).equals(record.text(Headers.ROUND));
  }

  private List<LogRecord> distinct(Topic topic) {
    Map<String, LogRecord> byId = new LinkedHashMap<>();
    for (LogRecord record : broker.records(topic)) {
      String id = record.text(Headers.ID);
      if (Headers.TYPE_BASE.equals(record.text(Headers.TYPE))) {
        continue;
      }
      LogRecord first = byId.putIfAbsent(id, record);
      if (first != null && isFinal(topic, record)) {
        assertThat(record.value()).as("a repeat of %s", id).isEqualTo(first.value());
      }
    }
    return List.copyOf(byId.values());
  }

  private static boolean isFinal(Topic topic, LogRecord record) {
    return topic == Topic.EVENTS
        ? FINAL.contains(record.text(Headers.TYPE))
        : topic != Topic.RECEIPTS;
  }

  private static <B extends Message.Builder> B decode(LogRecord record, B builder) {
    return encoding(record).decode(record.value(), builder);
  }

  private static Encoding encoding(LogRecord record) {
    return Encoding.ofContentType(record.text(Headers.CONTENT_TYPE));
  }
}
