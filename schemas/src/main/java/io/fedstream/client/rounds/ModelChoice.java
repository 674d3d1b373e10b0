package io.fedstream.client.rounds;

import io.fedstream.proto.Async;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.util.Locale;
import java.util.Optional;

/**
 * What to train from: the base that the open round names, or else the newest result.
 *
 * @param isResult whether it is the task's newest result
 */
public record ModelChoice(long version, String sha256, boolean isResult) {
  /** Whether the round before the open one has ended, so that the newest result is its base. */
  public static boolean isSettled(TaskState state) {
    return !state.getOpen().hasPreviousRound()
        || TaskStates.lastEnded(state) >= state.getOpen().getPreviousRound();
  }

  public static Optional<ModelChoice> of(TaskState state) {
    TaskState.OpenRound open = state.getOpen();
    Async async = open.getStart().getAsync();
    long firstRound = async.hasFirstRound() ? async.getFirstRound() : open.getRound();
    TaskState.EndedRound newest = state.getNewestResult();
    String named = open.getStart().getBase().strip().toLowerCase(Locale.ROOT);
    boolean hasOwnResult = state.hasNewestResult() && newest.getRound() >= firstRound;
    if (!hasOwnResult && !named.isEmpty() && !named.equals(newest.getResult().getSha256())) {
      return named.equals("none")
          ? Optional.empty()
          : Optional.of(new ModelChoice(firstRound - 1, named, false));
    }
    return state.hasNewestResult()
        ? Optional.of(
            new ModelChoice(
                Math.max(newest.getRound(), firstRound - 1), newest.getResult().getSha256(), true))
        : Optional.empty();
  }
}
