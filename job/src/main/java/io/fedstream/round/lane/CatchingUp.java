package io.fedstream.round.lane;

import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Backlog;
import io.fedstream.round.update.LaneInput;
import java.util.function.BiConsumer;

/**
 * The lane reads its backlog, and gives each of its own records to {@code taker}. A backlog may
 * hold markers, so losing any of it fails the job, as any lost offset does.
 */
record CatchingUp(
    Lane.Source source, DefaultBases bases, BiConsumer<LaneState.Builder, LaneInput> taker)
    implements Phase.Behind {
  @Override
  public int step(LaneState.Builder lane) {
    Backlog.Builder backlog = lane.getBacklogBuilder();
    LogRecord record = source.next(lane, backlog.getNextOffset(), backlog.getLastOffset());
    if (record == null) {
      return DONE;
    }
    LaneInput input = source.parser().apply(record);
    if (input.task().equals(lane.getTask())) {
      if (bases.holdsUp(lane, input)) {
        return HELD_UP;
      }
      taker.accept(lane, input);
    }
    backlog.setNextOffset(record.offset() + 1);
    return record.value().length;
  }
}
