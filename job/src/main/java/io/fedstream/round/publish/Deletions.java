package io.fedstream.round.publish;

import io.fedstream.proto.TaskState;

/** What deleting a task takes from its state. */
final class Deletions {
  private Deletions() {}

  /** What a round takes over. It may end before the answer to the deletion that it follows. */
  static TaskState.Builder inherited(TaskState task, boolean followsDeletion) {
    return followsDeletion ? withoutModels(task) : task.toBuilder();
  }

  static TaskState.Builder withoutModels(TaskState task) {
    return task.toBuilder()
        .clearNewestResult()
        .clearNewestState()
        .clearStudy()
        .clearBestResult()
        .setDeletedThroughRound(task.getLastEnded().getRound());
  }
}
