package io.fedstream.round.lane;

import io.fedstream.round.proto.LaneState;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;

/** No round is open, so an update is early or late. */
record Idle(LaneNotes notes) implements Phase.Current {
  @Override
  public void arrive(LaneState.Builder lane, Update update) {
    if (update.round() == Update.CURRENT) {
      notes.rejectLate(
          update, "round=current is for asynchronous tasks, and this task has no such round open");
    } else if (!lane.hasRound() || update.round() > lane.getRound()) {
      EarlyUpdates.note(lane, update);
      // No Start can mend it, and none may ever come, so its sender hears now.
      if (update.isMalformed()) {
        notes.rejectOutside(update, Rejection.ofFault(update.declared()));
      }
    } else {
      notes.rejectLate(update, "round " + update.round() + " is over");
    }
  }
}
