package io.fedstream.wire;

import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import java.util.Optional;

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

  /** Where the state says that the round's outcome lies, if it is one of the two that it knows. */
  public static Optional<TaskState.EndedRound> outcome(TaskState state, long round) {
    if (lastEnded(state) == round) {
      return Optional.of(state.getLastEnded());
    }
    return state.hasNewestResult() && state.getNewestResult().getRound() == round
        ? Optional.of(state.getNewestResult())
        : Optional.empty();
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
    return task.getNewestState().getRound() <= through ? task.clearNewestState() : task;
  }
}
