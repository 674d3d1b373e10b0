package io.fedstream.round.publish;

import io.fedstream.proto.Abort;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.lane.SpentBases;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.Metric;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.spec.Staleness;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;

/**
 * Ends the rounds of one task, in order, since each may start from the one before. It does not wait
 * for a checkpoint: a replay writes the same bytes.
 */
public final class Publisher implements Machine<Note>, Holding, Measured, AutoCloseable {
  private static final String TASK_CELL = "task";

  private final StateStore.Cell<TaskState> taskState;
  private final Assemblies assemblies;
  private final RecentStatuses statuses;
  private final SpentBases spent;
  private final Deletions deletions;
  private final Renewal renewal;
  private final BaseNotices notices;
  private final EndingCounts counts = new EndingCounts();
  private final Outbox out;
  private final OutputLog log;
  private final Reports reports;
  private final Sources sources;
  private final Map<String, Finisher> underWayByTask = new HashMap<>();

  public Publisher(StateStore state, Outbox out, OutputLog log, Reports reports, Sources sources) {
    this.taskState = state.cell(TASK_CELL, Codec.of(TaskState.getDefaultInstance()));
    this.assemblies = new Assemblies(state);
    this.statuses = new RecentStatuses(state);
    this.spent = new SpentBases(state);
    this.deletions = new Deletions(state);
    this.renewal = new Renewal(log, sources);
    this.notices = new BaseNotices(state, log, sources.toLanes());
    this.out = out;
    this.log = log;
    this.reports = reports;
    this.sources = sources;
  }

  /** In a replay of one round: takes on what the rounds before it left. */
  public void inherit(TaskState task, List<Member> counted) {
    taskState.set(task);
    counted.forEach(member -> spent.add(member.getClient(), member.getBase()));
  }

  @Override
  public void handle(Note note) {
    if (note.hasOpened()) {
      if (note.hasOpening()) {
        notices.add(note.getOpening());
        notices.writeDue(taskState.orElse(TaskState.getDefaultInstance()));
      }
      announce(note);
    } else if (note.hasDeleted()) {
      deletions.add(note.getDeleted());
      deleteIfDue();
    } else if (note.hasRecovered()) {
      recover(note.getRecovered());
    } else if (note.hasStatusAnswer()) {
      log.append(reports.event(statuses.complete(note.getStatusAnswer())));
      log.flush();
    } else {
      if (note.getManifestPart().hasStatus()) {
        statuses.put(note.getRound(), note.getManifestPart().getStatus());
      }
      if (assemblies.add(note)) {
        advance();
      }
    }
  }

  @Override
  public void wake(long timeMs) {
    advance();
  }

  @Override
  public List<Metric> metrics() {
    return counts.metrics();
  }

  @Override
  public String holdingCell() {
    return TASK_CELL;
  }

  @Override
  public void beforeCheckpoint(Holds holds) {
    TaskState before = taskState.require();
    TaskState task = renewal.renew(before);
    if (!task.equals(before)) {
      publish(
          task,
          "renewed/"
              + task.getNewestResult().getResultPosition().getOffset()
              + "/"
              + task.getNewestState().getResultPosition().getOffset());
    }
    assemblies.reportHolds(task.getTask(), holds);
    Stream.of(task.getNewestResult(), task.getNewestState())
        .filter(TaskState.EndedRound::hasResultPosition)
        .map(TaskState.EndedRound::getResultPosition)
        .forEach(
            at ->
                holds.need(
                    Topic.RESULTS,
                    at.getPartition(),
                    at.getOffset(),
                    "it is the newest of its task"));
  }

  private void announce(Note note) {
    TaskState.Builder task =
        taskState.orElse(TaskState.getDefaultInstance()).toBuilder().setTask(note.getTask());
    if (note.getRound() < TaskStates.lastStarted(task.build())) {
      return;
    }
    task.setAccount(note.getAccount());
    TaskState.OpenRound opened = note.getOpened();
    boolean isExtension = task.hasOpen() && task.getOpen().getRound() == opened.getRound();
    Start start = opened.getStart();
    // A template that breaks later in an asynchronous run fails exports, and not the run.
    Optional<String> objection =
        start.hasExport() && !start.getAsync().hasFirstRound() && !isExtension
            ? sources.exports().objection(start)
            : Optional.empty();
    if (objection.isPresent()) {
      taskState.set(task.build());
      abort(note, objection.get());
    } else {
      publish(
          task.setOpen(opened).clearDeleted().build(),
          isExtension ? "extended/" + opened.getDeadlineMs() : "opened");
    }
  }

  /** The cause lies outside the log, so it takes effect through a command. */
  private void abort(Note opened, String why) {
    Abort.Builder abort =
        Abort.newBuilder()
            .setCode(Code.FAILED_PRECONDITION)
            .setMessage("the export's template does not suit the round: " + why);
    log.append(
        Reports.command(
            opened.getTask(), opened.getRound(), "template", Command.newBuilder().setAbort(abort)));
    log.flush();
  }

  /** The task's next round may have been announced already, and be parked. */
  private void recover(TaskState recovered) {
    publish(
        TaskStates.merge(recovered, taskState.orElse(TaskState.getDefaultInstance())), "recovered");
    notices.writeDue(taskState.require());
    deleteIfDue();
    advance();
  }

  private void deleteIfDue() {
    for (Event answer : deletions.takeDue(taskState.orElse(TaskState.getDefaultInstance()))) {
      TaskState task = taskState.require();
      // Or else the round that followed the deletion has done it.
      if (task.getLastEnded().getRound() == answer.getRound()) {
        statuses.clear();
        publish(Deletions.withoutModels(task).setDeleted(!task.hasOpen()).build(), "deleted");
      }
      log.append(reports.event(answer));
      log.flush();
    }
  }

  private void publish(TaskState task, String change) {
    taskState.set(task);
    log.append(reports.task(task, TaskStates.lastStarted(task), change));
    log.flush();
  }

  private void advance() {
    TaskState task = taskState.require();
    OptionalLong next = assemblies.next(task);
    if (next.isEmpty()) {
      return;
    }
    Finisher finisher =
        underWayByTask.computeIfAbsent(
            task.getTask(), unused -> begin(next.getAsLong(), task, Finisher.Storage.ANY));
    Finisher.Progress progress = finisher.advance();
    if (progress == Finisher.Progress.DONE) {
      underWayByTask.remove(task.getTask());
      try (finisher) {
        end(finisher, inherited(task, finisher.manifest()));
      }
      notices.writeDue(taskState.require());
      deleteIfDue();
    } else if (progress == Finisher.Progress.NO_SPACE) {
      finisher.close();
      underWayByTask.put(task.getTask(), begin(next.getAsLong(), task, Finisher.Storage.HEAP));
    }
    if (assemblies.next(taskState.require()).isPresent()) {
      out.wakeAt(out.nowMs() + progress.pauseMs());
    }
  }

  @Override
  public void close() {
    underWayByTask.values().forEach(Finisher::close);
  }

  private static TaskState.Builder inherited(TaskState task, Manifest.Builder manifest) {
    return manifest.getFollowsDeletion() ? Deletions.withoutModels(task) : task.toBuilder();
  }

  private Finisher begin(long round, TaskState task, Finisher.Storage storage) {
    Manifest.Builder manifest = assemblies.manifest(round);
    Finisher finisher =
        new Finisher(
            manifest,
            inherited(task, manifest).build(),
            assemblies.details(manifest),
            plan -> assemblies.merged(round, plan),
            assemblies.verdict(round).getPeak(),
            sources,
            storage);
    // A lane knows only of the bases that were spent in its own partition.
    List<Member> repeats =
        manifest.getMembersList().stream()
            .filter(member -> member.hasBase() && spent.has(member.getClient(), member.getBase()))
            .toList();
    manifest.addAllDropped(repeats);
    finisher.reject(
        repeats.stream()
            .map(
                member ->
                    Members.rejection(
                        manifest,
                        member,
                        Cause.DUPLICATE,
                        Code.ALREADY_EXISTS,
                        SpentBases.repeated(member.getClient(), member.getBase())))
            .toList());
    return finisher;
  }

  private void end(Finisher finished, TaskState.Builder task) {
    Manifest.Builder manifest = finished.manifest();
    long round = manifest.getRound();
    RoundVerdict verdict = assemblies.verdict(round);
    new Ending(log, reports, sources.exports()).write(finished, verdict, task);
    taskState.set(task.build());
    statuses.put(round, manifest.getStatus());
    counts.add(manifest, out.nowMs());
    if (verdict.getOpenedNext()) {
      manifest.getMembersList().forEach(member -> spent.add(member.getClient(), member.getBase()));
      spent.forgetBefore(Staleness.of(manifest.getStart()).oldestBaseAfter(round));
    } else if (manifest.getStart().hasAsync()) {
      spent.clear();
    }
    assemblies.remove(round);
  }
}
