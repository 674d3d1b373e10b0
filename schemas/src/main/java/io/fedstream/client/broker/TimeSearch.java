package io.fedstream.client.broker;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.OffsetAndTimestamp;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Finds an offset by time. To answer that, a broker expands the whole batch at that time onto its
 * heap. So the batch is first found by bisection, and the broker is not asked if it is compressed.
 */
public final class TimeSearch implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  private final Consumer<ByteBuffer, ByteBuffer> consumer;

  public TimeSearch(Map<?, ?> consumerSettings) {
    Map<Object, Object> settings = new HashMap<>(consumerSettings);
    // A fetch always brings one whole batch, which is all that is needed.
    settings.put(ConsumerConfig.MAX_PARTITION_FETCH_BYTES_CONFIG, "1");
    settings.put(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG, "0");
    settings.put(ConsumerConfig.AUTO_OFFSET_RESET_CONFIG, "earliest");
    consumer = BatchConsumer.openUnfiltered(settings);
  }

  /** The first offset with this timestamp or a later one, or {@link Long#MAX_VALUE}. */
  public long offsetAt(TopicPartition partition, long timestampMs) {
    consumer.assign(List.of(partition));
    long start = startOf(partition);
    long low = start;
    long high = Objects.requireNonNull(consumer.endOffsets(List.of(partition)).get(partition));
    Batch found = null;
    // The start comes first, since most questions are about a time before it.
    for (long probe = low; low < high; probe = low + (high - low) / 2) {
      Batch batch = batchFrom(partition, probe);
      if (batch == null) {
        low = Math.max(probe + 1, startOf(partition));
      } else if (batch.newestTimestampMs() < timestampMs) {
        low = batch.endOffset();
      } else {
        found = batch;
        high = Math.min(probe, batch.firstOffset());
      }
    }
    if (found != null && found.isCompressed()) {
      return Math.max(start, found.firstOffset());
    }
    // Unlike bisection, this is exact where a broker's clock has stepped back.
    OffsetAndTimestamp exact =
        consumer.offsetsForTimes(Map.of(partition, timestampMs)).get(partition);
    return exact == null ? Long.MAX_VALUE : exact.offset();
  }

  @Override
  public void close() {
    consumer.close();
  }

  private long startOf(TopicPartition partition) {
    return Objects.requireNonNull(consumer.beginningOffsets(List.of(partition)).get(partition));
  }

  /** Null if retention has just deleted the offset. */
  private @Nullable Batch batchFrom(TopicPartition partition, long offset) {
    consumer.seek(partition, offset);
    Deadline deadline = new Deadline(PATIENCE);
    while (!deadline.passed()) {
      List<Batch> batches = BatchConsumer.batches(consumer.poll(Duration.ofMillis(100)));
      if (!batches.isEmpty()) {
        return batches.get(0);
      }
      if (consumer.position(partition) != offset) {
        return null;
      }
    }
    throw new TimeoutException("could not read offset " + offset + " of " + partition);
  }
}
