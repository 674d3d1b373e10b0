package io.fedstream.round.lane;

import io.fedstream.proto.Cause;
import io.fedstream.proto.LaneRange;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.OpenRound;
import io.fedstream.round.proto.LaneSummary;
import io.fedstream.round.spec.ClientNumbers;
import io.fedstream.round.spec.Schedule;
import io.fedstream.round.update.LaneInput.Signed;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;

/** A round is open. Its updates go to the {@link Intake}, and any others fare as when idle. */
record Open(Intake intake, Idle idle, LaneNotes notes) implements Phase.Current {
  @Override
  public void arrive(LaneState.Builder lane, Update update) {
    try {
      if (update.round() == lane.getRound()) {
        admit(lane, update);
      } else if (update.round() == Update.CURRENT && intake.schedule(lane).takesCurrent()) {
        admit(lane, update.inRound(lane.getRound()));
      } else {
        idle.arrive(lane, update);
      }
    } catch (UpdateLog.Deleted e) {
      lose(lane, e);
    }
  }

  /** An update for this round, whose client may not have a number yet. */
  void admit(LaneState.Builder lane, Update update) {
    OpenRound.Builder open = lane.getOpenBuilder();
    open.setFirstOffset(Math.min(open.getFirstOffset(), update.offset()));
    if (!open.hasClients() || ClientNumbers.isAmong(update.client(), open.getClients())) {
      intake.take(lane, update);
      return;
    }
    if (update.isMalformed()) {
      notes.reject(lane, update, Rejection.ofFault(update.declared()));
      return;
    }
    String why = ClientNumbers.unknown(update.client(), open.getClients());
    if (ClientNumbers.of(update.client()) >= 0) {
      EarlyUpdates.note(lane, update);
      why += "; the update counts after all if AddClients admits it within ten minutes";
    }
    if (update.isFirstChunk()) {
      notes.reject(lane, update, Rejection.invalid(Cause.UNKNOWN_CLIENT, why));
    }
  }

  /** The round cannot be judged whole, and so must abort. */
  void lose(LaneState.Builder lane, UpdateLog.Deleted loss) {
    if (lane.getOpen().getDataLoss().isEmpty()) {
      lane.getOpenBuilder().setDataLoss(loss.getMessage());
      notes.send(LaneNotes.about(lane).setDataLoss(loss.getMessage()));
    }
  }

  /** Sends the sums on, frees the round, and says what this lane has seen of it. */
  LaneSummary.Builder cut(LaneState.Builder lane, Signed closing) {
    OpenRound open = lane.getOpen();
    boolean sumsMatter =
        closing.marker().getCommand().hasComplete() && open.getDataLoss().isEmpty();
    LaneSummary.Builder summary =
        LaneSummary.newBuilder()
            .setSentSums(sumsMatter && intake.sendSums(lane))
            .setDataLoss(open.getDataLoss());
    long oldestBase =
        closing.marker().hasNext()
            ? intake.schedule(lane).oldestBaseAfter(lane.getRound())
            : Schedule.NO_BASE;
    LaneRange.Builder range =
        summary
            .getRangeBuilder()
            .setPartition(lane.getPartition())
            .setFirstOffset(open.getFirstOffset())
            .setStartOffset(open.getStartOffset())
            .setCutOffset(closing.offset())
            .addAllCarried(intake.close(lane, oldestBase));
    if (open.hasBaseSha256()) {
      range.setBaseSha256(open.getBaseSha256());
    }
    return open.hasCarriedOffset() ? summary.setCarriedOffset(open.getCarriedOffset()) : summary;
  }
}
