package io.fedstream.client.rounds;

import io.fedstream.client.Connection;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.Progress;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * How a coordinator reaches the job: through Kafka, or through a gateway. Safe for many threads.
 *
 * <p>The job ends a task's rounds in order, and writes chunks before the task state that points to
 * them. So once a state names a round, that round and all before it can be read without waiting.
 */
public interface Transport extends AutoCloseable {
  /** For one thread. */
  interface Events extends AutoCloseable {
    Optional<Event> next(Duration patience);

    @Override
    void close();
  }

  Connection connection();

  /** For work on the topics themselves. A gateway refuses. */
  Broker broker();

  /** Returns the job's answer, and throws a refusal with the job's code and words. */
  Event ask(Command.Builder addressed, Duration patience);

  default Event ask(Command.Builder addressed) {
    return ask(addressed, connection().timeout());
  }

  default Event ask(RoundId round, Command.Builder kind) {
    return ask(round, kind, connection().timeout());
  }

  default Event ask(RoundId round, Command.Builder kind, Duration patience) {
    return ask(kind.setTask(round.task()).setRound(round.number()), patience);
  }

  /** Covers all that the job had published before the call. The Start may be packed. */
  TaskState state(String task);

  /** By name. */
  List<TaskState> states();

  /** Empty if the condition still fails at the deadline. */
  Optional<TaskState> awaitState(String task, Predicate<TaskState> condition, Deadline deadline);

  /** The newest state, once a later round is open, the task is finished, or the time is up. */
  TaskState awaitTurn(String task, long after, Deadline deadline);

  /** Whom the job takes this site for. A gateway's token decides that. */
  default String clientId(String given) {
    return given;
  }

  /** Does not wait. The Start may be packed. */
  Optional<Manifest> findManifest(TaskState state, RoundId round);

  /** Of a round that has a result. It is checked against its digest. */
  Bytes result(RoundId round, TaskState.EndedRound ended, Spool spool, Progress progress);

  /** The tickets that a secure round puts to its holders. They are checked against their digest. */
  Bytes request(RoundId round, TaskState.EndedRound where);

  /** Returns its SHA-256. */
  String putModel(String task, Bytes model, Progress progress);

  Bytes model(String sha256, Progress progress);

  /** Oldest first, and the last one for each record, since a second corrects the first. */
  List<Receipt> receipts(RoundId round, String client);

  /** Gives each round that has ended, oldest first. */
  void history(String task, HistoryEntry.Detail detail, Consumer<HistoryEntry> action);

  Events eventsFromStart();

  Events eventsFromNow();

  @Override
  void close();
}
