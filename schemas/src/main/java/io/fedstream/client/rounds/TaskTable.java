package io.fedstream.client.rounds;

import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** What the tasks topic says about each task. For one thread at a time. */
public final class TaskTable implements AutoCloseable {
  private final TopicReader reader;
  private final Map<String, TaskState> states = new HashMap<>();
  private boolean loaded;

  public TaskTable(Broker broker) {
    this.reader = TopicReader.following(broker, Topic.TASKS);
  }

  /** Covers every record that was written before the call. */
  public TaskState current(String task) {
    load();
    return known(task);
  }

  /** As {@link #current}, by name. */
  public List<TaskState> all() {
    load();
    return List.copyOf(new TreeMap<>(states).values());
  }

  private void load() {
    reader.forEach(this::apply);
    loaded = true;
  }

  /** Empty if the condition still fails at the deadline. */
  public Optional<TaskState> await(String task, Predicate<TaskState> condition, Deadline deadline) {
    TaskState state = loaded ? known(task) : current(task);
    if (condition.test(state)) {
      return Optional.of(state);
    }
    return reader.await(
        record -> {
          apply(record);
          return Optional.of(known(task)).filter(condition);
        },
        deadline);
  }

  @Override
  public void close() {
    reader.close();
  }

  private TaskState known(String task) {
    return states.getOrDefault(task, TaskState.newBuilder().setTask(task).build());
  }

  private void apply(ConsumerRecord<byte[], byte[]> record) {
    Records.decode(record, TaskState.getDefaultInstance())
        .ifPresent(
            next -> states.put(next.getTask(), TaskStates.merge(known(next.getTask()), next)));
  }
}
