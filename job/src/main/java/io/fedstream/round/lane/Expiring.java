package io.fedstream.round.lane;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Overdue;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;
import java.util.function.IntFunction;

/**
 * The lane gives a receipt to each update that has waited too long for its Start. That decides
 * nothing: a rescan passes over such an update whether or not it was told.
 */
record Expiring(Lane.Source source, IntFunction<Partition> partitions, LaneNotes notes)
    implements Phase.Behind {
  @Override
  public int step(LaneState.Builder lane) {
    Overdue.Builder pass = lane.getOverdueBuilder();
    Partition partition = partitions.apply(lane.getPartition());
    LogRecord record;
    try {
      record =
          partition.hasCredit()
              ? source.next(lane, pass.getNextOffset(), pass.getLastOffset())
              : null;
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
      return DONE;
    }
    pass.setNextOffset(record.offset() + 1);
    partition.drawCredit(record);
    if (source.parser().apply(record) instanceof Update update
        && update.task().equals(lane.getTask())
        && update.round() > (pass.hasStartedRound() ? pass.getStartedRound() : Update.CURRENT)
        && update.isFirstChunk()
        && !update.isMalformed()) {
      String why = " did not start within ten minutes of the update: send it again once it has";
      notes.rejectOutside(
          update,
          new Rejection(Cause.EXPIRED, Code.DEADLINE_EXCEEDED, "round " + update.round() + why));
    }
    return record.value().length;
  }
}
