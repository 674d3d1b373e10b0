package io.fedstream.round.lane;

import io.fedstream.round.machine.Outbox;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Early;
import io.fedstream.round.update.LaneInput.Signed;
import java.time.Duration;

/**
 * Lets a lane forget the early updates of a task that never starts, without changing any outcome.
 *
 * <p>They are forgotten once their partition holds a record that is an hour newer. A Start that
 * still admits them must then be much older than its marker, as after an outage, and for such a
 * Start the lane searches the log by time. The margin allows a broker's clock to step back.
 */
record Expiry(Outbox out, UpdateLog log) {
  private static final long PROMPT_MARKER_MS = Duration.ofMinutes(5).toMillis();
  private static final long CHECK_INTERVAL_MS = Duration.ofMinutes(1).toMillis();

  /**
   * Whether a Start's marker would have come by now: the partition is quiet, or read up to date.
   */
  boolean isUpToDate(Partition partition) {
    return partition.isUpToDate(out.nowMs() - CHECK_INTERVAL_MS, out.nowMs());
  }

  /** Updates before this time have waited too long, with a margin for the broker's clock. */
  long overdueBeforeMs() {
    return out.nowMs() - Lane.EARLY_WINDOW_MS - CHECK_INTERVAL_MS;
  }

  /** Makes sure of a later check, if the task has had no marker or updates wait for one. */
  void watch(LaneState.Builder lane) {
    boolean isNeeded = !lane.hasLastMarkerOffset() || EarlyUpdates.anyUntold(lane);
    if (isNeeded && !lane.hasExpiryCheckMs()) {
      lane.setExpiryCheckMs(out.nowMs() + CHECK_INTERVAL_MS);
      out.wakeAt(lane.getExpiryCheckMs());
    } else if (!isNeeded && lane.getExpiryCheckMs() > out.nowMs() + 1) {
      // An earlier timer may also be the one by which the lane gives way.
      out.cancelWake(lane.getExpiryCheckMs());
      lane.clearExpiryCheckMs();
    }
  }

  boolean hasExpired(LaneState.Builder lane, Partition partition) {
    return !lane.hasLastMarkerOffset()
        && !EarlyUpdates.anyUntold(lane)
        && partition.mayForgetLane()
        && lane.getEarly().getNewestTimestampMs() < partition.expiredBeforeMs();
  }

  /** At the task's first marker: widens the early updates by any that may have been forgotten. */
  void recall(LaneState.Builder lane, Partition partition, Signed start) {

    long commandMs = start.marker().getCommandTimestampMs();
    long oldestMs = commandMs - Lane.EARLY_WINDOW_MS;
    if (start.timestampMs() - commandMs <= PROMPT_MARKER_MS
        && !partition.hasOverflowedSince(oldestMs)) {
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
