package io.fedstream.cli.render;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Event;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;

/** Finds the goals that events lack in the tasks topic, which holds each open round's Start. */
public final class Outlooks {
  // The job announces a round in the tasks topic just after its event.
  private static final int LOOKS_AFTER_START = 50;
  private static final Duration PAUSE = Duration.ofMillis(20);

  private final Map<String, TaskState> known = new HashMap<>();
  private final Function<String, TaskState> states;
  private final Consumer<String> notes;
  private boolean isUnreadable;

  public Outlooks(Function<String, TaskState> states, Consumer<String> notes) {
    this.states = states;
    this.notes = notes;
  }

  /** Unknown for a round that had ended when its first event was read. */
  public Outlook of(Event event, Instant now) {
    if (!isOfStartedRound(event)) {
      return Outlook.UNKNOWN;
    }
    learn(event);
    TaskState state = known(event.getTask());
    if (state.hasOpen() && state.getOpen().getRound() == event.getRound()) {
      return Outlook.of(state.getOpen(), event.getStatus(), now);
    }
    return isUnreadable
        ? Outlook.of(TaskState.OpenRound.getDefaultInstance(), event.getStatus(), now)
        : Outlook.UNKNOWN;
  }

  /** As it was when the first event of the task's newest round, or its finish, was read. */
  public TaskState known(String task) {
    return known.getOrDefault(task, TaskState.getDefaultInstance());
  }

  /** Reads the task's state again, if the event tells of a finish that it lacks. */
  public void noteFinish(Event event) {
    if (event.hasFinish()) {
      learn(event);
    }
  }

  static boolean isOfStartedRound(Event event) {
    return event.hasRound() && event.getStatus().getStateValue() >= RoundStatus.State.STARTED_VALUE;
  }

  private void learn(Event event) {
    int looks = event.getType().equals(EventTypes.STARTED) ? LOOKS_AFTER_START : 1;
    for (int look = 0; look < looks && !isUnreadable && isNews(event); look++) {
      if (look > 0) {
        LockSupport.parkNanos(PAUSE.toNanos());
      }
      try {
        known.put(event.getTask(), states.apply(event.getTask()));
      } catch (FedstreamException e) {
        isUnreadable = true; // A watcher may have leave to read the events alone.
        notes.accept("goals are left out: " + e.getMessage());
      }
    }
  }

  private boolean isNews(Event event) {
    TaskState state = known(event.getTask());
    return event.getRound() > TaskStates.lastStarted(state)
        || (event.hasFinish()
            && event.getRound() == TaskStates.lastStarted(state)
            && !TaskStates.isFinished(state));
  }
}
