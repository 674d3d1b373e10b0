package io.fedstream.round.lane;

import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Rescan;
import io.fedstream.round.spec.ClientNumbers;
import io.fedstream.round.update.LaneInput.Update;

/** A Start or an AddClients may admit early updates, so the lane reads them again. */
record Rescanning(Lane.Source source, Open open, DefaultBases bases, LaneNotes notes)
    implements Phase.Behind {
  @Override
  public int step(LaneState.Builder lane) {
    Rescan.Builder rescan = lane.getRescanBuilder();
    try {
      LogRecord record =
          source.next(lane, rescan.getNextOffset(), rescan.getScanned().getLastOffset());
      if (record == null) {
        return DONE;
      }
      if (record.timestampMs() >= rescan.getOldestTimestampMs()
          && source.parser().apply(record) instanceof Update update
          && update.task().equals(lane.getTask())
          && update.round() != Update.CURRENT) { // That never waits.
        if (bases.holdsUp(lane, update)) {
          return HELD_UP;
        }
        revisit(lane, update, rescan);
      }
      rescan.setNextOffset(record.offset() + 1);
      return record.value().length;
    } catch (UpdateLog.Deleted e) {
      // Later rounds may have lost updates too, and must find out in their turn.
      open.lose(lane.setEarly(rescan.getScanned()), e);
      return DONE;
    }
  }

  /** The update may have been early, or dealt with long ago. */
  private void revisit(LaneState.Builder lane, Update update, Rescan.Builder rescan) {
    if (update.round() > lane.getRound()) {
      EarlyUpdates.note(lane, update);
    } else if (rescan.hasFirstNewClient()) {
      revisitForNewClients(lane, update, rescan.getFirstNewClient());
    } else if (update.round() == lane.getRound()) {
      open.admit(lane, update);
    } else if (!update.isMalformed()
        && (!rescan.hasPreviousRound() || update.round() > rescan.getPreviousRound())) {
      notes.rejectLate(
          update, "round " + update.round() + " was skipped for round " + lane.getRound());
    }
  }

  private void revisitForNewClients(LaneState.Builder lane, Update update, long firstNewClient) {
    long number = ClientNumbers.of(update.client());
    if (update.round() != lane.getRound() || number < firstNewClient || update.isMalformed()) {
      return;
    }
    if (number >= lane.getOpenOrBuilder().getClients()) {
      EarlyUpdates.note(lane, update);
      return;
    }
    if (update.isFirstChunk()) {
      notes.send(LaneNotes.about(lane).setAdmittedAfterAll(update.position()));
    }
    open.admit(lane, update);
  }
}
