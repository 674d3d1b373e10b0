package io.fedstream.round.lane;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.spec.ClientNumbers;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;
import java.util.function.Consumer;

/** Decides whether an update is early, late, or for the open round. */
final class Admission {
  private final Intake intake;
  private final Outbox out;

  Admission(Intake intake, Outbox out) {
    this.intake = intake;
    this.out = out;
  }

  /** An update that the lane sees for the first time. */
  void arrive(LaneState.Builder lane, Update update) {
    if (update.round() == Update.CURRENT) {
      arriveForCurrent(lane, update);
    } else if (!lane.hasRound() || update.round() > lane.getRound()) {
      EarlyUpdates.note(lane, update);
      // No Start can mend it, and none may ever come, so its sender hears now.
      if (update.isMalformed()) {
        rejectOutside(update, Rejection.ofFault(update.declared()));
      }
    } else if (update.round() < lane.getRound() || !lane.hasOpen()) {
      rejectLate(update, "round " + update.round() + " is over");
    } else {
      admit(lane, update, judgement -> send(update, judgement));
    }
  }

  private void arriveForCurrent(LaneState.Builder lane, Update update) {
    if (lane.hasOpen() && intake.isAsynchronous(lane)) {
      Update placed = update.inRound(lane.getRound());
      admit(lane, placed, judgement -> send(placed, judgement));
    } else {
      rejectLate(
          update, "round=current is for asynchronous tasks, and this task has no such round open");
    }
  }

  /** An update that a rescan finds. It may have been early, or dealt with long ago. */
  void revisit(LaneState.Builder lane, Update update) {
    if (update.round() == Update.CURRENT) {
      return; // It never waits.
    }
    LaneState.RescanOrBuilder rescan = lane.getRescanOrBuilder();
    if (update.round() > lane.getRound()) {
      EarlyUpdates.note(lane, update);
    } else if (rescan.hasFirstNewClient()) {
      revisitForNewClients(lane, update, rescan.getFirstNewClient());
    } else if (update.round() == lane.getRound()) {
      admit(lane, update, j -> send(update, j.setAlreadyAnnounced(update.isMalformed())));
    } else if (!update.isMalformed()
        && (!rescan.hasPreviousRound() || update.round() > rescan.getPreviousRound())) {
      rejectLate(update, "round " + update.round() + " was skipped for round " + lane.getRound());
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
      out.send(
          Stage.note(update.task(), update.round()).setAdmittedAfterAll(update.position()).build());
    }
    admit(lane, update, judgement -> send(update, judgement));
  }

  private void admit(LaneState.Builder lane, Update update, Consumer<Judgement.Builder> report) {
    LaneState.OpenRound.Builder open = lane.getOpenBuilder();
    open.setFirstOffset(Math.min(open.getFirstOffset(), update.offset()));
    if (!open.hasClients() || ClientNumbers.isAmong(update.client(), open.getClients())) {
      intake.take(lane, update, report);
      return;
    }
    if (update.isMalformed()) {
      report.accept(Intake.rejected(Rejection.ofFault(update.declared()), update.receipt()));
      return;
    }
    String why = ClientNumbers.unknown(update.client(), open.getClients());
    if (ClientNumbers.of(update.client()) >= 0) {
      EarlyUpdates.note(lane, update);
      why += "; the update counts after all if AddClients admits it within ten minutes";
    }
    if (update.isFirstChunk()) {
      report.accept(
          Intake.rejected(Rejection.invalid(Cause.UNKNOWN_CLIENT, why), update.receipt()));
    }
  }

  private void rejectLate(Update update, String why) {
    if (update.isFirstChunk()) {
      rejectOutside(update, new Rejection(Cause.LATE, Code.ABORTED, why));
    }
  }

  private void rejectOutside(Update update, Rejection why) {
    send(update, Intake.rejected(why, update.receipt()).setOutsideRound(true));
  }

  private void send(Update update, Judgement.Builder judgement) {
    out.send(Stage.note(update.task(), update.round()).setJudgement(judgement).build());
  }
}
