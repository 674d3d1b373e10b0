package io.fedstream.round.lane;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Early;
import io.fedstream.round.proto.LaneState.Overdue;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;
import java.util.HashMap;
import java.util.Map;

/**
 * Gives a receipt to each update that has waited too long for its Start. That decides nothing: a
 * rescan passes over such an update whether or not it was told.
 *
 * <p>A pass also reads other tasks' records, so a writer with many task names could multiply the
 * reading. All passes in a partition therefore draw on one credit, which new records refill.
 */
final class OverdueUpdates {
  private static final long MAX_CREDIT_BYTES = 1L << 30;

  private final Map<Integer, Long> debtByPartition = new HashMap<>();
  private final Outbox out;
  private final Lane.Source source;

  OverdueUpdates(Outbox out, Lane.Source source) {
    this.out = out;
    this.source = source;
  }

  void sawRecord(LaneInput input) {
    if (!debtByPartition.isEmpty() && input instanceof Update update) {
      long refill = (long) Lane.RECORD_OVERHEAD_BYTES + update.value().length;
      debtByPartition.computeIfPresent(
          input.partition(), (unused, debt) -> debt > refill ? debt - refill : null);
    }
  }

  /** Whether updates for a round that has not started are waiting, and have not been told. */
  static boolean anyUntold(LaneState.Builder lane) {
    Early early = lane.getEarly();
    return lane.hasEarly()
        && early.getToldOffset() <= early.getLastOffset()
        && (!lane.hasRound() || early.getHighestRound() > lane.getRound());
  }

  /** Begins a pass, if any of them is older than this. */
  void begin(LaneState.Builder lane, long beforeMs) {
    Early early = lane.getEarly();
    if (anyUntold(lane)
        && Math.max(early.getFirstTimestampMs(), early.getToldTimestampMs()) < beforeMs) {
      Overdue.Builder pass =
          Overdue.newBuilder()
              .setNextOffset(Math.max(early.getFirstOffset(), early.getToldOffset()))
              .setLastOffset(early.getLastOffset())
              .setBeforeMs(beforeMs);
      lane.setOverdue(lane.hasRound() ? pass.setStartedRound(lane.getRound()) : pass);
    }
  }

  /** Returns the bytes that it read. */
  int step(LaneState.Builder lane) {
    Overdue.Builder pass = lane.getOverdueBuilder();
    LogRecord record;
    try {
      record =
          pass.getNextOffset() > pass.getLastOffset()
                  || debtByPartition.getOrDefault(lane.getPartition(), 0L) > MAX_CREDIT_BYTES
              ? null
              : source.log().next(lane.getPartition(), pass.getNextOffset(), pass.getLastOffset());
    } catch (UpdateLog.Deleted e) {
      pass.setNextOffset(
          Math.max(pass.getNextOffset() + 1, source.log().startOffset(lane.getPartition())));
      return 0;
    }
    if (record == null || record.timestampMs() >= pass.getBeforeMs()) {
      if (lane.hasEarly()) {
        lane.getEarlyBuilder()
            .setToldOffset(record == null ? pass.getLastOffset() + 1 : record.offset())
            .setToldTimestampMs(record == null ? 0 : record.timestampMs());
      }
      lane.clearOverdue();
      return 0;
    }
    pass.setNextOffset(record.offset() + 1);
    debtByPartition.merge(
        lane.getPartition(), (long) Lane.RECORD_OVERHEAD_BYTES + record.value().length, Long::sum);
    if (source.parser().apply(record) instanceof Update update
        && update.task().equals(lane.getTask())
        && update.round() > (pass.hasStartedRound() ? pass.getStartedRound() : Update.CURRENT)
        && update.isFirstChunk()
        && !update.isMalformed()) {
      tell(update);
    }
    return record.value().length;
  }

  private void tell(Update update) {
    Rejection why =
        new Rejection(
            Cause.EXPIRED,
            Code.DEADLINE_EXCEEDED,
            "round "
                + update.round()
                + " did not start within ten minutes of the update: send it again once it has");
    out.send(
        Stage.note(update.task(), update.round())
            .setJudgement(Intake.rejected(why, update.receipt()).setOutsideRound(true))
            .build());
  }
}
