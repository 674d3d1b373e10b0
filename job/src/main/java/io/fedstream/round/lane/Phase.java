package io.fedstream.round.lane;

import io.fedstream.round.proto.LaneState;
import io.fedstream.round.update.LaneInput.Update;

/**
 * One state of a lane. A phase holds nothing of its own, and works on the stored {@link LaneState}.
 * Only {@link Lane} moves between them.
 */
sealed interface Phase {
  /** The lane takes each record as it comes. */
  sealed interface Current extends Phase permits Idle, Open {
    /** An update that the lane sees for the first time. */
    void arrive(LaneState.Builder lane, Update update);
  }

  /** The lane reads the log again, and new records wait. */
  sealed interface Behind extends Phase permits Expiring, Rescanning, CatchingUp {
    /** Nothing is left to read. */
    int DONE = -1;

    /** The next record waits for a notice of the base. */
    int HELD_UP = -2;

    /** Reads one record. Returns its bytes, {@link #DONE} or {@link #HELD_UP}. */
    int step(LaneState.Builder lane);
  }
}
