package io.fedstream.gateway.api;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.fedstream.FedstreamException;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicView;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.client.rounds.Studies;
import io.fedstream.client.rounds.TaskTable;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Waiters;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.TaskState;
import io.fedstream.round.sequencer.CommandReader;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Gives a request its task's state, with the effect of every Start that Kafka had before. A command
 * that the job has yet to carry out holds the request back for a while. In a study, a round's end
 * includes the next round's start, or the finish.
 */
public final class TaskFeed implements AutoCloseable {
  private static final Duration FOR_START = Duration.ofSeconds(30);

  /** A large round may take far longer to end, and it is open until then. */
  private static final Duration FOR_END = Duration.ofSeconds(2);

  private record Pending(long offset, Predicate<TaskState> isDone, Deadline deadline) {}

  private final TaskTable tasks;
  private final TopicView commands;
  private final TopicView events;
  private final Waiters waiters;
  private final RecentBases bases = new RecentBases();
  private final Cache<String, Pending> pending =
      CacheBuilder.newBuilder().expireAfterWrite(FOR_START).build();
  private final Cache<Long, Boolean> refusedOffsets =
      CacheBuilder.newBuilder().expireAfterWrite(FOR_START.multipliedBy(2)).build();

  public TaskFeed(KafkaTransport kafka, Waiters waiters) {
    this.tasks = kafka.taskTable();
    this.waiters = waiters;
    this.commands = TopicView.fromEnd(kafka.broker(), Topic.COMMANDS);
    this.events = TopicView.fromEnd(kafka.broker(), Topic.EVENTS);
    tasks
        .view()
        .listen(
            record -> {
              bases.note(known(Records.key(record)).state());
              waiters.wake(Records.key(record));
            });
    commands.listen(this::noteCommand);
    events.listen(this::noteRefusal);
  }

  public List<TopicView> views() {
    return List.of(tasks.view(), commands, events);
  }

  TopicView events() {
    return events;
  }

  RecentBases bases() {
    return bases;
  }

  /** As far as the view has read. */
  TaskTable.Versioned known(String task) {
    return tasks.known(task);
  }

  /** The state once the condition holds, or as it stands when the time is up. */
  CompletableFuture<TaskTable.Versioned> await(
      Call call, Predicate<TaskTable.Versioned> condition, Duration patience) {
    Deadline deadline = new Deadline(patience);
    return current(call).thenCompose(unused -> until(call, condition, deadline));
  }

  CompletableFuture<TaskTable.Versioned> current(Call call) {
    commands.catchUp();
    tasks.view().catchUp();
    Pending command = pending.getIfPresent(call.task());
    return command == null
        ? CompletableFuture.completedFuture(known(call.task()))
        : until(
            call,
            task ->
                command.isDone().test(task.state())
                    || refusedOffsets.getIfPresent(command.offset()) != null,
            command.deadline());
  }

  @Override
  public void close() {
    commands.close();
    events.close();
  }

  private CompletableFuture<TaskTable.Versioned> until(
      Call call, Predicate<TaskTable.Versioned> condition, Deadline deadline) {
    return call.await(
            call.task(),
            () -> Optional.of(known(call.task())).filter(condition),
            deadline.remaining())
        .thenApply(found -> found.orElseGet(() -> known(call.task())));
  }

  private void noteCommand(ConsumerRecord<byte[], byte[]> record) {
    Command command;
    try {
      command = CommandReader.read(KafkaAccess.fromKafka(record), FormatVersion.CURRENT);
    } catch (FedstreamException noUsersCommand) {
      return;
    }
    long round = command.getRound();
    if (command.hasStart()) {
      pending.put(
          command.getTask(),
          new Pending(
              record.offset(),
              state -> TaskStates.lastStarted(state) >= round,
              new Deadline(FOR_START)));
    } else if (command.hasComplete() || command.hasAbort()) {
      // It takes as long as a Start, if it follows one that is still on its way.
      boolean hasStarted = TaskStates.lastStarted(known(command.getTask()).state()) >= round;
      boolean isLast = command.getComplete().getLast();
      pending.put(
          command.getTask(),
          new Pending(
              record.offset(),
              state ->
                  (TaskStates.lastEnded(state) >= round
                          && !(isLast
                              ? Studies.isRunning(state)
                              : TaskStates.isBetweenRounds(state)))
                      // Its end waits for the requests of its holders.
                      || (command.hasComplete()
                          && !state.getOpen().getSecure().getMissingAnswersList().isEmpty()),
              new Deadline(hasStarted ? FOR_END : FOR_START)));
    }
  }

  private void noteRefusal(ConsumerRecord<byte[], byte[]> record) {
    if (Records.header(record, Headers.TYPE).equals(EventTypes.REFUSED)) {
      Records.decode(record, Event.getDefaultInstance())
          .ifPresent(
              event -> {
                refusedOffsets.put(event.getCommandOffset(), true);
                waiters.wake(event.getTask());
              });
    }
  }
}
