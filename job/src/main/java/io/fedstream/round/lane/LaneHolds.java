package io.fedstream.round.lane;

import io.fedstream.Text;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.proto.LaneState;
import io.fedstream.wire.Topic;
import java.util.function.ObjLongConsumer;

/** What of the log a lane would read again, in its present state. */
final class LaneHolds {
  private LaneHolds() {}

  static void report(LaneState lane, Partition partition, UpdateLog log, Holds holds) {
    long expiredBeforeMs = partition.expiredBeforeMs(); // Older ones can no longer be admitted.
    ObjLongConsumer<String> need =
        (reason, offset) -> holds.need(Topic.UPDATES, lane.getPartition(), offset, reason);
    String open = Holds.round(lane.getTask(), lane.getRound()) + " is open";
    holds.readUpTo(Topic.UPDATES, lane.getPartition(), lane.getNextOffset());
    if (lane.hasOpen()) {
      need.accept(open, lane.getOpen().getFirstOffset());
    }
    if (lane.getOpen().hasCarriedOffset()) {
      need.accept(open, lane.getOpen().getCarriedOffset());
    }
    if (lane.hasRescan()) {
      need.accept(open, lane.getRescan().getNextOffset());
    }
    if (lane.hasBacklog()) {
      need.accept(
          "task " + Text.quote(lane.getTask()) + " is catching up",
          lane.getBacklog().getNextOffset());
    }
    if (lane.hasEarly()
        && (lane.hasBacklog() || lane.getEarly().getNewestTimestampMs() >= expiredBeforeMs)) {
      need.accept(
          "updates for task " + Text.quote(lane.getTask()) + " wait for their round",
          firstEarly(lane, expiredBeforeMs, log));
    }
    if (partition.hasOverflowedSince(expiredBeforeMs)) {
      need.accept(
          "updates for very many tasks wait for their round", partition.firstOverflowOffset());
    }
  }

  private static long firstEarly(LaneState lane, long expiredBeforeMs, UpdateLog log) {
    long first = lane.getEarly().getFirstOffset();
    if (expiredBeforeMs < 0) {
      // The partition's time is unknown since a restore, and what had expired may be gone.
      return Math.max(first, log.startOffset(lane.getPartition()));
    }
    if (lane.hasBacklog() || lane.getEarly().getFirstTimestampMs() >= expiredBeforeMs) {
      return first;
    }
    // One older offset stays, to show a rescan that nothing newer was deleted.
    return Math.max(first, log.offsetAt(lane.getPartition(), expiredBeforeMs) - 1);
  }
}
