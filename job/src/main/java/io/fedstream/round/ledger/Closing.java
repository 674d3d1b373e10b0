package io.fedstream.round.ledger;

import com.google.protobuf.util.Durations;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Start;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Tally;
import io.fedstream.round.proto.TallyOrBuilder;
import io.fedstream.round.spec.RoundSpec;

/** Says when a round should close. That decides nothing: it only writes a Complete into the log. */
record Closing(Marker start, Outbox out) {
  void begin(Tally.Builder round) {
    Start settings = start.getCommand().getStart();
    round.setGoal(settings.getGoal());
    // Nobody is there to complete a study's round whose goal has come out of reach.
    round.setClosesWhenAllAreIn(settings.hasRepeat() && round.hasClients());
    if (settings.hasGrace()) {
      round.setGraceMs(Durations.toMillis(settings.getGrace()));
    }
    if (settings.getWaitForMinimum()) {
      RoundSpec spec = RoundSpec.of(settings);
      round.setAwaitedMinimum(Math.max(spec.minClients(), spec.neediestRule().minClients()));
    }
    if (settings.hasDeadline()) {
      setDeadline(
          round, start.getCommandTimestampMs() + Durations.toMillis(settings.getDeadline()));
    }
  }

  void setDeadline(Tally.Builder round, long deadlineMs) {
    round.setDeadlineMs(deadlineMs).clearIsOverdue();
    out.wakeAt(deadlineMs);
  }

  /** At a secure round's first cut. From now on the deadline is the holders'. */
  void awaitAnswers(Tally.Builder round, Marker cut) {
    round
        .setFirstCut(cut.getCommand().getComplete())
        .clearGoal()
        .clearGraceMs()
        .clearClosesWhenAllAreIn()
        .clearAwaitedMinimum()
        .clearIsOverdue()
        .clearDeadlineMs();
  }

  /** Their time runs from the request, which a job that was down makes long after the cut. */
  void startHoldersTime(Tally.Builder round, Marker cut) {
    if (cut.hasDeadlineMs()) {
      long lateMs = Math.max(0, out.nowMs() - cut.getCommandTimestampMs());
      setDeadline(round, Math.max(round.getDeadlineMs(), cut.getDeadlineMs() + lateMs));
    }
  }

  void onLastAnswer() {
    write("answered", Complete.newBuilder().setAnswers(true));
  }

  /** Whether {@link #onChange} has anything to do. */
  static boolean isNear(TallyOrBuilder round) {
    return hasReachedGoal(round)
        || round.hasGraceEndsMs()
        || round.getIsOverdue()
        || round.getClosesWhenAllAreIn();
  }

  /** After a client was counted or closed, by a record with that timestamp. */
  void onChange(Tally.Builder round, long timestampMs) {
    if (round.getClosesWhenAllAreIn() && Counters.open(round).getNumClientsPending() == 0) {
      endGrace(round.clearClosesWhenAllAreIn().clearGoal());
    }
    if (hasReachedGoal(round)) {
      round.clearGoal();
      if (round.getGraceMs() == 0) {
        onGoal();
      } else {
        round.setGraceEndsMs(
            Math.max(timestampMs, start.getCommandTimestampMs()) + round.getGraceMs());
        out.wakeAt(round.getGraceEndsMs());
      }
    }
    if (round.hasGraceEndsMs()
        && round.getGraceMs() > 0
        && round.hasClients()
        && Counters.open(round).getNumClientsPending() == 0) {
      endGrace(round);
    }
    closeIfOverdue(round);
  }

  void wake(Tally.Builder round, long timeMs) {
    if (round.getGraceMs() > 0 && round.hasGraceEndsMs() && timeMs == round.getGraceEndsMs()) {
      endGrace(round);
    }
    if (round.hasDeadlineMs() && timeMs == round.getDeadlineMs()) {
      closeIfOverdue(round.setIsOverdue(true));
    }
  }

  private static boolean hasReachedGoal(TallyOrBuilder round) {
    return round.getGoal() > 0 && round.getIncluded() >= round.getGoal();
  }

  private void endGrace(Tally.Builder round) {
    onGoal();
    round.clearGraceMs();
  }

  private void closeIfOverdue(Tally.Builder round) {
    boolean isBeforeRequest = round.hasFirstCut() && !round.hasRequestSha256();
    if (round.getIsOverdue()
        && !isBeforeRequest
        && round.getIncluded() >= round.getAwaitedMinimum()) {
      write(
          "deadline/" + round.getDeadlineMs(),
          Complete.newBuilder()
              .setTrigger(Complete.Trigger.DEADLINE)
              .setDeadlineMs(round.getDeadlineMs())
              .setAnswers(round.hasFirstCut()));
      round.clearIsOverdue();
    }
  }

  private void onGoal() {
    write("goal", Complete.newBuilder().setTrigger(Complete.Trigger.GOAL));
  }

  private void write(String why, Complete.Builder complete) {
    out.write(
        Reports.command(
            start.getTask(), start.getRound(), why, Command.newBuilder().setComplete(complete)));
  }
}
