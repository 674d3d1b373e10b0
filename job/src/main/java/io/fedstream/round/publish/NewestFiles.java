package io.fedstream.round.publish;

import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.round.proto.Renewal;
import io.fedstream.wire.Headers;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * What a task's state says of its newest and best model and its optimiser state, and how Export
 * changes that.
 */
final class NewestFiles {
  private NewestFiles() {}

  static List<Renewal> of(TaskState task) {
    return Stream.of(
            Renewal.newBuilder().setType(Headers.TYPE_STATE).setFile(task.getNewestState()).build(),
            Renewal.newBuilder()
                .setType(Headers.TYPE_MODEL)
                .setFile(task.getNewestResult())
                .build(),
            Renewal.newBuilder().setType(Headers.TYPE_MODEL).setFile(task.getBestResult()).build())
        .filter(file -> file.getFile().hasResultPosition())
        .distinct()
        .toList();
  }

  /** Empty if the news is old, as is the next. */
  static Optional<TaskState> renewed(TaskState task, Renewal copied) {
    EndedRound original = copied.getFile();
    return changed(
        task,
        copied.getType().equals(Headers.TYPE_STATE),
        file ->
            file.getRound() == original.getRound()
                    && file.getResultPosition().equals(original.getResultPosition())
                ? file.toBuilder().setResultPosition(copied.getCopy()).build()
                : file);
  }

  static Optional<TaskState> exported(TaskState task, long round, ExportOutcome export) {
    return changed(
        task,
        false,
        file -> file.getRound() == round ? file.toBuilder().setExport(export).build() : file);
  }

  private static Optional<TaskState> changed(
      TaskState task, boolean isState, UnaryOperator<EndedRound> change) {
    TaskState.Builder changed = task.toBuilder();
    if (isState && task.hasNewestState()) {
      changed.setNewestState(change.apply(task.getNewestState()));
    } else if (!isState && task.hasNewestResult()) {
      changed.setNewestResult(change.apply(task.getNewestResult()));
      if (task.getLastEnded().getRound() == task.getNewestResult().getRound()) {
        changed.setLastEnded(changed.getNewestResult());
      }
    }
    if (!isState && task.hasBestResult()) {
      changed.setBestResult(change.apply(task.getBestResult()));
    }
    return Optional.of(changed.build()).filter(after -> !after.equals(task));
  }
}
