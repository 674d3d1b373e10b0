package io.fedstream.round.lane;

import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.LaneInput.Update;
import java.time.Duration;

/**
 * What the lanes of one partition share, to bound what any writer can make them hold and read. None
 * of it is in a checkpoint, and no outcome depends on it.
 *
 * <p>Past a limit on the lanes of tasks that have never started, the partition <i>overflows</i>: it
 * notes no further tasks, and each first Start searches the log by time instead. Half of the lanes
 * stay for as long as an overflow matters, and a restore that finds that many assumes one.
 *
 * <p>{@link Expiring} also reads other tasks' records, so many task names could multiply the
 * reading. It therefore draws on one <i>credit</i>, which new records refill.
 */
final class Partition {
  private static final int MAX_UNSTARTED = 10_000;
  private static final long MAX_CREDIT_BYTES = 1L << 30;
  private static final long FORGET_AFTER_MS = Duration.ofHours(1).toMillis();
  private static final long UNKNOWN = Long.MAX_VALUE;

  private long newestRecordMs;
  private long lastActiveMs = UNKNOWN;
  private int lanesWithChecks;
  private int unstartedLanes;
  private long firstOverflowOffset;
  private long lastOverflowMs = Long.MIN_VALUE;
  private long debtBytes;

  void sawRecord(LaneInput input, Outbox clock) {
    newestRecordMs = input.timestampMs();
    // Only an expiry check asks, and never about the time before it was set.
    lastActiveMs = lanesWithChecks > 0 ? clock.nowMs() : 0;
    if (lastOverflowMs == UNKNOWN) { // It can only lie before the first record that is read.
      lastOverflowMs = newestRecordMs;
    }
    if (debtBytes > 0 && input instanceof Update update) {
      debtBytes = Math.max(0, debtBytes - Lane.RECORD_OVERHEAD_BYTES - update.value().length);
    }
  }

  /** Adds a lane with a sign of 1, and takes it out with -1. One with no state has no task. */
  void count(LaneState lane, int sign) {
    unstartedLanes += lane.hasLastMarkerOffset() || lane.getTask().isEmpty() ? 0 : sign;
    lanesWithChecks += lane.hasExpiryCheckMs() ? sign : 0;
  }

  /** After each lane that a restore has counted. */
  void restored() {
    if (unstartedLanes >= MAX_UNSTARTED / 2) {
      lastOverflowMs = UNKNOWN;
    }
  }

  /** Whether it has been quiet since then, or is read up to then. */
  boolean isUpToDate(long recentMs, long nowMs) {
    lastActiveMs = lastActiveMs == UNKNOWN ? nowMs : lastActiveMs;
    return lastActiveMs <= recentMs || newestRecordMs > recentMs;
  }

  /** Negative until a record has come. */
  long expiredBeforeMs() {
    return newestRecordMs - FORGET_AFTER_MS;
  }

  /** For the first update of a task. Returns whether it gets no lane. */
  boolean overflowsWith(LaneInput update) {
    if (unstartedLanes < MAX_UNSTARTED) {
      return false;
    }
    if (!hasOverflowedSince(expiredBeforeMs())) {
      firstOverflowOffset = update.offset();
    }
    lastOverflowMs = Math.max(lastOverflowMs, update.timestampMs());
    return true;
  }

  boolean hasOverflowedSince(long timeMs) {
    return lastOverflowMs >= timeMs;
  }

  long firstOverflowOffset() {
    return firstOverflowOffset;
  }

  boolean mayForgetLane() {
    return unstartedLanes > MAX_UNSTARTED / 2 || !hasOverflowedSince(expiredBeforeMs());
  }

  boolean hasCredit() {
    return debtBytes <= MAX_CREDIT_BYTES;
  }

  void drawCredit(LogRecord record) {
    debtBytes += Lane.RECORD_OVERHEAD_BYTES + record.value().length;
  }
}
