package io.fedstream.round.simulation;

import io.fedstream.proto.Async;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Command;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Privacy;
import io.fedstream.proto.Start;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Note;
import io.fedstream.round.simulation.Coverage.Situation;
import io.fedstream.round.spec.DefaultLimits;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What the commands and updates topics mean. It reads each record as it is appended, so it is never
 * behind the job, and it shares none of the job's logic but the HMAC.
 */
final class Model {
  private record Accepted(Command command, long timestampMs, @Nullable RoundModel next) {}

  private record Pending(BooleanSupplier mustWait, Runnable action) {}

  /** The receipts that must come for records of no round. */
  final List<Verdict> strays = new ArrayList<>();

  final Shelf shelf = new Shelf();

  private final int partitions;
  private final Coverage coverage;
  private final Signer markers = Settings.markers();
  private final Map<String, RoundModel> rounds = new LinkedHashMap<>();
  private final Map<String, RoundModel> latest = new HashMap<>();
  private final Map<Long, Accepted> acceptedByOffset = new HashMap<>();
  private final Map<String, Long> lastMarkers = new HashMap<>();
  private final Map<String, LaneModel> newestLanes = new HashMap<>();
  private final Map<String, Privacy> keptPrivacy = new HashMap<>();

  /** By partition and task: what waits behind an update whose base is not known yet. */
  private final Map<String, Queue<Pending>> queues = new HashMap<>();

  private int version = FormatVersion.CURRENT;
  private boolean allowsNoise;
  private long uploadsPerLane = DefaultLimits.LIMITS.getUploadsPerLane();

  Model(int partitions, Coverage coverage) {
    this.partitions = partitions;
    this.coverage = coverage;
  }

  RoundModel round(String task, long number) {
    return rounds.computeIfAbsent(
        number + "/" + task, unused -> new RoundModel(task, number, partitions, coverage));
  }

  Collection<RoundModel> rounds() {
    return rounds.values();
  }

  /** The task's newest round that has started, or else the given number. */
  long newestRound(String task, long otherwise) {
    return latest.containsKey(task) ? latest.get(task).number : otherwise;
  }

  boolean hasStarted(String task) {
    return latest.containsKey(task);
  }

  boolean accepts(long commandOffset) {
    return acceptedByOffset.containsKey(commandOffset);
  }

  /** The command offset that the task's next marker in this partition must name as predecessor. */
  long lastMarker(String task, int partition) {
    return lastMarkers.getOrDefault(partition + "/" + task, -1L);
  }

  void readSettings(LogRecord record) {
    LoggedSettings.Builder logged =
        Encoding.PROTOBUF.decode(record.value(), LoggedSettings.newBuilder());
    version = logged.getVersion();
    uploadsPerLane = logged.getLimits().getUploadsPerLane();
    allowsNoise = !logged.getNoiseFingerprint().isEmpty();
  }

  void readCommand(Command given, LogRecord record) {
    Command command = addressed(given);
    RoundModel round = round(command.getTask(), command.getRound());
    boolean isAccepted =
        switch (command.getKindCase()) {
          case START -> start(round, command, record.timestampMs());
          case ADD_CLIENTS -> round.isOpen() && addClients(round, command);
          case CLOSE_CLIENT -> round.isOpen() && closeClient(round, command);
          case COMPLETE, ABORT -> close(round, command, record.timestampMs());
          case STATUS, EXTEND, DELETE_TASK, KIND_NOT_SET -> false;
        };
    if (isAccepted) {
      RoundModel next = command.hasComplete() ? openNext(round) : null;
      acceptedByOffset.put(record.offset(), new Accepted(command, record.timestampMs(), next));
    }
  }

  /** The last Complete of a run is for whichever of its rounds is the newest. */
  private Command addressed(Command command) {
    RoundModel newest = latest.get(command.getTask());
    if (command.getComplete().getLast()
        && newest != null
        && command.getRound() >= newest.firstOfRun
        && command.getRound() < newest.number) {
      coverage.count(Situation.LAST_COMPLETE_REDIRECTED);
      return command.toBuilder().setRound(newest.number).build();
    }
    return command;
  }

  private boolean start(RoundModel round, Command command, long timestampMs) {
    RoundModel before = latest.get(round.task);
    if (before != null && (before.isOpen() || before.number >= round.number)) {
      return false;
    }
    Start start = command.getStart();
    if (before != null
        && before.study != null
        && before.study.awaitsConclusion
        && !before.study.isLast) {
      coverage.count(Situation.REFUSED_DURING_STUDY);
      return false;
    }
    if (version == FormatVersion.FIRST
        && (start.getResetCount() > 0
            || start.hasRepeat()
            || start.hasCompression()
            || SimulatedRule.of(start) == SimulatedRule.NESTEROV)) {
      coverage.count(Situation.REFUSED_FOR_LATER_FIELD);
      return false;
    }
    Privacy kept = start.getResetCount() > 0 ? null : keptPrivacy.get(round.task);
    start = start.toBuilder().clearReset().build();
    if (kept != null) {
      start = start.toBuilder().setPrivacy(kept.toBuilder().mergeFrom(start.getPrivacy())).build();
      if (!suitsPrivacy(start)) {
        return false;
      }
      coverage.countIf(!command.getStart().hasPrivacy(), Situation.PRIVACY_KEPT);
    }
    if (start.getRepeat().hasSample() && start.getGoal() == 0) {
      start = start.toBuilder().setGoal(start.getRepeat().getSample()).build();
    }
    boolean hidesMetric =
        start.getPrivacy().getNoiseMultiplier() > 0
            && !start.getPublishMetrics()
            && !start.getRepeat().getMetric().isEmpty();
    int needed = SimulatedRule.of(start).clientsNeeded(SimulatedRule.parameters(start));
    if ((start.getGoal() > 0 && start.getGoal() < needed)
        || hidesMetric
        || (before == null && RoundModel.needsBase(start) && start.getBase().isEmpty())
        || (start.getPrivacy().getNoiseMultiplier() > 0 && !allowsNoise)) {
      return false;
    }
    if (!spending(round.task).allows(start.getPrivacy())) {
      coverage.count(Situation.REFUSED_BY_BUDGET);
      return false;
    }
    if (before != null && before.study != null) {
      before.study.awaitsConclusion = false;
    }
    open(round, start, timestampMs);
    if (version > FormatVersion.FIRST) {
      round.checksBase =
          before != null && !round.rule.isFcp() && !start.hasAsync() && start.getBase().isEmpty();
      Privacy privacy = start.getPrivacy().toBuilder().clearMaxEpsilon().build();
      keptPrivacy.compute(round.task, (task, old) -> privacy.hasClipNorm() ? privacy : null);
    }
    coverage.countIf(version == FormatVersion.FIRST, Situation.ROUND_OF_FIRST_FORMAT);
    return true;
  }

  /** The first one for a round opens the next, or finishes the study. */
  void readConclusion(Note note, LogRecord record) {
    RoundModel ended = round(note.getTask(), note.getRound());
    StudyModel study = ended.study;
    Promise.COMMANDS_ONLY.require(
        study != null && ended.hasManifest, ended, "was concluded before it ended");
    if (!study.awaitsConclusion) {
      coverage.count(Situation.CONCLUSION_REPEATED);
      return;
    }
    study.awaitsConclusion = false;
    boolean isOver = ended.number >= ended.start.getRepeat().getLastRound();
    boolean isSpent = !isOver && !ended.spending.allows(ended.start.getPrivacy());
    if (study.reason == Finish.Reason.NO_REASON
        && (study.isLast || (isSpent && !ended.publishesMetrics()))) {
      study.reason = study.isLast ? Finish.Reason.STOPPED : Finish.Reason.BUDGET_SPENT;
    }
    study.hasFinished = study.reason != Finish.Reason.NO_REASON;
    if (study.hasFinished) {
      coverage.count(study.reason);
      return;
    }
    RoundModel next = round(ended.task, ended.number + 1);
    next.firstOfRun = ended.firstOfRun;
    next.takesOnlyScores = isOver || isSpent;
    Start start =
        ended.result == null
            ? ended.start
            : ended.start.toBuilder().setBase(ended.result.sha256()).build();
    next.checksBase = ended.checksBase && start.getBase().isEmpty();
    open(next, start, record.timestampMs());
    next.study.isLast = next.takesOnlyScores;
    Command opening =
        Command.newBuilder().setTask(next.task).setRound(next.number).setStart(start).build();
    acceptedByOffset.put(record.offset(), new Accepted(opening, record.timestampMs(), null));
    coverage.count(next.takesOnlyScores ? Situation.SCORES_ONLY : Situation.STUDY_WENT_ON);
  }

  private static boolean suitsPrivacy(Start start) {
    SimulatedRule rule = SimulatedRule.of(start);
    return !rule.isFcp()
        && (rule != SimulatedRule.SUM || start.getDeltas())
        && (start.getPrivacy().getNoiseMultiplier() == 0 || RandomStarts.NOISY.contains(rule));
  }

  /** Whether the job may have judged records that the model has not. */
  boolean isBehind() {
    return queues.values().stream().anyMatch(queue -> !queue.isEmpty());
  }

  void catchUp() {
    for (Queue<Pending> queue : queues.values()) {
      while (!queue.isEmpty() && !queue.element().mustWait().getAsBoolean()) {
        queue.remove().action().run();
      }
    }
  }

  private void inTurn(LogRecord record, String task, BooleanSupplier mustWait, Runnable action) {
    queues
        .computeIfAbsent(record.partition() + "/" + task, unused -> new ArrayDeque<>())
        .add(new Pending(mustWait, action));
    catchUp();
    coverage.countIf(isBehind(), Situation.WAITED_FOR_BASE);
  }

  private @Nullable RoundModel openNext(RoundModel closed) {
    Async async = closed.start.getAsync();
    if (!closed.start.hasAsync()
        || closed.closing.getComplete().getLast()
        || (async.hasLastRound() && closed.number == async.getLastRound())) {
      return null;
    }
    if (!closed.spending.allows(closed.start.getPrivacy())) {
      coverage.count(Situation.RUN_ENDED_BY_BUDGET);
      return null;
    }
    RoundModel next = round(closed.task, closed.number + 1);
    next.firstOfRun = closed.firstOfRun;
    Start.Builder start = closed.start.toBuilder();
    start.getAsyncBuilder().setFirstRound(closed.firstOfRun);
    open(next, start.build(), closed.closedAtMs);
    return next;
  }

  private void open(RoundModel round, Start start, long timestampMs) {
    round.spending =
        round.takesOnlyScores
            ? spending(round.task)
            : spending(round.task).plus(start.getPrivacy());
    round.takesScores =
        (start.hasAsync() && round.number > round.firstOfRun)
            ? latest.get(round.task).takesScores
            : version > FormatVersion.FIRST;
    round.study = start.hasRepeat() ? new StudyModel(round) : null;
    round.previous = latest.put(round.task, round);
    round.start = start;
    round.rule = SimulatedRule.of(start);
    round.startedAtMs = timestampMs;
    round.uploadsPerLane = uploadsPerLane;
    round.clients = start.hasClients() ? start.getClients() : Long.MAX_VALUE;
  }

  private Spending spending(String task) {
    return latest.containsKey(task) ? latest.get(task).spending : Spending.NONE;
  }

  private boolean addClients(RoundModel round, Command command) {
    boolean repeats = !command.getCommandId().isEmpty() && command.equals(round.lastAddition);
    if (!round.start.hasClients() || repeats) {
      return false;
    }
    coverage.count(Situation.CLIENTS_ADDED);
    round.clients += command.getAddClients().getCount();
    round.lastAddition = command;
    return true;
  }

  private boolean closeClient(RoundModel round, Command command) {
    if (Long.parseLong(command.getCloseClient().getClient()) >= round.clients) {
      return false;
    }
    coverage.count(Situation.CLIENT_CLOSED_BY_COMMAND);
    round.closedClients.add(command.getCloseClient().getClient());
    return true;
  }

  private boolean close(RoundModel round, Command command, long timestampMs) {
    if (round.study != null
        && (command.getComplete().getLast() || (command.hasAbort() && round.isOpen()))) {
      coverage.countIf(
          !round.isOpen() && round.study.awaitsConclusion && !round.study.isLast,
          Situation.STOPPED_BETWEEN_ROUNDS);
      round.study.isLast = true;
    }
    if (round.isOpen()) {
      round.closing = command;
      round.closedAtMs = timestampMs;
      if (command.hasAbort()) {
        round.spending =
            round.spending.backTo(round.previous == null ? Spending.NONE : round.previous.spending);
      }
      return true;
    }
    if (round.closing != null && round.closing.hasAbort() != command.hasAbort() && !round.isCut()) {
      coverage.count(
          command.hasAbort() ? Situation.COMPLETE_BEAT_ABORT : Situation.ABORT_BEAT_COMPLETE);
    }
    return false;
  }

  void readUpdate(LogRecord record) {
    String task = record.text(Headers.TASK);
    if (Headers.ROUND_CURRENT.equals(record.text(Headers.ROUND))) {
      inTurn(
          record,
          task,
          () -> false,
          () -> readCurrent(newestLanes.get(record.partition() + "/" + task), Sent.of(record)));
    } else if (task != null) {
      RoundModel round = round(task, Long.parseLong(record.text(Headers.ROUND)));
      LaneModel lane = round.lanes.get(record.partition());
      Sent sent = Sent.of(record);
      inTurn(
          record,
          task,
          () ->
              lane.startOffset >= 0
                  && lane.cutOffset < 0
                  && !sent.base().isEmpty()
                  && round.awaitsBase(),
          () -> lane.arrive(sent));
    } else if (markers.verifies(record)) {
      readMarker(Encoding.PROTOBUF.decode(record.value(), Marker.newBuilder()).build(), record);
    } else {
      coverage.count(Situation.FORGED_MARKER);
      strays.add(new Verdict(record.partition(), record.offset(), Cause.BAD_HEADER));
    }
  }

  private void readCurrent(@Nullable LaneModel lane, Sent sent) {
    if (lane != null && lane.takesCurrent()) {
      lane.arrive(sent);
    } else if (sent.index() == 0) {
      strays.add(sent.verdict(Cause.LATE));
    }
  }

  /** A marker only says where a command takes effect. What it does is in the commands topic. */
  private void readMarker(Marker marker, LogRecord record) {
    if (marker.hasBaseSha256()) {
      return;
    }
    long last = lastMarker(marker.getTask(), record.partition());
    if (marker.getPredecessorOffset() != last) {
      boolean isAhead = marker.getPredecessorOffset() > last;
      coverage.count(isAhead ? Situation.MARKER_AHEAD_OF_TURN : Situation.REPEATED_MARKER);
      return;
    }
    lastMarkers.put(record.partition() + "/" + marker.getTask(), marker.getCommandOffset());
    Accepted accepted = acceptedByOffset.get(marker.getCommandOffset());
    if (accepted == null) {
      return;
    }
    Command command = accepted.command();
    RoundModel round = round(command.getTask(), command.getRound());
    LaneModel lane = round.lanes.get(record.partition());
    inTurn(
        record,
        round.task,
        () -> round.awaitsBase() && lane.hasBaseWaiting(),
        () -> mark(lane, accepted, record));
  }

  private void mark(LaneModel lane, Accepted accepted, LogRecord record) {
    Command command = accepted.command();
    if (accepted.next() != null) {
      LaneModel next = accepted.next().lanes.get(record.partition());
      lane.rollInto(next, accepted.timestampMs(), record.offset());
      newestLanes.put(record.partition() + "/" + command.getTask(), next);
    } else {
      lane.mark(command, accepted.timestampMs(), record.offset());
      newestLanes.put(record.partition() + "/" + command.getTask(), lane);
    }
  }
}
