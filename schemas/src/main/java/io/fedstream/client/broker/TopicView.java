package io.fedstream.client.broker;

import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.jspecify.annotations.Nullable;

/**
 * Feeds a topic's records to an index, in order. After a failure it repeats the last few. Safe for
 * many threads: whoever needs newer records reads for all, and the others wait for that. It
 * connects on first use.
 */
public final class TopicView implements AutoCloseable {
  private static final Duration STEP = Duration.ofMillis(200);

  private final Broker broker;
  private final Topic topic;
  private final boolean skipsPast;
  private final List<Consumer<ConsumerRecord<byte[], byte[]>>> listeners =
      new CopyOnWriteArrayList<>();
  private final FreshValue<Map<TopicPartition, Long>> ends;

  private @Nullable TopicReader reader;
  private volatile Map<TopicPartition, Long> positions = Map.of();
  private volatile long steps;
  private boolean isReading;
  private boolean isClosed;

  private TopicView(Broker broker, Topic topic, boolean skipsPast) {
    this.broker = broker;
    this.topic = topic;
    this.skipsPast = skipsPast;
    this.ends = new FreshValue<>(() -> broker.endOffsets(topic));
  }

  public static TopicView fromStart(Broker broker, Topic topic) {
    return new TopicView(broker, topic, false);
  }

  /** Leaves out what was written before its first use. */
  public static TopicView fromEnd(Broker broker, Topic topic) {
    return new TopicView(broker, topic, true);
  }

  /** Listeners hear of each record in the order in which they were added, and must be quick. */
  public void listen(Consumer<ConsumerRecord<byte[], byte[]>> listener) {
    listeners.add(listener);
  }

  /** Returns once the listeners have had every record that was written before the call. */
  public void catchUp() {
    Map<TopicPartition, Long> wanted = ends.get();
    Map<TopicPartition, Long> reached = null;
    Deadline stall = new Deadline(Duration.ZERO);
    for (long seen = steps; !hasReached(wanted); seen = steps) {
      if (!positions.equals(reached)) {
        reached = positions;
        stall = new Deadline(KafkaSettings.stall(broker.connection()));
      } else if (stall.passed()) {
        throw stall.missed("Kafka sent nothing from " + topic.named(broker.connection().prefix()));
      }
      step(seen, STEP);
    }
  }

  /** Reads on until {@code look} finds something. Empty once the deadline has passed. */
  public <T> Optional<T> await(Supplier<Optional<T>> look, Deadline deadline) {
    while (true) {
      long seen = steps;
      Optional<T> found = look.get();
      if (found.isPresent() || deadline.passed()) {
        return found;
      }
      step(seen, Collections.min(List.of(STEP, deadline.remaining())));
    }
  }

  /** Reads what comes within a moment. For a thread that keeps the index fresh. */
  public void follow() {
    step(steps, STEP);
  }

  @Override
  public synchronized void close() {
    isClosed = true;
    if (!isReading && reader != null) {
      reader.close();
      reader = null;
    }
  }

  private boolean hasReached(Map<TopicPartition, Long> wanted) {
    Map<TopicPartition, Long> reached = positions;
    // An empty topic needs no reader, unless that must fix where the past ends.
    return reached.isEmpty()
        ? !skipsPast && wanted.values().stream().allMatch(end -> end == 0)
        : TopicReader.hasReached(reached, wanted);
  }

  /** Returns at once if anyone has read since the caller saw {@code seen} steps. */
  private void step(long seen, Duration patience) {
    if (takeTurn(seen)) {
      try {
        read(reader == null ? open() : reader, patience);
      } finally {
        endTurn();
      }
    }
  }

  private void read(TopicReader open, Duration patience) {
    boolean isWhole = false;
    try {
      open.poll(patience, record -> listeners.forEach(listener -> listener.accept(record)));
      positions = open.positions();
      isWhole = true;
    } finally {
      if (!isWhole) {
        open.seekTo(positions);
      }
    }
  }

  private TopicReader open() {
    Map<TopicPartition, Long> first =
        skipsPast ? broker.endOffsets(topic) : broker.startOffsets(topic);
    TopicReader opened = TopicReader.following(broker, topic);
    opened.seekTo(first);
    positions = first;
    reader = opened;
    return opened;
  }

  private synchronized boolean takeTurn(long seen) {
    try {
      while (isReading && steps == seen) {
        wait();
      }
    } catch (InterruptedException e) {
      throw broker.explain(new InterruptException(e));
    }
    if (isClosed) {
      throw new IllegalStateException("the client is closed");
    }
    if (steps != seen) {
      return false;
    }
    isReading = true;
    return true;
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // Only this method writes it.
  private synchronized void endTurn() {
    isReading = false;
    steps++;
    notifyAll();
    if (isClosed) {
      close();
    }
  }
}
