package io.fedstream.client.rounds;

import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicView;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** What the tasks topic says about each task. Safe for many threads. */
public final class TaskTable {
  /** The version changes with the state, and is the same for every reader of the topic. */
  public record Versioned(TaskState state, long version) {}

  private final TopicView view;
  private final Map<String, Versioned> states = new ConcurrentHashMap<>();

  TaskTable(Broker broker) {
    this.view = TopicView.fromStart(broker, Topic.TASKS);
    view.listen(this::apply);
  }

  public TopicView view() {
    return view;
  }

  /** As far as the view has read. */
  public Versioned known(String task) {
    Versioned known = states.get(task);
    return known == null ? new Versioned(TaskState.newBuilder().setTask(task).build(), -1) : known;
  }

  /** Covers every record that was written before the call. */
  TaskState current(String task) {
    view.catchUp();
    return known(task).state();
  }

  /** As {@link #current}, by name. */
  List<TaskState> all() {
    view.catchUp();
    return new TreeMap<>(states).values().stream().map(Versioned::state).toList();
  }

  /** Empty if the condition still fails at the deadline. */
  Optional<TaskState> await(String task, Predicate<TaskState> condition, Deadline deadline) {
    if (!states.containsKey(task) || !condition.test(known(task).state())) {
      view.catchUp();
    }
    return view.await(() -> Optional.of(known(task).state()).filter(condition), deadline);
  }

  /** Never goes by an older state than {@link #current}, and gives the last at the deadline. */
  TaskState awaitNewest(String task, Predicate<TaskState> condition, Deadline deadline) {
    view.catchUp();
    return view.await(() -> Optional.of(known(task).state()).filter(condition), deadline)
        .orElseGet(() -> known(task).state());
  }

  private void apply(ConsumerRecord<byte[], byte[]> record) {
    Records.decode(record, TaskState.getDefaultInstance())
        .map(next -> TaskStates.merge(known(next.getTask()).state(), next))
        .ifPresent(state -> states.put(state.getTask(), new Versioned(state, record.offset())));
  }
}
