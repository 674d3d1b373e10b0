package io.fedstream.gateway.api;

import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.proto.TaskState;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * The models that each task's latest rounds started from. A site that was told of a round may ask
 * for its model after the task has moved on. Safe for many threads.
 */
final class RecentBases {
  private static final int MAX_PER_TASK = 64;

  /** {@code result} says where the model lies, unless it was uploaded. */
  record Base(long round, String sha256, Optional<TaskState.EndedRound> result) {}

  private final Map<String, List<Base>> newestFirst = new ConcurrentHashMap<>();

  void note(TaskState state) {
    if (state.getDeleted()) {
      newestFirst.remove(state.getTask());
    } else if (state.hasOpen()) {
      ModelChoice.of(state).ifPresent(choice -> add(state, choice));
    }
  }

  Optional<Base> find(TaskState state, String sha256) {
    return newestFirst.getOrDefault(state.getTask(), List.of()).stream()
        .filter(base -> base.sha256().equals(sha256))
        .filter(
            base ->
                !state.hasDeletedThroughRound() || base.round() > state.getDeletedThroughRound())
        .findFirst();
  }

  /** Spares a search of the results topic. */
  Optional<TaskState.EndedRound> resultOf(RoundId round) {
    return newestFirst.getOrDefault(round.task(), List.of()).stream()
        .flatMap(base -> base.result().stream())
        .filter(result -> result.getRound() == round.number())
        .findFirst();
  }

  private void add(TaskState state, ModelChoice choice) {
    Base base =
        new Base(
            state.getOpen().getRound(),
            choice.sha256(),
            choice.isResult() ? Optional.of(state.getNewestResult()) : Optional.empty());
    newestFirst.merge(
        state.getTask(),
        List.of(base),
        (older, unused) ->
            Stream.concat(
                    Stream.of(base),
                    older.stream().filter(other -> !other.sha256().equals(base.sha256())))
                .limit(MAX_PER_TASK)
                .toList());
  }
}
