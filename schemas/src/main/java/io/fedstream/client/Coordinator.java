package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.gateway.GatewayTransport;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Studies;
import io.fedstream.client.rounds.Transport;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.DeleteTask;
import io.fedstream.proto.Event;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Ids;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;

/**
 * Opens, watches and ends rounds, and fetches what they produce. Safe for many threads. Keep one
 * for many rounds: it connects on first use and stays warm.
 */
@PublicApi
public final class Coordinator implements AutoCloseable {
  private final Transport transport;
  private final Duration timeout;
  private final Consumer<String> notes;

  public Coordinator(Connection connection) {
    this(connection, note -> {});
  }

  /** {@code notes} gets what the job remarks on a Start, such as tensors that get no noise. */
  public Coordinator(Connection connection, Consumer<String> notes) {
    this.notes = notes;
    this.transport = transportOf(connection);
    this.timeout = connection.timeout();
  }

  static Transport transportOf(Connection connection) {
    return connection.gateway().isPresent()
        ? new GatewayTransport(connection)
        : new KafkaTransport(connection);
  }

  /** Opens a round, and returns once it takes updates. Harmless to repeat. See {@link Starts}. */
  public Round start(String task, long number, Start start) {
    RoundId id = new RoundId(task, number);
    Start.Builder sent = start.toBuilder();
    transport.connection().policy().ifPresent(policy -> sent.setPolicy(policy.content()));
    Event answer =
        transport.ask(id, Command.newBuilder().setStart(PackedTensors.pack(sent.build())));
    if (!answer.getMessage().isEmpty()) {
      notes.accept(Text.printable(answer.getMessage()));
    }
    // So that whoever asks for the open round next is told of this one.
    Deadline deadline = new Deadline(timeout);
    TaskState.EndedRound ended =
        transport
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
    return new Round(new RoundId(task, number), transport);
  }

  /** The task's open round with its Start, the last that ended, and the last with a result. */
  public TaskState state(String task) {
    return unpacked(packedState(task));
  }

  /**
   * The tasks that have started and are not deleted, by name. A gateway tells of the token's alone.
   */
  public List<TaskState> tasks() {
    return transport.states().stream()
        .filter(state -> !state.getDeleted())
        .map(Coordinator::unpacked)
        .toList();
  }

  /**
   * Frees what the job holds for a task that has no open round. Its round numbers and its privacy
   * account go on if it starts again, and its manifests stay. Harmless to repeat.
   */
  public void deleteTask(String task) {
    transport.ask(
        Command.newBuilder()
            .setTask(Ids.check("the task name", task))
            .setDeleteTask(DeleteTask.getDefaultInstance()));
  }

  /**
   * What can be deleted now: the updates, and the commands, that neither an open round nor the
   * job's newest checkpoint needs. Nothing is deleted until {@link Pruning#deleteUpdates}.
   */
  public Pruning planPruning() {
    return Pruning.plan(transport.broker());
  }

  /** It waits out the moment between two rounds of a study. */
  public Optional<Round> openRound(String task) {
    TaskState state = settledState(task);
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

  /**
   * The result of a study that its sites scored best. FAILED_PRECONDITION if the task is no study
   * with a metric, and NOT_FOUND if no result has been scored yet.
   */
  public Result bestModel(String task) {
    return round(task, Studies.best(packedState(task)).getRound()).awaitResult();
  }

  /**
   * Ends a study or an asynchronous run with its open round, whose result is kept, and waits until
   * it is finished. Harmless to repeat.
   */
  public Finish stop(String task) {
    TaskState state = settledState(task);
    if (isRunning(state)) {
      try {
        round(task, TaskStates.lastStarted(state)).endRun();
      } catch (FedstreamException refusal) {
        // It may just have finished by itself.
        if (TaskStates.finish(settledState(task)).isEmpty()) {
          throw refusal;
        }
      }
    }
    return awaitFinish(task, timeout);
  }

  /**
   * Waits until a study or an asynchronous run is finished, however long that takes and through any
   * outage. The task must have started.
   */
  public Finish awaitFinish(String task) {
    Outages outages = new Outages(notes);
    while (true) {
      Optional<Finish> finish = outages.waitOut(() -> findFinish(task, new Deadline(timeout)));
      if (finish.isPresent()) {
        return finish.get();
      }
    }
  }

  public Finish awaitFinish(String task, Duration patience) {
    Deadline deadline = new Deadline(patience);
    return findFinish(task, deadline)
        .orElseThrow(() -> deadline.missed("task " + Text.quote(task) + " did not finish"));
  }

  /** Goes on with a finished study, up to its last round. Returns the round that opens. */
  public Round continueStudy(String task) {
    return continueStudy(task, OptionalLong.empty());
  }

  /** The same, up to another last round. */
  public Round continueStudy(String task, long lastRound) {
    return continueStudy(task, OptionalLong.of(lastRound));
  }

  /** Uploads a checkpoint for a Start to name as its base or state. Returns its SHA-256. */
  public String putModel(String task, Bytes model) {
    return putModel(task, model, Progress.NONE);
  }

  public String putModel(String task, Bytes model, Progress upload) {
    return transport.putModel(Ids.check("the task name", task), model, upload);
  }

  /** Any uploaded model, result or optimiser state that Kafka still holds. */
  public Bytes model(String sha256) {
    return model(sha256, Progress.NONE);
  }

  public Bytes model(String sha256, Progress download) {
    return transport.model(sha256.strip().toLowerCase(Locale.ROOT), download);
  }

  /** What to train from: the base that the open round names, or else the newest result. */
  public Optional<Model> newestModel(String task) {
    return newestModel(task, Progress.NONE);
  }

  public Optional<Model> newestModel(String task, Progress download) {
    TaskState state = packedState(task);
    Round newest = round(task, state.getNewestResult().getRound());
    return ModelChoice.of(state)
        .map(
            choice ->
                new Model(
                    choice.version(),
                    choice.sha256(),
                    choice.isResult()
                        ? newest.awaitResult(download).bytes()
                        : model(choice.sha256(), download)));
  }

  /** Each round that has ended, oldest first. */
  public List<HistoryEntry> history(String task) {
    List<HistoryEntry> entries = new ArrayList<>();
    history(task, HistoryEntry.Detail.ROUNDS, entries::add);
    return entries;
  }

  /** Gives the same a round at a time, since a long history with its sites is large. */
  public void history(String task, HistoryEntry.Detail detail, Consumer<HistoryEntry> action) {
    transport.history(Ids.check("the task name", task), detail, action);
  }

  /** The events of all tasks, or through a gateway of the token's, from now on. */
  public EventStream watch() {
    return new EventStream(transport.eventsFromNow());
  }

  /** The events that Kafka still holds, and then new ones. */
  public EventStream watchFromStart() {
    return new EventStream(transport.eventsFromStart());
  }

  @Override
  public void close() {
    transport.close();
  }

  private Round continueStudy(String task, OptionalLong lastRound) {
    TaskState state = settledState(task);
    Studies.requireContinuable(state);
    long ended = TaskStates.lastEnded(state);
    Manifest last = round(task, ended).awaitManifest();
    Start.Builder start = last.getStart().toBuilder().clearResolved();
    if (start.hasPolicy()) {
      start.clearRoster(); // The connection may have a newer policy.
    }
    // A study without a result still needs the model that it began with.
    if (last.hasResult()
        || start.getBase().equals(state.getNewestResult().getResult().getSha256())) {
      start.clearBase().clearState();
    }
    lastRound.ifPresent(start.getRepeatBuilder()::setLastRound);
    if (start.getRepeat().getLastRound() <= ended) {
      throw FedstreamException.invalid(
          "task "
              + Text.quote(task)
              + " has had round "
              + ended
              + ", so to go on it needs a last round of "
              + (ended + 1)
              + " or later, unlike "
              + start.getRepeat().getLastRound());
    }
    return start(task, ended + 1, start.build());
  }

  private Optional<Finish> findFinish(String task, Deadline deadline) {
    TaskState first = packedState(task);
    Optional<TaskState> over =
        isRunning(first)
            ? transport.awaitState(task, TaskStates::isFinished, deadline)
            : Optional.of(first);
    over.ifPresent(Studies::requireStarted);
    return over.map(
        state ->
            TaskStates.finish(state)
                .orElseThrow(
                    () ->
                        new FedstreamException(
                            Code.FAILED_PRECONDITION,
                            "task "
                                + Text.quote(task)
                                + " is neither a study nor an asynchronous run")));
  }

  /** Just after a round of an asynchronous run has ended, only its manifest tells of the run. */
  private boolean isRunning(TaskState state) {
    long ended = TaskStates.lastEnded(state);
    if (state.hasOpen() || ended < 0 || TaskStates.isFinished(state) || Studies.isRunning(state)) {
      return Studies.isRunning(state);
    }
    return transport
        .findManifest(state, new RoundId(state.getTask(), ended))
        .filter(manifest -> manifest.getStart().hasAsync())
        .isPresent();
  }

  private TaskState settledState(String task) {
    TaskState state = packedState(task);
    return TaskStates.isBetweenRounds(state)
        ? transport
            .awaitState(task, next -> !TaskStates.isBetweenRounds(next), new Deadline(timeout))
            .orElse(state)
        : state;
  }

  private TaskState packedState(String task) {
    return transport.state(Ids.check("the task name", task));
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
