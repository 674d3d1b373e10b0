package io.fedstream.round.lane;

import io.fedstream.Text;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.Settlement;
import io.fedstream.round.spec.Allowance;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;
import io.fedstream.round.update.Statement;

/**
 * Judges the scores of a lane's open round. They have room of their own, so they cost no update its
 * place.
 */
final class ScoreIntake {
  private final StateStore.Table<Settlement> scored;
  private final Bases bases;
  private final LaneNotes notes;

  ScoreIntake(StateStore state, Bases bases, LaneNotes notes) {
    this.scored = state.table("scored", Settlement.getDefaultInstance());
    this.bases = bases;
    this.notes = notes;
  }

  /** {@code isClosed} says whether the round has shut the client out. */
  void take(LaneState.Builder lane, OpenRounds.Round round, Update score, boolean isClosed) {
    try {
      if (lane.getOpenOrBuilder().getAwaitsAnswers()) {
        throw Rejection.closed(lane.getRound());
      }
      checkTurn(round, score, isClosed);
      bases.check(round.spec(), lane, score.client(), score.declared());
      Statement statement = round.decoder().decodeScore(score.client(), score.declared());
      makeRoom(
          lane,
          round.allowance(),
          // The policy bounds the number and the size of tickets.
          Allowance.ofSettled(
              score.client(),
              round.spec().isMasked() ? 0 : statement.details().getSerializedSize()));
      scored.put(score.client(), Settlement.getDefaultInstance());
      notes.judge(
          lane,
          score,
          Judgement.newBuilder()
              .setReceipt(score.receipt().setAccepted(true).setMessage(statement.notice()))
              .setTimestampMs(score.timestampMs())
              .addWeights(statement.weight())
              .setDetails(statement.details()));
    } catch (Rejection e) {
      notes.reject(lane, score, e);
    }
  }

  void clear() {
    scored.clear();
  }

  private void checkTurn(OpenRounds.Round round, Update score, boolean isClosed) throws Rejection {
    Rejection refusal = round.decoder().authenticate(score);
    if (refusal != null) {
      throw refusal;
    }
    if (round.spec().schedule().takesCurrent()) {
      throw Rejection.invalid(Cause.BAD_HEADER, "an asynchronous round takes no scores");
    }
    String who = "client " + Text.quote(score.client());
    if (isClosed) {
      throw new Rejection(Cause.CLIENT_CLOSED, Code.FAILED_PRECONDITION, who + " was closed");
    }
    if (scored.get(score.client()) != null) {
      throw new Rejection(Cause.DUPLICATE, Code.ALREADY_EXISTS, who + " has already sent a score");
    }
  }

  private static void makeRoom(LaneState.Builder lane, Allowance allowance, long bytes)
      throws Rejection {
    long total = lane.getOpenOrBuilder().getScoreBytes() + bytes;
    if (total > allowance.forScores()) {
      throw Rejection.overLimit(
          "the round's scores in this partition fill their share of the state budget: send fewer"
              + " metrics, or raise --state-budget");
    }
    lane.getOpenBuilder().setScoreBytes(total);
  }
}
