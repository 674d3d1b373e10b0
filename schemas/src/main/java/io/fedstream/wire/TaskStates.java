package io.fedstream.wire;

import io.fedstream.proto.Finish;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import java.util.Optional;
import java.util.stream.Stream;

/** Reads the records of the tasks topic. */
public final class TaskStates {
  private TaskStates() {}

  /** The highest round that has ended, or -1. */
  public static long lastEnded(TaskState state) {
    return state.hasLastEnded() ? state.getLastEnded().getRound() : -1;
  }

  /** The highest round that has started, or -1. */
  public static long lastStarted(TaskState state) {
    return Math.max(state.hasOpen() ? state.getOpen().getRound() : -1, lastEnded(state));
  }

  /** Why the job opens no further round, if a study or an asynchronous run had the newest. */
  public static Optional<Finish> finish(TaskState state) {
    return state.hasFinish() && state.getFinish().getRound() >= lastStarted(state)
        ? Optional.of(state.getFinish())
        : Optional.empty();
  }

  /** Whether sites have nothing more to wait for. */
  public static boolean isFinished(TaskState state) {
    return state.getDeleted() || finish(state).isPresent();
  }

  /** Whether a study's round has ended, and the job is about to open the next or to finish. */
  public static boolean isBetweenRounds(TaskState state) {
    return state.hasStudy()
        && state.getStudy().getRound() == lastStarted(state)
        && !isFinished(state);
  }

  /**
   * Where the state says that the round's outcome lies, if it is one of the three that it knows.
   */
  public static Optional<TaskState.EndedRound> outcome(TaskState state, long round) {
    if (lastEnded(state) == round) {
      return Optional.of(state.getLastEnded());
    }
    return Stream.of(state.getNewestResult(), state.getBestResult())
        .filter(ended -> ended.hasResult() && ended.getRound() == round)
        .findFirst();
  }

  /** The same from a manifest, without the positions. */
  public static TaskState.EndedRound outcome(Manifest manifest) {
    return TaskState.EndedRound.newBuilder()
        .setRound(manifest.getRound())
        .setCode(manifest.getCode())
        .setMessage(manifest.getMessage())
        .setResult(manifest.getResult())
        .build();
  }

  /** After a crash the job repeats older records, so each part keeps the highest round seen. */
  public static TaskState merge(TaskState known, TaskState next) {
    if (next.getDeleted() && lastEnded(next) >= lastStarted(known)) {
      return next;
    }
    if (known.getDeleted() && lastStarted(next) <= lastEnded(known)) {
      return known;
    }
    TaskState.Builder merged = known.toBuilder().clearDeleted();
    if (next.hasAccount() && lastStarted(next) >= lastStarted(known)) {
      merged.setAccount(next.getAccount());
    }
    if (next.hasOpen() && next.getOpen().getRound() >= known.getOpen().getRound()) {
      merged.setOpen(next.getOpen());
    }
    if (next.hasLastEnded() && lastEnded(next) >= lastEnded(known)) {
      merged.setLastEnded(next.getLastEnded());
    }
    if (next.hasNewestResult()
        && next.getNewestResult().getRound() >= known.getNewestResult().getRound()) {
      merged.setNewestResult(next.getNewestResult());
    }
    if (next.hasNewestState()
        && next.getNewestState().getRound() >= known.getNewestState().getRound()) {
      merged.setNewestState(next.getNewestState());
    }
    if (next.hasPrivacy() && lastEnded(next) >= lastEnded(known)) {
      merged.setPrivacy(next.getPrivacy());
    }
    if (next.hasStudy() && next.getStudy().getRound() >= known.getStudy().getRound()) {
      merged.setStudy(next.getStudy()).clearBestResult();
      if (next.hasBestResult()) {
        merged.setBestResult(next.getBestResult());
      }
    }
    if (next.hasFinish() && next.getFinish().getRound() >= known.getFinish().getRound()) {
      merged.setFinish(next.getFinish());
    }
    if (merged.hasLastEnded() && merged.getOpen().getRound() <= merged.getLastEnded().getRound()) {
      merged.clearOpen();
    }
    if (next.hasDeletedThroughRound()) {
      merged.setDeletedThroughRound(
          Math.max(known.getDeletedThroughRound(), next.getDeletedThroughRound()));
    }
    return withoutDeleted(merged).build();
  }

  private static TaskState.Builder withoutDeleted(TaskState.Builder task) {
    long through = task.hasDeletedThroughRound() ? task.getDeletedThroughRound() : -1;
    if (task.getNewestResult().getRound() <= through) {
      task.clearNewestResult();
    }
    if (task.getStudy().getRound() <= through) {
      task.clearStudy().clearBestResult();
    }
    return task.getNewestState().getRound() <= through ? task.clearNewestState() : task;
  }
}
