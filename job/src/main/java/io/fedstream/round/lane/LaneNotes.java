package io.fedstream.round.lane;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.Note;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;
import java.util.function.Consumer;

/** What a lane tells the later stages. */
record LaneNotes(Consumer<Note> receiver) {
  static Note.Builder about(LaneState.Builder lane) {
    return Stage.note(lane.getTask(), lane.getRound());
  }

  void send(Note.Builder note) {
    receiver.accept(note.build());
  }

  /** On an update of the open round. A malformed one that was early has had its receipt. */
  void judge(LaneState.Builder lane, Update update, Judgement.Builder judgement) {
    judgement.setAlreadyAnnounced(lane.hasRescan() && update.isMalformed());
    send(about(lane).setJudgement(judgement));
  }

  void reject(LaneState.Builder lane, Update update, Rejection why) {
    judge(lane, update, why.judgement(update.receipt()));
  }

  /** Gives a receipt that is in no round's counters. */
  void rejectOutside(Update update, Rejection why) {
    Judgement.Builder judgement = why.judgement(update.receipt()).setOutsideRound(true);
    send(Stage.note(update.task(), update.round()).setJudgement(judgement));
  }

  void rejectLate(Update update, String why) {
    if (update.isFirstChunk()) {
      rejectOutside(update, new Rejection(Cause.LATE, Code.ABORTED, why));
    }
  }
}
