package io.fedstream.round.sequencer;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Command;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Start;
import io.fedstream.round.proto.Conclusion;
import io.fedstream.round.proto.TaskHistory.Round;
import io.fedstream.round.spec.Finishes;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.PackedTensors;
import java.util.Optional;

/**
 * Follows a study's round with the next. Only Publish knows how a round has ended, and says so in a
 * {@link Conclusion}. That lies in the log, and the first one for a round decides.
 */
record StudyRounds(TaskRounds rounds) {
  /** Whether this Start repeats the one that began the task's newest study, however long ago. */
  boolean began(long number, StartDigests digests) {
    return rounds.isInRun()
        && rounds.newest().getRunFirstRound() == number
        && rounds.newest().getStudySha256().equals(digests.whole());
  }

  /** Makes the round that has just begun one of a study. */
  void enter(String studySha256, boolean isLast) {
    newest().setStudySha256(studySha256).setAwaitsConclusion(true).setIsLast(isLast);
  }

  /**
   * Before a command that must follow the study, if there is one. It need not wait for the finish.
   */
  void leave() {
    if (!newest().getAwaitsConclusion()) {
      return;
    }
    if (!newest().getIsLast()) {
      throw TaskRounds.notNow(
          "the task's study is running, in round "
              + newest().getRound()
              + ": stop it first, with a Complete that has last");
    }
    release();
  }

  boolean awaits(long round) {
    return rounds.isInRun()
        && newest().getRound() == round
        && newest().getAwaitsConclusion()
        && newest().getPhase() != Round.Phase.OPEN;
  }

  /** Puts the next round's Start into the marker, or else says why there is none. */
  Optional<Finish> follow(String task, Start first, Conclusion conclusion) {
    Round ended = rounds.newest();
    release();
    if (conclusion.hasFinish()) {
      return Optional.of(conclusion.getFinish());
    }
    if (ended.getIsLast()) {
      return Optional.of(Finishes.stopped(ended.getRound()));
    }
    long number = ended.getRound() + 1;
    RoundSpec spec = RoundSpec.of(first);
    boolean isOver = number > first.getRepeat().getLastRound();
    boolean isSpent =
        !isOver && !Accountant.allows(rounds.history().getPrivacy(), first.getPrivacy(), spec);
    if (isSpent && !spec.publishesMetrics()) {
      return Optional.of(Finishes.budgetSpent(ended.getRound()));
    }
    try {
      open(task, number, next(task, number, first, conclusion.getBase(), isOver || isSpent));
    } catch (FedstreamException e) {
      return Optional.of(
          Finishes.failed(
              ended.getRound(), "round " + number + " could not open: " + e.getMessage()));
    }
    enter(ended.getStudySha256(), isOver || isSpent);
    return Optional.empty();
  }

  private static Start next(
      String task, long number, Start first, String base, boolean takesOnlyScores) {
    Start.Builder next = first.toBuilder();
    next.getResolvedBuilder().setScoresOnly(takesOnlyScores);
    if (!base.isBlank() && first.getConfiguration().isEmpty()) {
      next.setBase(base).getResolvedBuilder().clearChecksBase();
    }
    Roster.draw(next, task, number);
    return next.build();
  }

  private void open(String task, long number, Start packed) {
    Start start = PackedTensors.unpack(packed);
    RoundSpec spec = RoundSpec.of(start);
    rounds.checkPrerequisites(start, spec);
    rounds.begin(number, start, spec, StartDigests.of(start));
    rounds
        .marker()
        .setCommand(Command.newBuilder().setTask(task).setRound(number).setStart(packed));
  }

  private void release() {
    rounds.budget().release(newest().getStateBytes());
    newest().clearAwaitsConclusion();
  }

  private Round.Builder newest() {
    return rounds.history().getRecentBuilder(rounds.history().getRecentCount() - 1);
  }
}
