package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.client.rounds.Bases;
import io.fedstream.client.rounds.Commands;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.proto.Async;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.DeleteTask;
import io.fedstream.proto.Event;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Ids;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * Opens, watches and ends rounds, and fetches what they produce. Safe for many threads. Keep one
 * for many rounds: it connects on first use and stays warm.
 */
@PublicApi
public final class Coordinator implements AutoCloseable {
  private final Broker broker;
  private final Commands commands;
  private final Outcomes outcomes;
  private final Duration timeout;
  private final Consumer<String> notes;

  public Coordinator(Connection connection) {
    this(connection, note -> {});
  }

  /** {@code notes} gets what the job remarks on a Start, such as tensors that get no noise. */
  public Coordinator(Connection connection, Consumer<String> notes) {
    this.notes = notes;
    this.broker = new Broker(connection);
    this.commands = new Commands(broker);
    this.outcomes = new Outcomes(broker);
    this.timeout = connection.timeout();
  }

  /** Opens a round, and returns once it takes updates. Harmless to repeat. See {@link Starts}. */
  public Round start(String task, long number, Start start) {
    RoundId id = new RoundId(task, number);
    Event answer = commands.ask(id, Command.newBuilder().setStart(PackedTensors.pack(start)));
    if (!answer.getMessage().isEmpty()) {
      notes.accept(Text.printable(answer.getMessage()));
    }
    // So that whoever asks for the open round next is told of this one.
    Deadline deadline = new Deadline(timeout);
    TaskState.EndedRound ended =
        outcomes
            .awaitState(task, s -> TaskStates.lastStarted(s) >= number, deadline)
            .orElseThrow(
                () -> deadline.missed(id + " has started, but the job did not announce it"))
            .getLastEnded();
    // A round whose template does not suit it is aborted without being announced.
    if (start.hasExport() && ended.getRound() == number && ended.getCode() != Code.OK) {
      throw new FedstreamException(
          ended.getCode(), id + " was aborted: " + Text.printable(ended.getMessage()));
    }
    return round(task, number);
  }

  /** A handle on a round that anyone has started, or will start. Sends nothing. */
  public Round round(String task, long number) {
    return new Round(new RoundId(task, number), broker, commands, outcomes);
  }

  /** The task's open round with its Start, the last that ended, and the last with a result. */
  public TaskState state(String task) {
    return unpacked(packedState(task));
  }

  /** The tasks that have started and are not deleted, by name. */
  public List<TaskState> tasks() {
    return outcomes.states().stream()
        .filter(state -> !state.getDeleted())
        .map(Coordinator::unpacked)
        .toList();
  }

  /**
   * Frees what the job holds for a task that has no open round. Its round numbers and its privacy
   * account go on if it starts again, and its manifests stay. Harmless to repeat.
   */
  public void deleteTask(String task) {
    commands.ask(
        Command.newBuilder()
            .setTask(Ids.check("the task name", task))
            .setDeleteTask(DeleteTask.getDefaultInstance()));
  }

  /**
   * What can be deleted now: the updates, and the commands, that neither an open round nor the
   * job's newest checkpoint needs. Nothing is deleted until {@link Pruning#deleteUpdates}.
   */
  public Pruning planPruning() {
    return Pruning.plan(broker);
  }

  public Optional<Round> openRound(String task) {
    TaskState state = packedState(task);
    return state.hasOpen()
        ? Optional.of(round(task, state.getOpen().getRound()))
        : Optional.empty();
  }

  /** Empty if no round of the task has completed. */
  public Optional<Result> newestResult(String task) {
    TaskState state = packedState(task);
    return state.hasNewestResult()
        ? Optional.of(round(task, state.getNewestResult().getRound()).awaitResult())
        : Optional.empty();
  }

  /** Uploads a checkpoint for a Start to name as its base or state. Returns its SHA-256. */
  public String putModel(String task, Bytes model) {
    return new Bases(broker).put(Ids.check("the task name", task), model);
  }

  /** Any uploaded model, result or optimiser state that Kafka still holds. */
  public Bytes model(String sha256) {
    return new Bases(broker).get(sha256.strip().toLowerCase(Locale.ROOT));
  }

  /** What to train from: the base that the open round names, or else the newest result. */
  public Optional<Model> newestModel(String task) {
    TaskState state = packedState(task);
    TaskState.OpenRound open = state.getOpen();
    Async async = open.getStart().getAsync();
    long firstRound = async.hasFirstRound() ? async.getFirstRound() : open.getRound();
    TaskState.EndedRound newest = state.getNewestResult();
    String named = open.getStart().getBase().strip().toLowerCase(Locale.ROOT);
    boolean hasOwnResult = state.hasNewestResult() && newest.getRound() >= firstRound;
    if (!hasOwnResult && !named.isEmpty() && !named.equals(newest.getResult().getSha256())) {
      return named.equals("none")
          ? Optional.empty()
          : Optional.of(new Model(firstRound - 1, named, model(named)));
    }
    if (!state.hasNewestResult()) {
      return Optional.empty();
    }
    Result result = round(task, newest.getRound()).awaitResult();
    return Optional.of(
        new Model(Math.max(result.round(), firstRound - 1), result.sha256(), result.bytes()));
  }

  /** The events of all tasks from now on. */
  public EventStream watch() {
    TopicReader reader = TopicReader.following(broker, Topic.EVENTS);
    try {
      reader.seekToEnd();
    } catch (RuntimeException e) {
      reader.close();
      throw e;
    }
    return new EventStream(reader);
  }

  /** The events that Kafka still holds, and then new ones. */
  public EventStream watchFromStart() {
    return new EventStream(TopicReader.following(broker, Topic.EVENTS));
  }

  @Override
  public void close() {
    commands.close();
    outcomes.close();
    broker.close();
  }

  private TaskState packedState(String task) {
    return outcomes.state(Ids.check("the task name", task));
  }

  // Only for the caller, since a Start of many tensors is far larger as objects.
  private static TaskState unpacked(TaskState state) {
    if (!state.getOpen().hasStart()) {
      return state;
    }
    Start start = PackedTensors.unpack(state.getOpen().getStart());
    return state.toBuilder().setOpen(state.getOpen().toBuilder().setStart(start)).build();
  }
}
