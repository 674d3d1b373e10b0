package io.fedstream.round.publish;

import com.google.protobuf.ByteString;
import io.fedstream.proto.Event;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.lane.SpentBases;
import io.fedstream.round.machine.Feedback;
import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.Metric;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.OutputLog;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.ExportOrder;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.Renewal;
import io.fedstream.round.proto.Turn;
import io.fedstream.round.proto.Work;
import io.fedstream.round.proto.Written;
import io.fedstream.round.shard.Sources;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.spec.Staleness;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.function.IntToLongFunction;

/**
 * Ends the rounds of one task, in order, since each may start from the one before. It writes what
 * other stages have computed, and does not wait for a checkpoint: a replay writes the same bytes.
 */
public final class Publisher implements Machine<Note>, Holding, Measured {
  /** How long a round's final event waits for the first attempt at its export. */
  public static final long EXPORT_PATIENCE_MS = 60_000;

  private static final String TASK_CELL = "task";

  /**
   * Its ways to the log.
   *
   * @param toLanes signs a marker for each partition of the updates
   * @param agedBelow gives the offset in a partition of the results below which records have lived
   *     half of their retention
   * @param sources only for a round that a savepoint of format 1 holds
   */
  public record Links(
      OutputLog log,
      Reports reports,
      Feedback feedback,
      Function<Marker, List<OutRecord>> toLanes,
      IntToLongFunction agedBelow,
      Sources sources) {}

  private final StateStore.Cell<TaskState> taskState;
  private final StateStore.Cell<Written> unannounced;

  /** The newest round's opening, while Export checks its template. */
  private final StateStore.Cell<Note> unchecked;

  private final Assemblies assemblies;
  private final RecentStatuses statuses;
  private final SpentBases spent;
  private final DueEvents deletions;
  private final DueEvents finishes;
  private final BaseNotices notices;
  private final EndingCounts counts = new EndingCounts();
  private final Ending ending;
  private final Outbox out;
  private final Links links;

  public Publisher(StateStore state, Outbox out, Links links) {
    this.taskState = state.cell(TASK_CELL, TaskState.getDefaultInstance());
    this.unannounced = state.cell("unannounced", Written.getDefaultInstance());
    this.unchecked = state.cell("unchecked-opening", Note.getDefaultInstance());
    this.assemblies = new Assemblies(state);
    this.statuses = new RecentStatuses(state);
    this.spent = new SpentBases(state);
    this.deletions = new DueEvents(state, "deletions");
    this.finishes = new DueEvents(state, "finishes");
    this.notices = new BaseNotices(state, links.log(), links.toLanes());
    this.ending = new Ending(links.log(), links.reports(), links.feedback());
    this.out = out;
    this.links = links;
  }

  /** In a replay of one round: takes on what the rounds before it left. */
  public void inherit(TaskState task, List<Member> counted) {
    taskState.set(task);
    counted.forEach(member -> spent.add(member.getClient(), member.getBase()));
  }

  @Override
  public void handle(Note note) {
    switch (note.getKindCase()) {
      case OPENED -> open(note);
      case TEMPLATE_SUITS -> {
        Note opened = unchecked.get();
        if (opened != null && opened.getRound() == note.getRound()) {
          unchecked.clear();
          announceOpening(opened);
        }
      }
      case DELETED -> {
        deletions.add(note.getDeleted());
        deleteIfDue();
      }
      case FINISH -> {
        addFinish(note.getTask(), note.getFinish());
        finishIfDue();
      }
      case RECOVERED -> {
        // The task's next round may have been announced already, and be parked.
        publish(TaskStates.merge(note.getRecovered(), task()), "recovered");
        followEnding();
      }
      case STATUS_ANSWER ->
          links.log().write(links.reports().event(statuses.complete(note.getStatusAnswer())));
      case EXPORTED -> takeExport(note.getRound(), note.getExported());
      case RENEWED ->
          NewestFiles.renewed(task(), note.getRenewed())
              .ifPresent(
                  task ->
                      publish(
                          task,
                          "renewed/"
                              + task.getNewestResult().getResultPosition().getOffset()
                              + "/"
                              + task.getNewestState().getResultPosition().getOffset()
                              + (task.hasBestResult()
                                  ? "/" + task.getBestResult().getResultPosition().getOffset()
                                  : "")));
      default -> {
        if (note.getManifestPart().hasStatus()) {
          statuses.put(note.getRound(), note.getManifestPart().getStatus());
        }
        if (assemblies.add(note)) {
          advance();
        }
      }
    }
  }

  @Override
  public void wake(long timeMs) {
    Written written = unannounced.get();
    if (written == null) {
      advance();
    } else if (timeMs >= written.getAnnounceByMs()) {
      announce(written);
    }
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
    TaskState task = taskState.require();
    assemblies.reportHolds(task.getTask(), holds);
    if (task.getOpen().getSecure().hasRequest()) {
      Position at = task.getOpen().getSecure().getRequest().getResultPosition();
      holds.need(Topic.RESULTS, at.getPartition(), at.getOffset(), "holders have yet to answer it");
    }
    for (Renewal file : NewestFiles.of(task)) {
      Position at = file.getFile().getResultPosition();
      holds.need(
          Topic.RESULTS,
          at.getPartition(),
          at.getOffset(),
          "it is the newest or the best of its task");
      if (at.getOffset() < links.agedBelow().applyAsLong(at.getPartition())) {
        out.send(Stage.note(task.getTask(), file.getFile().getRound()).setRenewal(file).build());
      }
    }
  }

  private void open(Note given) {
    Note note = given.getOpened().getSecure().getClosed() ? withRequest(given) : given;
    if (note.hasOpening()) {
      notices.add(note.getOpening());
      notices.writeDue(task());
    }
    TaskState task = task();
    if (note.getRound()
        < Math.max(TaskStates.lastStarted(task), unchecked.orElse(note).getRound())) {
      return;
    }
    taskState.set(task.toBuilder().setTask(note.getTask()).setAccount(note.getAccount()).build());
    Start start = note.getOpened().getStart();
    // A template that breaks later in a study or a run fails exports, and not the rounds.
    if (start.getExport().getTemplate().isEmpty()
        || start.getAsync().hasFirstRound()
        || (start.hasRepeat() && start.getResolved().getFirstRound() < note.getRound())
        || note.getOpened().getSecure().getOffersCount() > 0
        || isOpen(note.getRound())) {
      unchecked.clear();
      announceOpening(note);
    } else {
      unchecked.set(note);
      out.send(Stage.note(note.getTask(), note.getRound()).setTemplateCheck(start).build());
    }
  }

  /** Says where the tickets lie, and first writes them if they have just come. */
  private Note withRequest(Note opened) {
    Note.Builder note = opened.toBuilder();
    TaskState.SecureRound known = task().getOpen().getSecure();
    assemblies
        .takeTickets(opened.getRound())
        .map(tickets -> ending.writeRequest(opened.getTask(), opened.getRound(), tickets))
        .or(
            () ->
                Optional.of(known.getRequest())
                    .filter(request -> known.hasRequest() && isOpen(opened.getRound())))
        .ifPresent(note.getOpenedBuilder().getSecureBuilder()::setRequest);
    return note.build();
  }

  private void announceOpening(Note note) {
    TaskState.OpenRound open = note.getOpened();
    String change = isOpen(note.getRound()) ? "extended/" + open.getDeadlineMs() : "opened";
    TaskState.SecureRound secure = open.getSecure();
    if (open.hasSecure()) {
      change +=
          "/"
              + secure.getOffersCount()
              + "/"
              + secure.getClosed()
              + "/"
              + secure.getMissingAnswersCount();
    }
    publish(task().toBuilder().setOpen(open).clearDeleted().build(), change);
  }

  private boolean isOpen(long round) {
    return task().hasOpen() && task().getOpen().getRound() == round;
  }

  private void addFinish(String task, Finish finish) {
    finishes.add(
        Event.newBuilder()
            .setTask(task)
            .setRound(finish.getRound())
            .setType(EventTypes.FINISHED)
            .setMessage(finish.getMessage())
            .setFinish(finish)
            .build());
  }

  /** After a restore a finish may come before its round has ended again. */
  private void finishIfDue() {
    for (Event event : finishes.take(task())) {
      if (event.getRound() == TaskStates.lastEnded(task())) {
        publish(task().toBuilder().setFinish(event.getFinish()).build(), "finished");
      }
      links.log().write(links.reports().event(event));
    }
  }

  private void deleteIfDue() {
    for (Event answer : deletions.take(task())) {
      TaskState task = taskState.require();
      // Or else the round that followed the deletion has done it.
      if (task.getLastEnded().getRound() == answer.getRound()) {
        statuses.clear();
        publish(Deletions.withoutModels(task).setDeleted(!task.hasOpen()).build(), "deleted");
      }
      out.send(Stage.note(task.getTask(), answer.getRound()).setCancelExports(true).build());
      links.log().write(links.reports().event(answer));
    }
  }

  private void advance() {
    OptionalLong next = assemblies.next(task());
    if (next.isEmpty() || unannounced.get() != null) {
      return;
    }
    Manifest.Builder manifest = assemblies.manifest(next.getAsLong());
    // After a restore, the turn that an earlier run gave may have let the round go ahead.
    if (!assemblies.isWhole(manifest.getRound())) {
      assemblies
          .takeRequest(manifest.getRound())
          .ifPresent(
              request -> links.log().write(links.feedback().record(turn(manifest, request))));
      return;
    }
    RoundSpec spec = RoundSpec.of(manifest.getStart());
    FirstFormatRounds.finishIfOne(
        assemblies, manifest, spec, links.sources(), asked -> turn(manifest, asked));
    end(new Outcome(assemblies, manifest, spec, repeats(manifest)));
  }

  private Note turn(Manifest.Builder manifest, Turn request) {
    TaskState.Builder task = Deletions.inherited(task(), manifest.getFollowsDeletion());
    Turn.Builder turn =
        request.toBuilder().setRepeats(ByteString.copyFrom(repeats(manifest).toByteArray()));
    if (task.hasNewestResult()) {
      turn.setNewestResult(task.getNewestResult());
    }
    if (task.hasNewestState()) {
      turn.setNewestState(task.getNewestState());
    }
    return Stage.note(manifest.getTask(), manifest.getRound())
        .setTo(Stage.PREPARE.address(0, 0))
        .setWork(Work.newBuilder().setTurn(turn).setIsLast(true))
        .build();
  }

  /** A lane knows only of the bases that were spent in its own partition. */
  private BitSet repeats(Manifest.Builder manifest) {
    BitSet repeats = new BitSet();
    for (int i = 0; i < manifest.getMembersCount(); i++) {
      Member member = manifest.getMembers(i);
      repeats.set(i, member.hasBase() && spent.has(member.getClient(), member.getBase()));
    }
    return repeats;
  }

  private void end(Outcome outcome) {
    Written written = ending.write(outcome, task());
    Manifest.Builder manifest = outcome.manifest();
    long round = manifest.getRound();
    statuses.put(round, manifest.getStatus());
    counts.add(manifest, out.nowMs());
    if (outcome.verdict().getOpenedNext()) {
      manifest.getMembersList().forEach(member -> spent.add(member.getClient(), member.getBase()));
      spent.forgetBefore(Staleness.of(manifest.getStart()).oldestBaseAfter(round));
    } else if (manifest.getStart().hasAsync()) {
      spent.clear();
    }
    assemblies.remove(round);
    if (!manifest.hasResult() || !manifest.getStart().hasExport()) {
      announce(written);
      return;
    }
    out.send(
        Stage.note(manifest.getTask(), round)
            .setExport(
                ExportOrder.newBuilder()
                    .setTask(manifest.getTask())
                    .setRound(round)
                    .setStart(manifest.getStart())
                    .setSha256(manifest.getResult().getSha256())
                    .setPosition(written.getChange().getLastEnded().getResultPosition()))
            .build());
    unannounced.set(written.toBuilder().setAnnounceByMs(out.nowMs() + EXPORT_PATIENCE_MS).build());
    out.wakeAt(unannounced.require().getAnnounceByMs());
  }

  private void takeExport(long round, ExportOutcome export) {
    Written written = unannounced.get();
    if (written != null && written.getEvent().getRound() == round) {
      out.cancelWake(written.getAnnounceByMs());
      Written.Builder exported = written.toBuilder();
      exported.getChangeBuilder().getLastEndedBuilder().setExport(export);
      announce(exported.build());
    } else {
      NewestFiles.exported(task(), round, export)
          .ifPresent(task -> publish(task, "exported/" + round + "/" + export.getCodeValue()));
    }
  }

  private void announce(Written written) {
    unannounced.clear();
    if (unchecked.orElse(Note.getDefaultInstance()).getRound() == written.getEvent().getRound()) {
      unchecked.clear();
    }
    taskState.set(ending.announce(written, task()));
    if (written.getChange().hasFinish()) {
      addFinish(written.getEvent().getTask(), written.getChange().getFinish());
    }
    followEnding();
  }

  private void followEnding() {
    notices.writeDue(task());
    finishIfDue();
    deleteIfDue();
    if (assemblies.next(task()).isPresent()) {
      out.wakeAt(out.nowMs());
    }
  }

  private TaskState task() {
    return taskState.orElse(TaskState.getDefaultInstance());
  }

  private void publish(TaskState task, String change) {
    taskState.set(task);
    links.log().write(links.reports().task(task, TaskStates.lastStarted(task), change));
  }
}
