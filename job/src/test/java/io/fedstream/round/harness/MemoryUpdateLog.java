package io.fedstream.round.harness;

import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.wire.Topic;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads one of the broker's topics again. It counts the reads, and can be made to fail. */
public final class MemoryUpdateLog implements ResultLog {
  /** Stands for any failure that says nothing about the log. */
  public static final class Unreachable extends RuntimeException {
    private static final long serialVersionUID = 1L;
  }

  private final MemoryBroker broker;
  private final Topic topic;
  private long reads;
  private long failingRead = -1;

  public MemoryUpdateLog(MemoryBroker broker) {
    this(broker, Topic.UPDATES);
  }

  public MemoryUpdateLog(MemoryBroker broker, Topic topic) {
    this.topic = topic;
    this.broker = broker;
  }

  public long reads() {
    return reads;
  }

  /** Lets this many more reads succeed, and fails the one after them. */
  public void failAfter(long moreReads) {
    failingRead = reads + moreReads;
  }

  @Override
  public @Nullable LogRecord next(int partition, long from, long last) {
    if (reads++ == failingRead) {
      throw new Unreachable();
    }
    if (from < startOffset(partition)) {
      throw new Deleted(partition, from);
    }
    LogRecord record = broker.partition(topic, partition).atOrAfter(from);
    return record == null || record.offset() > last ? null : record;
  }

  @Override
  public long offsetAt(int partition, long timestampMs) {
    return broker.partition(topic, partition).records().stream()
        .filter(record -> record.timestampMs() >= timestampMs)
        .mapToLong(LogRecord::offset)
        .findFirst()
        .orElse(Long.MAX_VALUE);
  }

  @Override
  public long startOffset(int partition) {
    return broker.partition(topic, partition).startOffset();
  }

  @Override
  public List<Long> endOffsets() {
    return List.of(broker.partition(topic, 0).endOffset());
  }
}
