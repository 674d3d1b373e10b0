package io.fedstream.client.broker;

import io.fedstream.proto.Position;
import io.fedstream.wire.Topic;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** A cursor over one topic, for one thread at a time. It begins at the topic's start. */
public final class TopicReader implements AutoCloseable {
  /** Looks at one record. A value ends the search. */
  public interface Search<T> extends Function<ConsumerRecord<byte[], byte[]>, Optional<T>> {}

  // A position can pass transaction markers and gaps without any record coming back.
  private static final Duration RECHECK = Duration.ofMillis(20);

  private final Broker broker;
  private final Topic topic;
  private final List<TopicPartition> partitions;
  private final Consumer<ByteBuffer, ByteBuffer> consumer;
  private final Deque<Batch> fetched = new ArrayDeque<>();

  /** Where the last seek went, which may be within a batch. */
  private long from;

  private TopicReader(Broker broker, Topic topic, Map<String, Object> settings) {
    this.broker = broker;
    this.topic = topic;
    this.partitions = broker.partitions(topic);
    this.consumer = broker.call(() -> BatchConsumer.open(settings));
    consumer.assign(partitions);
  }

  /** For a cursor that only moves forward, and waits at the end. */
  public static TopicReader following(Broker broker, Topic topic) {
    return new TopicReader(broker, topic, KafkaSettings.consumer(broker.connection()));
  }

  /** For a cursor that jumps about, and seldom waits. */
  public static TopicReader seeking(Broker broker, Topic topic) {
    return new TopicReader(broker, topic, KafkaSettings.seekingConsumer(broker.connection()));
  }

  public void seekToStart() {
    reassign(partitions);
    consumer.seekToBeginning(partitions);
  }

  /** Whatever is written after this returns will be read. */
  public void seekToEnd() {
    reassign(partitions);
    broker.endOffsets(topic).forEach(consumer::seek);
  }

  /** Reads only that partition from here on. */
  public void seekTo(Position position) {
    String name = topic.named(broker.connection().prefix());
    TopicPartition partition = new TopicPartition(name, position.getPartition());
    reassign(List.of(partition));
    from = position.getOffset();
    consumer.seek(partition, from);
  }

  /** Goes on from {@link #positions}. */
  public void seekTo(Map<TopicPartition, Long> positions) {
    reassign(partitions);
    positions.forEach(consumer::seek);
  }

  /** The next offset in each partition, after a {@link #poll}. */
  public Map<TopicPartition, Long> positions() {
    return consumer.assignment().stream()
        .collect(Collectors.toMap(p -> p, p -> broker.call(() -> consumer.position(p))));
  }

  /** Whether each of these {@link #positions} is at or past its partition's end. */
  public static boolean hasReached(
      Map<TopicPartition, Long> positions, Map<TopicPartition, Long> ends) {
    return positions.entrySet().stream()
        .allMatch(next -> next.getValue() >= ends.getOrDefault(next.getKey(), 0L));
  }

  /** Gives every record of one fetch. */
  public void poll(
      Duration patience, java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> action) {
    fetch(patience);
    searchFetched(all(action));
  }

  /** Searches on, waiting for new records. Empty once the deadline has passed. */
  public <T> Optional<T> await(Search<T> search, Deadline deadline) {
    Optional<T> found = searchFetched(search);
    while (found.isEmpty()) {
      fetch(deadline.remaining());
      found = searchFetched(search);
      if (deadline.passed()) {
        break;
      }
    }
    return found;
  }

  /** Searches what the topic holds now, however long that takes while records keep coming. */
  public <T> Optional<T> scan(Search<T> search) {
    Optional<T> found = searchFetched(search);
    if (found.isPresent()) {
      return found;
    }
    Map<TopicPartition, Long> ends = broker.endOffsets(topic);
    Deadline stall = new Deadline(KafkaSettings.stall(broker.connection()));
    while (found.isEmpty() && !reached(ends)) {
      fetch(RECHECK);
      if (!fetched.isEmpty()) {
        stall = new Deadline(KafkaSettings.stall(broker.connection()));
      } else if (stall.passed()) {
        throw stall.missed("Kafka sent nothing from " + topic.named(broker.connection().prefix()));
      }
      found = searchFetched(search);
    }
    return found;
  }

  /** As {@link #scan}, to the end. */
  public void forEach(java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> action) {
    scan(all(action));
  }

  private static Search<Object> all(
      java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> action) {
    return record -> {
      action.accept(record);
      return Optional.empty();
    };
  }

  @Override
  public void close() {
    dropFetched();
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }

  private void reassign(List<TopicPartition> wanted) {
    dropFetched();
    from = 0;
    consumer.assign(wanted);
  }

  private void dropFetched() {
    fetched.forEach(Batch::close);
    fetched.clear();
  }

  private void fetch(Duration patience) {
    fetched.addAll(broker.call(() -> BatchConsumer.batches(consumer.poll(patience))));
  }

  private <T> Optional<T> searchFetched(Search<T> search) {
    Optional<T> found = Optional.empty();
    while (found.isEmpty() && !fetched.isEmpty()) {
      var record = broker.call(() -> Optional.ofNullable(fetched.getFirst().next(from)));
      if (record.isEmpty()) {
        fetched.removeFirst();
      }
      found = record.flatMap(search);
    }
    return found;
  }

  private boolean reached(Map<TopicPartition, Long> ends) {
    return hasReached(positions(), ends);
  }
}
