package io.fedstream.round.sequencer;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.Metric;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.TaskHistory;
import io.fedstream.round.proto.Usage;
import io.fedstream.round.spec.DefaultLimits;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Optional;

/**
 * Turns each command into a refusal, or into a signed marker in every partition of the updates
 * topic. It decides from the commands log alone, so a replay decides the same. All tasks share one
 * key, because they share one budget.
 */
public final class Sequencer implements Machine<LogRecord>, Holding, Measured.FromState {
  private static final String USAGE_CELL = "usage";

  private final StateStore.Cell<Limits> limits;
  private final StateStore.Cell<LoggedSettings> origin;
  private final StateStore.Cell<Usage> usage;
  private final StateStore.Table<TaskHistory> tasks;
  private final StateStore.Cell<LoggedSettings> equipment;
  private final StateStore.Table<Start> runs;
  private final StateStore.Table<Start> keptSettings;
  private final Outbox out;
  private final Reports reports;
  private final Signer settingsSigner;
  private final Feedback feedback;
  private final Signer markers;
  private final int partitions;
  private final int firstVersion;
  private volatile Usage shown = Usage.getDefaultInstance();

  /** {@code firstVersion} judges the commands before the first logged settings. */
  public Sequencer(
      StateStore state,
      Outbox out,
      Reports reports,
      Signer settingsSigner,
      Feedback feedback,
      Signer markers,
      int partitions,
      int firstVersion) {
    this.firstVersion = firstVersion;
    this.limits = state.cell("limits", Limits.getDefaultInstance());
    this.origin = state.cell("origin", LoggedSettings.getDefaultInstance());
    this.usage = state.cell(USAGE_CELL, Usage.getDefaultInstance());
    this.tasks = state.table("tasks", TaskHistory.getDefaultInstance());
    this.equipment = state.cell("equipment", LoggedSettings.getDefaultInstance());
    this.runs = state.table("runs", Start.getDefaultInstance());
    this.keptSettings = state.table("kept-settings", Start.getDefaultInstance());
    this.out = out;
    this.reports = reports;
    this.settingsSigner = settingsSigner;
    this.feedback = feedback;
    this.markers = markers;
    this.partitions = partitions;
  }

  public static LoggedSettings readSettings(LogRecord signed) {
    LoggedSettings logged =
        Encoding.PROTOBUF.decode(signed.value(), LoggedSettings.newBuilder()).build();
    FormatVersion.check(logged.getVersion());
    return logged;
  }

  @Override
  public void handle(LogRecord record) {
    usage.set(
        usage.orElse(Usage.getDefaultInstance()).toBuilder()
            .setNextCommandOffset(record.offset() + 1)
            .build());
    if (Signer.claimsSignature(record) && settingsSigner.verifies(record)) {
      LoggedSettings logged = readSettings(record);
      if (!logged.getIsCopy()) {
        adopt(logged);
        logged.getRecoveredList().forEach(task -> recover(task, record));
      }
      return;
    }
    Note note = feedback.read(record);
    if (note != null) {
      if (note.hasConclusion()) {
        conclude(note, record);
      } else {
        out.send(note);
      }
      return;
    }
    Command command;
    try {
      command = CommandReader.read(record, version());
    } catch (FedstreamException e) {
      refuse(CommandReader.address(record), record, e);
      return;
    }
    try {
      decide(command, record);
    } catch (FedstreamException e) {
      refuse(answerTo(command), record, e);
    }
  }

  @Override
  public List<Metric> metrics() {
    return List.of(
        Metric.gauge("openRounds", () -> shown.getOpenRounds()),
        Metric.gauge("stateBytes", () -> shown.getStateBytes()));
  }

  @Override
  public String countedCell() {
    return USAGE_CELL;
  }

  @Override
  public void recount() {
    shown = usage.require();
  }

  @Override
  public String holdingCell() {
    return USAGE_CELL;
  }

  @Override
  public void beforeCheckpoint(Holds holds) {
    holds.readUpTo(Topic.COMMANDS, 0, usage.require().getNextCommandOffset());
  }

  private void adopt(LoggedSettings logged) {
    limits.set(logged.getLimits());
    equipment.set(
        LoggedSettings.newBuilder()
            .setVersion(logged.getVersion())
            .setNoiseFingerprint(logged.getNoiseFingerprint())
            .setExports(logged.getExports())
            .setSoftwareVersion(logged.getSoftwareVersion())
            .build());
    logged.getKeptSettingsMap().forEach(this::keep);
    if (logged.getFirstUpdateOffsetsCount() > 0) {
      origin.set(
          LoggedSettings.newBuilder()
              .addAllFirstUpdateOffsets(logged.getFirstUpdateOffsetsList())
              .build());
    }
  }

  /** State of format 1 holds no version, and goes with topics that began in that format. */
  private int version() {
    int logged = equipment.orElse(LoggedSettings.getDefaultInstance()).getVersion();
    return logged == 0 ? firstVersion : logged;
  }

  private void keep(String task, Start settings) {
    if (settings.getSerializedSize() == 0) {
      keptSettings.remove(task);
    } else {
      keptSettings.put(task, settings);
    }
  }

  /** Takes over a task that --from-now found, and passes its state on to the publisher. */
  private void recover(TaskState task, LogRecord logged) {
    if (tasks.get(task.getTask()) != null) {
      return;
    }
    long round = task.getLastEnded().getRound();
    TaskHistory.Builder history =
        TaskHistory.newBuilder()
            .setHighestRoundLeftBehind(round)
            .setPrivacy(task.getAccount())
            .setDeleted(task.getDeleted());
    if (task.hasNewestResult()) {
      history.setRoundLeftBehind(task.getNewestResult().getRound());
    }
    Event.Builder answer =
        Event.newBuilder()
            .setTask(task.getTask())
            .setRound(round)
            .setType(EventTypes.RECOVERED)
            .setCommandOffset(logged.offset());
    mark(newMarker(logged).setRecovered(task), answer, history);
  }

  private Marker.Builder newMarker(LogRecord command) {
    return Marker.newBuilder().setVersion(version()).setCommandTimestampMs(command.timestampMs());
  }

  private TaskHistory.Builder history(String task) {
    return tasks.orElse(task, TaskHistory.getDefaultInstance()).toBuilder();
  }

  private TaskRounds rounds(String task, LogRecord record) {
    Usage.Builder used = usage.orElse(Usage.getDefaultInstance()).toBuilder();
    return new TaskRounds(
        history(task),
        new Budget(limits.orElse(DefaultLimits.LIMITS), used, partitions),
        equipment.orElse(LoggedSettings.getDefaultInstance()),
        keptSettings.orElse(task, Start.getDefaultInstance()),
        newMarker(record));
  }

  /** Opens a study's next round, or tells Publish why none follows. */
  private void conclude(Note note, LogRecord record) {
    String task = note.getTask();
    TaskRounds rounds = rounds(task, record);
    if (!rounds.study().awaits(note.getRound())) {
      return;
    }
    Optional<Finish> finish = rounds.study().follow(task, runs.require(task), note.getConclusion());
    usage.set(rounds.budget().used().build());
    recount();
    if (finish.isPresent()) {
      runs.remove(task);
      tasks.put(task, rounds.history().build());
      out.send(note.toBuilder().setFinish(finish.get()).build());
    } else {
      Event.Builder started =
          answerTo(rounds.marker().getCommand())
              .setType(EventTypes.STARTED)
              .setCommandOffset(record.offset());
      mark(rounds.marker(), started, rounds.history());
    }
  }

  private void decide(Command given, LogRecord record) {
    TaskRounds rounds = rounds(given.getTask(), record);
    Marker.Builder marker = rounds.marker();
    Command command = rounds.addressed(given);
    Event.Builder answer = answerTo(command).setCommandOffset(record.offset());
    TaskRounds.Effect effect = rounds.apply(command, answer);
    if (effect == TaskRounds.Effect.NONE) {
      return;
    }
    if (effect == TaskRounds.Effect.MARK) {
      followRun(marker.getCommand(), rounds, answer);
      Start start = marker.getCommand().getStart();
      if (start.hasResolved() || command.hasDeleteTask()) {
        keep(command.getTask(), KeptSettings.of(start));
      }
    } else {
      marker.clearCommand();
    }
    usage.set(rounds.budget().used().build());
    recount();
    mark(marker, answer, rounds.history());
  }

  private void mark(Marker.Builder marker, Event.Builder answer, TaskHistory.Builder history) {
    marker
        .setTask(answer.getTask())
        .setRound(answer.getRound())
        .setCommandOffset(answer.getCommandOffset())
        .setPredecessorOffset(history.hasLastMarkerOffset() ? history.getLastMarkerOffset() : -1)
        .setAnswer(answer);
    tasks.put(answer.getTask(), history.setLastMarkerOffset(answer.getCommandOffset()).build());
    LoggedSettings since = marker.getCommand().hasStart() || marker.hasNext() ? origin.get() : null;
    for (int partition = 0; partition < partitions; partition++) {
      if (since != null) {
        marker.setFirstUpdateOffset(since.getFirstUpdateOffsets(partition));
      }
      out.write(markers.sign(Topic.UPDATES, partition, answer.getTask(), marker.build()));
    }
  }

  /** Keeps a run's Start for as long as its rounds follow each other. */
  private void followRun(Command command, TaskRounds rounds, Event.Builder answer) {
    if (command.hasStart() && rounds.isInRun()) {
      runs.put(command.getTask(), command.getStart());
    } else if (command.hasStart() || command.hasDeleteTask()) {
      runs.remove(command.getTask());
    }
    Start first = command.hasComplete() || command.hasAbort() ? runs.get(command.getTask()) : null;
    if (first != null && !first.hasRepeat() && !rounds.openNext(first, command, answer)) {
      runs.remove(command.getTask());
    }
  }

  private static Event.Builder answerTo(Command command) {
    return Event.newBuilder()
        .setTask(command.getTask())
        .setRound(command.getRound())
        .setCommandId(command.getCommandId());
  }

  private void refuse(Event.Builder answer, LogRecord record, FedstreamException why) {
    answer
        .setType(EventTypes.REFUSED)
        .setCommandOffset(record.offset())
        .setCode(why.code())
        .setMessage(Text.printable(why.getMessage()));
    out.write(reports.event(answer.build()));
  }
}
