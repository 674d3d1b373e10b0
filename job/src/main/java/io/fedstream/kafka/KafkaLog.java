package io.fedstream.kafka;

import io.fedstream.client.broker.Batch;
import io.fedstream.client.broker.BatchConsumer;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.client.broker.TimeSearch;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.wire.Chunk;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TimeoutException;
import org.jspecify.annotations.Nullable;

/** Reads a topic at any offset, and quickly in order. It connects when it is first needed. */
public final class KafkaLog implements ResultLog, AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(100);
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  /** Less than a chunk, so that a fetch brings that chunk and no part of the next. */
  private static final int SCATTERED_FETCH_BYTES = 256 << 10;

  /** A seek wastes what has been fetched, or is under way. Beyond this, reading on costs more. */
  private static final int MAX_GAP = 1_000;

  private final KafkaAccess kafka;
  private final Map<String, Object> properties;
  private final String topic;
  private final Deque<Batch> fetched = new ArrayDeque<>();
  private @Nullable KafkaConsumer<ByteBuffer, ByteBuffer> consumer;
  private @Nullable TimeSearch times;
  private int assigned = -1;
  private int passableBytes = 2 * Chunk.BYTES;
  private int lastBatchBytes;

  /** {@link #fetched} holds every record from here up to the consumer's position. */
  private long fetchedFrom;

  public KafkaLog(KafkaAccess kafka, String topic) {
    // Read now: in the middle of a re-read, a bad properties file would pass for a bad update.
    this.properties = kafka.consumer();
    // A read-ahead that waits at the end of the log would hold up the fetch after a seek.
    properties.put(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG, "5");
    this.kafka = kafka;
    this.topic = topic;
  }

  /** One that never reads ahead, for a reader that jumps about. */
  public static KafkaLog forScatteredReads(KafkaAccess kafka, String topic) {
    KafkaLog log = new KafkaLog(kafka, topic);
    // The consumer fetches ahead only once a poll has found the end of the last fetch.
    log.properties.put(ConsumerConfig.MAX_POLL_RECORDS_CONFIG, "1");
    log.properties.put(
        ConsumerConfig.MAX_PARTITION_FETCH_BYTES_CONFIG, Integer.toString(SCATTERED_FETCH_BYTES));
    // Each change of partition would register its metrics with JMX anew.
    log.properties.put(ConsumerConfig.METRIC_REPORTER_CLASSES_CONFIG, "");
    log.passableBytes = SCATTERED_FETCH_BYTES;
    return log;
  }

  /** Reads all that the topic holds now, one partition after another. */
  static void scan(KafkaAccess kafka, TopicAdmin admin, String topic, Consumer<LogRecord> reader) {
    scanSince(0, kafka, admin, topic, reader);
  }

  /** Begins each partition at its first record with this timestamp or a later one. */
  public static void scanSince(
      long timestampMs,
      KafkaAccess kafka,
      TopicAdmin admin,
      String topic,
      Consumer<LogRecord> reader) {
    int partitions = admin.describe(topic).partitions().size();
    List<Long> starts = admin.startOffsets(topic, partitions);
    List<Long> ends = admin.endOffsets(topic, partitions);
    try (KafkaLog log = new KafkaLog(kafka, topic)) {
      for (int partition = 0; partition < partitions; partition++) {
        long last = ends.get(partition) - 1;
        long first = timestampMs > 0 ? log.offsetAt(partition, timestampMs) : starts.get(partition);
        LogRecord record = first > last ? null : log.next(partition, first, last);
        for (; record != null; record = log.next(partition, record.offset() + 1, last)) {
          reader.accept(record);
        }
      }
    }
  }

  @Override
  public @Nullable LogRecord next(int partition, long from, long last) {
    TopicPartition source = new TopicPartition(topic, partition);
    if (partition != assigned
        || from < fetchedFrom
        || from - consumer().position(source) > MAX_GAP) {
      consumer().assign(List.of(source));
      consumer().seek(source, from);
      dropBefore(Long.MAX_VALUE);
      assigned = partition;
    }
    fetchedFrom = from;
    long passed = lastBatchBytes;
    for (long wanted = from; ; ) {
      dropBefore(wanted);
      Batch batch = fetched.peekFirst();
      if (batch == null) {
        long position = consumer().position(source);
        if (position > last) {
          return null;
        }
        if (position < from && passed >= passableBytes) {
          consumer().seek(source, from);
        }
        fetch(source, from);
        passed += fetched.stream().mapToLong(Batch::storedBytes).sum();
        lastBatchBytes = fetched.isEmpty() ? 0 : fetched.getLast().storedBytes();
      } else if (batch.firstOffset() > last) {
        return null;
      } else {
        ConsumerRecord<byte[], byte[]> record = batch.read(wanted);
        if (record != null) {
          return record.offset() > last ? null : KafkaAccess.fromKafka(record);
        }
        wanted = batch.endOffset(); // Compaction has taken the rest of it.
      }
    }
  }

  private void dropBefore(long offset) {
    while (!fetched.isEmpty() && fetched.getFirst().endOffset() <= offset) {
      fetched.removeFirst().close();
    }
  }

  /** Returns once the position has moved, which transaction markers do without giving a record. */
  private void fetch(TopicPartition source, long wanted) {
    long position = consumer().position(source);
    long giveUp = System.nanoTime() + PATIENCE.toNanos();
    while (consumer().position(source) == position) {
      if (System.nanoTime() - giveUp > 0) {
        throw new TimeoutException(
            OpenTransactions.append(
                "could not read offset " + position + " of " + source,
                OpenTransactions.of(kafka::admin, List.of(topic))));
      }
      try {
        fetched.addAll(BatchConsumer.batches(consumer().poll(POLL)));
      } catch (OffsetOutOfRangeException e) {
        if (position < wanted) {
          consumer().seek(source, wanted); // Only the gap may be gone.
          return;
        }
        assigned = -1;
        if (position < startOffset(source.partition())) {
          throw new Deleted(source.partition(), position);
        }
        throw e;
      }
    }
  }

  @Override
  public long offsetAt(int partition, long timestampMs) {
    if (times == null) {
      times = new TimeSearch(properties);
    }
    return times.offsetAt(new TopicPartition(topic, partition), timestampMs);
  }

  @Override
  public long startOffset(int partition) {
    TopicPartition source = new TopicPartition(topic, partition);
    return Objects.requireNonNull(consumer().beginningOffsets(List.of(source)).get(source));
  }

  @Override
  public List<Long> endOffsets() {
    List<TopicPartition> all =
        IntStream.range(0, consumer().partitionsFor(topic).size())
            .mapToObj(partition -> new TopicPartition(topic, partition))
            .toList();
    return all.stream().map(consumer().endOffsets(all)::get).toList();
  }

  private KafkaConsumer<ByteBuffer, ByteBuffer> consumer() {
    if (consumer == null) {
      consumer = BatchConsumer.open(properties);
    }
    return consumer;
  }

  @Override
  public void close() {
    dropBefore(Long.MAX_VALUE);
    if (times != null) {
      times.close();
    }
    if (consumer != null) {
      consumer.close();
    }
  }
}
