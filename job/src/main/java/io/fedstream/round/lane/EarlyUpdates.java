package io.fedstream.round.lane;

import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Early;
import io.fedstream.round.update.LaneInput.Update;

/** Remembers where updates wait for their command, in a few numbers however many there are. */
final class EarlyUpdates {
  private EarlyUpdates() {}

  static void note(LaneState.Builder lane, Update update) {
    if (!lane.hasEarly()) {
      lane.setEarly(
          Early.newBuilder()
              .setFirstOffset(update.offset())
              .setFirstTimestampMs(update.timestampMs())
              .setNewestTimestampMs(update.timestampMs())
              .setLowestRound(update.round()));
    }
    Early.Builder early = lane.getEarlyBuilder();
    if (update.timestampMs() - early.getNewestTimestampMs() > Lane.EARLY_WINDOW_MS) {
      early
          .setBeforePauseTimestampMs(early.getNewestTimestampMs())
          .setAfterPauseOffset(update.offset())
          .setAfterPauseTimestampMs(update.timestampMs());
    }
    early
        .setLastOffset(update.offset())
        .setNewestTimestampMs(Math.max(early.getNewestTimestampMs(), update.timestampMs()))
        .setLowestRound(Math.min(early.getLowestRound(), update.round()))
        .setHighestRound(Math.max(early.getHighestRound(), update.round()));
  }

  /** Whether updates for a round that has not started are waiting, and have not been told. */
  static boolean anyUntold(LaneState.Builder lane) {
    Early early = lane.getEarly();
    return lane.hasEarly()
        && early.getToldOffset() <= early.getLastOffset()
        && (!lane.hasRound() || early.getHighestRound() > lane.getRound());
  }

  /** Stands for any early updates between two offsets. */
  static Early anyBetween(long firstOffset, long lastOffset) {
    return Early.newBuilder()
        .setFirstOffset(firstOffset)
        .setLastOffset(lastOffset)
        .setFirstTimestampMs(Long.MAX_VALUE)
        .setNewestTimestampMs(Long.MAX_VALUE)
        .setHighestRound(Long.MAX_VALUE)
        .build();
  }

  /** Where a rescan begins: at the first early update or at the given time, whichever is later. */
  static long firstOffset(Early early, long oldestTimestampMs, int partition, UpdateLog log) {
    boolean afterPause =
        early.hasBeforePauseTimestampMs() && early.getBeforePauseTimestampMs() < oldestTimestampMs;
    long offset = afterPause ? early.getAfterPauseOffset() : early.getFirstOffset();
    long timestamp = afterPause ? early.getAfterPauseTimestampMs() : early.getFirstTimestampMs();
    if (timestamp >= oldestTimestampMs) {
      return offset;
    }
    long atTime = log.offsetAt(partition, oldestTimestampMs);
    // If no older record is left, nothing shows that the deleted ones had expired.
    boolean mayHaveLost = atTime <= log.startOffset(partition) || atTime > early.getLastOffset();
    return mayHaveLost ? offset : Math.max(offset, atTime);
  }
}
