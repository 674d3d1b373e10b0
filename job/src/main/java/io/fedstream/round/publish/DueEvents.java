package io.fedstream.round.publish;

import io.fedstream.proto.Event;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.StateStore;
import io.fedstream.wire.TaskStates;
import java.util.Comparator;
import java.util.List;

/** Events about a task that wait until their round has ended. */
final class DueEvents {
  private final StateStore.Table<Event> events;

  DueEvents(StateStore state, String name) {
    this.events = state.table(name, Event.getDefaultInstance());
  }

  void add(Event event) {
    events.put(Long.toString(order(event)), event);
  }

  /** Removes and returns those that wait no longer, oldest first. */
  List<Event> take(TaskState task) {
    List<Event> due =
        events
            .values()
            .filter(event -> event.getRound() <= TaskStates.lastEnded(task))
            .sorted(Comparator.comparingLong(DueEvents::order))
            .toList();
    due.forEach(event -> events.remove(Long.toString(order(event))));
    return due;
  }

  private static long order(Event event) {
    return event.hasCommandOffset() ? event.getCommandOffset() : event.getRound();
  }
}
