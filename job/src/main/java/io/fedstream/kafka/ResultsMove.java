package io.fedstream.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Map.entry;

import com.google.common.primitives.Longs;
import io.fedstream.FedstreamException;
import io.fedstream.kafka.DeletedTasks.Deletion;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Readies the results topic to lose some tasks' records. Kafka deletes only from a partition's
 * start, so the records of all other tasks are written again at its end.
 */
final class ResultsMove {

  private static final String FILLER = "filler";
  private static final int RECORDS_PER_FLUSH = 8;

  /** No chunk is larger. Only compression lets such a record in, and its copy would not fit. */
  private static final int MAX_VALUE_BYTES = 1 << 20;

  private record Place(int partition, long offset, long writtenMs) {}

  private final KafkaAccess kafka;
  private final TopicAdmin admin;
  private final String topic;
  private final Map<String, List<Deletion>> deletions;

  /** A crash between copying and deleting must not double the topic, so only one repeat moves. */
  private final Map<String, Place> newestRepeats = new HashMap<>();

  /** For each partition with deleted records: the first filler after them, if there is one yet. */
  private final Map<Integer, OptionalLong> fillerAfterDeleted = new HashMap<>();

  private long copied;

  ResultsMove(KafkaAccess kafka, TopicAdmin admin, List<Deletion> deletions) {
    this.kafka = kafka;
    this.admin = admin;
    this.topic = kafka.name(Topic.RESULTS);
    this.deletions = deletions.stream().collect(Collectors.groupingBy(Deletion::task));
  }

  /** The offsets before which nothing need stay, or none if the topic has nothing to lose. */
  Optional<List<Long>> run() {
    KafkaLog.scan(kafka, admin, topic, this::survey);
    if (fillerAfterDeleted.isEmpty()) {
      return Optional.empty();
    }
    List<Long> cuts = cuts();
    long retentionMs = admin.retentionMs(topic);
    long expiredBeforeMs = retentionMs < 0 ? 0 : System.currentTimeMillis() - retentionMs;
    try (KafkaOutputLog log = new KafkaOutputLog(kafka)) {
      Consumer<LogRecord> mover =
          record -> {
            if (record.offset() < cuts.get(record.partition()) && stays(record, expiredBeforeMs)) {
              log.append(copy(record));
              if (++copied % RECORDS_PER_FLUSH == 0) {
                log.flush();
              }
            }
          };
      KafkaLog.scan(kafka, admin, topic, mover);
      log.flush();
    }
    return Optional.of(cuts);
  }

  /** A move that a restart has cut short goes on from its filler, and copies nothing twice. */
  private List<Long> cuts() {
    boolean areEnded = fillerAfterDeleted.values().stream().allMatch(OptionalLong::isPresent);
    List<Long> fresh =
        areEnded ? List.of() : new Segments(kafka, admin).end(Topic.RESULTS, ResultsMove::filler);
    return IntStream.range(0, admin.describe(topic).partitions().size())
        .mapToObj(
            partition ->
                fillerAfterDeleted
                    .getOrDefault(partition, OptionalLong.of(0))
                    .orElseGet(() -> fresh.get(partition)))
        .toList();
  }

  private void survey(LogRecord record) {
    if (isDeleted(record)) {
      fillerAfterDeleted.put(record.partition(), OptionalLong.empty());
    } else if (text(record, Headers.TYPE).equals(FILLER)) {
      fillerAfterDeleted.replace(
          record.partition(), OptionalLong.empty(), OptionalLong.of(record.offset()));
    } else if (!text(record, Headers.SHA256).isEmpty()) {
      newestRepeats.merge(
          identity(record), place(record), (a, b) -> b.writtenMs() >= a.writtenMs() ? b : a);
    }
  }

  /** A record that came after the survey is in no map, or is newer than the one that is. */
  private boolean stays(LogRecord record, long expiredBeforeMs) {
    Place place = place(record);
    Place newest = newestRepeats.getOrDefault(identity(record), place);
    return !isDeleted(record)
        && !record.isOversize()
        && record.value().length <= MAX_VALUE_BYTES
        && !text(record, Headers.TYPE).equals(FILLER)
        && (place.writtenMs() >= expiredBeforeMs || text(record, Headers.FIRST_WRITTEN).isEmpty())
        && (place.equals(newest) || place.writtenMs() > newest.writtenMs());
  }

  private boolean isDeleted(LogRecord record) {
    String task = text(record, Headers.TASK);
    Long round = Longs.tryParse(text(record, Headers.ROUND));
    boolean isUpload = round == null || text(record, Headers.TYPE).equals(Headers.TYPE_BASE);
    return deletions.getOrDefault(task.isEmpty() ? key(record) : task, List.of()).stream()
        .anyMatch(
            deletion ->
                isUpload
                    ? deletion.isExact() && place(record).writtenMs() < deletion.atMs()
                    : Objects.requireNonNull(round) <= deletion.throughRound());
  }

  private static String identity(LogRecord record) {
    return String.join(
        "\n",
        key(record),
        text(record, Headers.SHA256),
        text(record, Headers.CHUNK),
        text(record, Headers.ID));
  }

  private static Place place(LogRecord record) {
    return new Place(record.partition(), record.offset(), record.firstWrittenMs());
  }

  private static OutRecord copy(LogRecord record) {
    List<Map.Entry<String, String>> headers = new ArrayList<>();
    for (LogRecord.Header header : record.headers()) {
      if (header.value() != null && !header.name().equals(Headers.FIRST_WRITTEN)) {
        headers.add(entry(header.name(), new String(header.value(), UTF_8)));
      }
    }
    headers.add(entry(Headers.FIRST_WRITTEN, Long.toString(place(record).writtenMs())));
    return new OutRecord(Topic.RESULTS, record.partition(), key(record), record.value(), headers);
  }

  /** It has every header that a reader of results may expect, and belongs to no task. */
  private static OutRecord filler(int partition) {
    return new OutRecord(
        Topic.RESULTS,
        partition,
        "",
        new byte[0],
        List.of(
            entry(Headers.TASK, ""),
            entry(Headers.ROUND, "0"),
            entry(Headers.TYPE, FILLER),
            entry(Headers.FORMAT, ""),
            entry(Headers.CHUNK, Chunk.WHOLE.toString()),
            entry(Headers.SHA256, Sha256.of(new byte[0])),
            entry(Headers.ID, FILLER)));
  }

  private static String key(LogRecord record) {
    return record.key() == null ? "" : new String(record.key(), UTF_8);
  }

  private static String text(LogRecord record, String header) {
    try {
      return Objects.requireNonNullElse(record.text(header), "");
    } catch (FedstreamException twoValues) {
      return "";
    }
  }
}
