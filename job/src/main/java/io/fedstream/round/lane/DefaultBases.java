package io.fedstream.round.lane;

import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.LaneInput.Update;

/**
 * The base of a round whose Start names none. Only the publisher knows it, and may learn it after
 * the round has opened, so it writes a notice into every partition. An update with a base header
 * waits for that notice, and the outcome does not depend on when it comes.
 */
final class DefaultBases {
  private final StateStore.Table<Marker> notices;

  DefaultBases(StateStore state) {
    this.notices = state.table("base-notices", Marker.getDefaultInstance());
  }

  /**
   * The first notice for a round holds. A lane that is behind hears it before the round's Start.
   */
  void hear(LaneState.Builder lane, Marker notice) {
    long round = notice.getRound();
    boolean isOver =
        lane.hasRound()
            && (round < lane.getRound() || (round == lane.getRound() && !lane.hasOpen()));
    if (!isOver && notices.get(Long.toString(round)) == null) {
      notices.put(Long.toString(round), notice);
    }
  }

  /** Whether the input has to wait. If it needs the base and need not, the lane now has that. */
  boolean holdsUp(LaneState.Builder lane, LaneInput input) {
    if (!(input instanceof Update update)
        || update.declared().getBase().isEmpty()
        || update.round() != lane.getRound()
        || !lane.getOpenOrBuilder().getChecksBase()
        || lane.getOpenOrBuilder().hasBaseSha256()) {
      return false;
    }
    Marker notice = notices.get(Long.toString(lane.getRound()));
    if (notice != null) {
      lane.getOpenBuilder().setBaseSha256(notice.getBaseSha256());
    }
    return notice == null;
  }

  void forget(long round) {
    notices.remove(Long.toString(round));
  }
}
