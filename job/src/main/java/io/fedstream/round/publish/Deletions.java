package io.fedstream.round.publish;

import io.fedstream.proto.Event;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.StateStore;
import io.fedstream.wire.TaskStates;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * The answers to a task's DeleteTask commands, which wait until the rounds before them have ended.
 */
final class Deletions {
  private final StateStore.Table<Event> answers;

  Deletions(StateStore state) {
    this.answers = state.table("deletions", Event.getDefaultInstance());
  }

  void add(Event answer) {
    answers.put(Long.toString(answer.getCommandOffset()), answer);
  }

  /** Removes and returns those that wait no longer, in the order of their commands. */
  List<Event> takeDue(TaskState task) {
    List<Event> due = new ArrayList<>();
    answers.entries().forEach(entry -> due.add(entry.getValue()));
    due.removeIf(answer -> answer.getRound() > TaskStates.lastEnded(task));
    due.forEach(answer -> answers.remove(Long.toString(answer.getCommandOffset())));
    due.sort(Comparator.comparingLong(Event::getCommandOffset));
    return due;
  }

  /** What a round takes over. It may end before the answer to the deletion that it follows. */
  static TaskState.Builder inherited(TaskState task, boolean followsDeletion) {
    return followsDeletion ? withoutModels(task) : task.toBuilder();
  }

  static TaskState.Builder withoutModels(TaskState task) {
    return task.toBuilder()
        .clearNewestResult()
        .clearNewestState()
        .setDeletedThroughRound(task.getLastEnded().getRound());
  }
}
