package io.fedstream.round.lane;

import io.fedstream.round.machine.Outbox;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Early;
import io.fedstream.round.update.LaneInput.Signed;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/**
 * Lets a lane forget the early updates of a task that never starts, without changing any outcome.
 *
 * <p>They are forgotten once their partition holds a record that is an hour newer. A Start that
 * still admits them must then be much older than its marker, as after an outage, and for such a
 * Start the lane searches the log by time. The margin allows a broker's clock to step back.
 */
final class Expiry {
  private static final long FORGET_AFTER_MS = Duration.ofHours(1).toMillis();
  private static final long PROMPT_MARKER_MS = Duration.ofMinutes(5).toMillis();
  private static final long CHECK_INTERVAL_MS = Duration.ofMinutes(1).toMillis();

  private final Map<Integer, Long> timeOfPartition = new HashMap<>();
  private final Map<Integer, Long> lastActiveMs = new HashMap<>();
  private final Outbox out;
  private final UpdateLog log;
  private final UnstartedTasks unstarted;

  Expiry(Outbox out, UpdateLog log, UnstartedTasks unstarted) {
    this.unstarted = unstarted;
    this.out = out;
    this.log = log;
  }

  void sawRecord(int partition, long timestampMs) {
    timeOfPartition.put(partition, timestampMs);
    lastActiveMs.put(partition, out.nowMs());
  }

  /**
   * Whether a Start's marker would have come by now: the partition is quiet, or read up to date.
   */
  boolean isUpToDate(int partition) {
    long recentMs = out.nowMs() - CHECK_INTERVAL_MS;
    return lastActiveMs.computeIfAbsent(partition, unused -> out.nowMs()) <= recentMs
        || timeOfPartition.getOrDefault(partition, 0L) > recentMs;
  }

  /** Updates before this time have waited too long, with a margin for the broker's clock. */
  long overdueBeforeMs() {
    return out.nowMs() - Lane.EARLY_WINDOW_MS - CHECK_INTERVAL_MS;
  }

  /** Makes sure of a later check, if the task has had no marker or updates wait for one. */
  void watch(LaneState.Builder lane) {
    boolean isNeeded = !lane.hasLastMarkerOffset() || OverdueUpdates.anyUntold(lane);
    if (isNeeded && !lane.hasExpiryCheckMs()) {
      lane.setExpiryCheckMs(out.nowMs() + CHECK_INTERVAL_MS);
      out.wakeAt(lane.getExpiryCheckMs());
    } else if (!isNeeded && lane.getExpiryCheckMs() > out.nowMs() + 1) {
      // An earlier timer may also be the one by which the lane gives way.
      out.cancelWake(lane.getExpiryCheckMs());
      lane.clearExpiryCheckMs();
    }
  }

  boolean hasExpired(LaneState.Builder lane) {
    return !lane.hasLastMarkerOffset()
        && !OverdueUpdates.anyUntold(lane)
        && unstarted.mayForget(lane.getPartition(), expiredBeforeMs(lane.getPartition()))
        && lane.getEarly().getNewestTimestampMs() < expiredBeforeMs(lane.getPartition());
  }

  long expiredBeforeMs(int partition) {
    return timeOfPartition.getOrDefault(partition, 0L) - FORGET_AFTER_MS;
  }

  /** At the task's first marker: widens the early updates by any that may have been forgotten. */
  void recall(LaneState.Builder lane, Signed start) {

    long commandMs = start.marker().getCommandTimestampMs();
    long oldestMs = commandMs - Lane.EARLY_WINDOW_MS;
    if (start.timestampMs() - commandMs <= PROMPT_MARKER_MS
        && !unstarted.hasOverflowedSince(lane.getPartition(), oldestMs)) {
      return;
    }
    long first =
        Math.max(
            start.marker().getFirstUpdateOffset(), log.offsetAt(lane.getPartition(), oldestMs));
    if (lane.hasEarly() && lane.getEarly().getNewestTimestampMs() >= oldestMs) {
      first =
          Math.min(
              first, EarlyUpdates.firstOffset(lane.getEarly(), oldestMs, lane.getPartition(), log));
    }
    if (first < start.offset()) {
      lane.setEarly(
          Early.newBuilder()
              .setFirstOffset(first)
              .setFirstTimestampMs(oldestMs)
              .setLastOffset(start.offset() - 1)
              .setNewestTimestampMs(start.timestampMs())
              .setHighestRound(Long.MAX_VALUE));
    }
  }
}
