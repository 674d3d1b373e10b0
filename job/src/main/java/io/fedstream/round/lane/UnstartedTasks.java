package io.fedstream.round.lane;

import io.fedstream.round.machine.Holds;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.update.LaneInput;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.Map;

/**
 * Bounds the lanes of tasks that have never started, which any writer can create. Past the limit a
 * partition <i>overflows</i>: it notes no further tasks, and each first Start searches the log by
 * time instead. So no outcome depends on the limit.
 *
 * <p>An overflow is in no checkpoint. Half of the lanes stay for as long as it matters, and a
 * restore that finds that many assumes one.
 */
final class UnstartedTasks {
  static final int MAX_PER_PARTITION = 10_000;

  private static final class Partition {
    int lanes;
    long firstOverflowOffset;
    long lastOverflowMs = Long.MIN_VALUE;
  }

  private final Map<Integer, Partition> partitions = new HashMap<>();

  /** A lane with no state is the default instance. */
  void change(LaneState before, LaneState after) {
    if (isUnstarted(before) != isUnstarted(after)) {
      LaneState lane = isUnstarted(after) ? after : before;
      of(lane.getPartition()).lanes += isUnstarted(after) ? 1 : -1;
    }
  }

  void restored(LaneState lane) {
    change(LaneState.getDefaultInstance(), lane);
    Partition partition = of(lane.getPartition());
    if (partition.lanes >= MAX_PER_PARTITION / 2) {
      partition.lastOverflowMs = Long.MAX_VALUE;
    }
  }

  /** After a restore, an overflow can only lie before the first record that is read. */
  void sawRecord(LaneInput input) {
    Partition partition = of(input.partition());
    if (partition.lastOverflowMs == Long.MAX_VALUE) {
      partition.lastOverflowMs = input.timestampMs();
    }
  }

  /** For the first update of a task. Returns whether it gets no lane. */
  boolean overflowsWith(LaneInput update, long expiredBeforeMs) {
    Partition partition = of(update.partition());
    if (partition.lanes < MAX_PER_PARTITION) {
      return false;
    }
    if (partition.lastOverflowMs < expiredBeforeMs) {
      partition.firstOverflowOffset = update.offset();
    }
    partition.lastOverflowMs = Math.max(partition.lastOverflowMs, update.timestampMs());
    return true;
  }

  boolean hasOverflowedSince(int partition, long timeMs) {
    return of(partition).lastOverflowMs >= timeMs;
  }

  boolean mayForget(int partition, long expiredBeforeMs) {
    return of(partition).lanes > MAX_PER_PARTITION / 2
        || !hasOverflowedSince(partition, expiredBeforeMs);
  }

  void reportHolds(int partition, long expiredBeforeMs, Holds holds) {
    if (hasOverflowedSince(partition, expiredBeforeMs)) {
      holds.need(
          Topic.UPDATES,
          partition,
          of(partition).firstOverflowOffset,
          "updates for very many tasks wait for their round");
    }
  }

  private Partition of(int partition) {
    return partitions.computeIfAbsent(partition, unused -> new Partition());
  }

  private static boolean isUnstarted(LaneState lane) {
    return !lane.getTask().isEmpty() && !lane.hasLastMarkerOffset();
  }
}
