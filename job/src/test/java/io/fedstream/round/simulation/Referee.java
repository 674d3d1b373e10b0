package io.fedstream.round.simulation;

import static io.fedstream.round.simulation.Promise.COMMANDS_ONLY;
import static io.fedstream.round.simulation.Promise.JUDGED;
import static io.fedstream.round.simulation.Promise.LIVENESS;
import static io.fedstream.round.simulation.Promise.ONCE;
import static io.fedstream.round.simulation.Promise.WHOLE;

import com.google.protobuf.util.Durations;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.Note;
import io.fedstream.round.simulation.Coverage.Situation;
import io.fedstream.round.simulation.LaneModel.Claim;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Feeds the log to the model, and holds each record that the job writes against it. */
final class Referee {
  private final Model model;
  private final Endings endings;
  private final Coverage coverage;
  private final Set<Verdict> receipts = new HashSet<>();
  private final Set<Long> asked = new HashSet<>();
  private final List<Runnable> postponed = new ArrayList<>();
  private final Set<Long> answered = new HashSet<>();
  private final Set<RoundModel> finished = new HashSet<>();
  private final Map<String, TaskState> tasks = new HashMap<>();

  Referee(Model model, Endings endings, Coverage coverage) {
    this.model = model;
    this.endings = endings;
    this.coverage = coverage;
  }

  void read(Topic topic, LogRecord record) {
    switch (topic) {
      case COMMANDS -> {
        Note note = Settings.feedback().read(record);
        if (note == null) {
          readCommand(record);
        } else if (note.hasConclusion()) {
          model.readConclusion(note, record);
        }
      }
      case UPDATES -> model.readUpdate(record);
      case ACCESS, UPLOADS -> throw new AssertionError("the job wrote to " + topic);
      case RECEIPTS ->
          postponed.add(
              () ->
                  check(
                      Encoding.PROTOBUF.decode(record.value(), Receipt.newBuilder()).build(),
                      record.timestampMs()));
      case EVENTS ->
          check(Encoding.PROTOBUF.decode(record.value(), Event.newBuilder()).build(), record);
      case RESULTS -> endings.readResult(record);
      case MANIFESTS -> endings.readManifest(record);
      case TASKS -> {
        TaskState state = Encoding.PROTOBUF.decode(record.value(), TaskState.newBuilder()).build();
        tasks.merge(state.getTask(), state, TaskStates::merge);
        checkFinish(tasks.get(state.getTask()));
      }
    }
    if (!model.isBehind()) {
      postponed.forEach(Runnable::run);
      postponed.clear();
    }
  }

  private void readCommand(LogRecord record) {
    if (Signer.claimsSignature(record)) {
      model.readSettings(record);
      return;
    }
    Command command = Encoding.PROTOBUF.decode(record.value(), Command.newBuilder()).build();
    RoundModel round = model.round(command.getTask(), command.getRound());
    Complete.Trigger trigger = command.getComplete().getTrigger();
    if (trigger == Complete.Trigger.COORDINATOR) {
      asked.add(record.offset());
    } else {
      postponed.add(
          () ->
              COMMANDS_ONLY.require(
                  isDue(round, trigger, record), round, "has not reached its", trigger));
    }
    model.readCommand(command, record);
  }

  private static boolean isDue(RoundModel round, Complete.Trigger trigger, LogRecord record) {
    if (round.start == null) {
      return false;
    }
    if (trigger == Complete.Trigger.GOAL) {
      return round.hasHeardFromAll()
          || (round.start.getGoal() > 0 && round.arrivals() >= round.start.getGoal());
    }
    // The harness fires a timer up to a millisecond early.
    long openMs = record.timestampMs() + 1 - round.startedAtMs;
    return round.start.hasDeadline() && openMs >= Durations.toMillis(round.start.getDeadline());
  }

  private void check(Event event, LogRecord record) {
    RoundModel round = model.round(event.getTask(), event.getRound());
    if (event.hasCommandOffset()) {
      answered.add(event.getCommandOffset());
    }
    switch (event.getType()) {
      case EventTypes.STARTED -> COMMANDS_ONLY.require(round.start != null, round, "started");
      case EventTypes.REFUSED ->
          COMMANDS_ONLY.require(!model.accepts(event.getCommandOffset()), "the job gave", event);
      case EventTypes.CLOSING ->
          postponed.add(() -> COMMANDS_ONLY.require(round.isCut(), round, "is closing"));
      case EventTypes.COMPLETED, EventTypes.ABORTED -> endings.readFinalEvent(event, record);
      case EventTypes.FINISHED -> {
        COMMANDS_ONLY.require(
            round.study == null
                ? round.start.hasAsync()
                : round.study.hasFinished && round.study.reason == event.getFinish().getReason(),
            round,
            "gave",
            event);
        finished.add(round);
      }
      default -> {}
    }
  }

  /** Whoever reads that a study has finished must find its best result there. */
  private void checkFinish(TaskState task) {
    RoundModel last = model.round(task.getTask(), task.getFinish().getRound());
    if (TaskStates.isFinished(task) && last.study != null) {
      WHOLE.require(
          task.getBestResult().getResult().getSha256().equals(last.study.bestResult(model)),
          last,
          "finished with",
          task);
    }
  }

  private void check(Receipt receipt, long timeMs) {
    if (!receipt.hasPosition()) {
      RoundModel round = model.round(receipt.getTask(), receipt.getRound());
      COMMANDS_ONLY.require(round.isCut(), round, "gave up on a client");
      JUDGED.require(!round.members().containsKey(receipt.getClient()), "a member got", receipt);
      return;
    }
    Cause cause = receipt.getCause();
    Verdict verdict =
        new Verdict(receipt.getPosition().getPartition(), receipt.getPosition().getOffset(), cause);
    if (receipts.add(verdict)) {
      coverage.count(cause);
      promiseOf(cause)
          .require(isJustified(receipt, verdict, timeMs), "the log does not give", verdict);
    }
  }

  private boolean isJustified(Receipt receipt, Verdict verdict, long timeMs) {
    if (model.strays.contains(verdict)) {
      return true;
    }
    if (!receipt.hasRound()) {
      return false;
    }
    RoundModel round = model.round(receipt.getTask(), receipt.getRound());
    LaneModel lane = round.lanes.get(verdict.partition());
    return lane.verdicts.contains(verdict)
        || switch (verdict.cause()) {
          case DUPLICATE -> corrections(round).contains(verdict);
          case LATE -> round.start == null; // Its number was skipped.
          case EXPIRED ->
              lane.earlyTimestamps.getOrDefault(verdict.offset(), timeMs)
                  < timeMs - LaneModel.EARLY_MS;
          case BAD_WEIGHT -> lane.malformedOffsets.contains(verdict.offset());
          default -> false;
        };
  }

  private static List<Verdict> corrections(RoundModel round) {
    return Stream.of(round.superseded(), round.repeats(), round.supersededScores())
        .flatMap(List::stream)
        .map(claim -> claim.last().verdict(Cause.DUPLICATE))
        .toList();
  }

  private static Promise promiseOf(Cause cause) {
    return switch (cause) {
      case NO_CAUSE, LATE, UNKNOWN_CLIENT -> JUDGED;
      case DUPLICATE -> ONCE;
      default -> WHOLE;
    };
  }

  /** For when the job is idle, and every deadline has passed. */
  void checkTriggersFired() {
    for (RoundModel round : model.rounds()) {
      if (round.isOpen()) {
        long goal = round.start.getGoal();
        LIVENESS.require(!round.start.hasDeadline(), round, "outlived its deadline");
        LIVENESS.require(
            !round.hasHeardFromAll() && (goal == 0 || round.arrivals() < goal),
            round,
            "outlived its goal");
      }
    }
  }

  /** For when the job is idle, and every round is closed. */
  void checkNothingIsOwed(boolean hasPruned) {
    LIVENESS.require(answered.containsAll(asked), "of commands", asked, "it answered", answered);
    model.strays.forEach(this::requireReceipt);
    for (RoundModel round : model.rounds()) {
      if (round.start != null) {
        LIVENESS.require(endings.hasEnded(round), round, "never ended");
        LIVENESS.require(
            round.study == null
                || (!round.study.awaitsConclusion
                    && round.study.hasFinished == finished.contains(round)),
            round,
            "was followed by nothing");
        checkReceipts(round);
        if (!hasPruned) {
          round.lanes.forEach(lane -> lane.expired.forEach(this::requireReceipt));
        }
        countTrigger(round.closing.getComplete().getTrigger());
      }
    }
  }

  /** An acceptance is owed only to members, since the job may know at once that another loses. */
  private void checkReceipts(RoundModel round) {
    for (LaneModel lane : round.lanes) {
      lane.verdicts.stream().filter(v -> v.cause() != Cause.NO_CAUSE).forEach(this::requireReceipt);
    }
    corrections(round).forEach(this::requireReceipt);
    if (round.start.getReceipts().isEmpty()) {
      for (Claim member : round.members().values()) {
        requireReceipt(member.last().verdict(Cause.NO_CAUSE));
      }
    }
  }

  private void requireReceipt(Verdict verdict) {
    promiseOf(verdict.cause()).require(receipts.contains(verdict), "no receipt gave", verdict);
  }

  private void countTrigger(Complete.Trigger trigger) {
    if (trigger != Complete.Trigger.COORDINATOR) {
      coverage.count(
          trigger == Complete.Trigger.GOAL
              ? Situation.CLOSED_BY_GOAL
              : Situation.CLOSED_BY_DEADLINE);
    }
  }
}
