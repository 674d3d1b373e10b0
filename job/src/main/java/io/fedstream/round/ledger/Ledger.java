package io.fedstream.round.ledger;

import io.fedstream.proto.Abort;
import io.fedstream.proto.CloseClient;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Resolved;
import io.fedstream.proto.RoundReport;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.Metric;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Claim;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.MarkerSeen;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.PendingMarker;
import io.fedstream.round.proto.Tally;
import io.fedstream.round.spec.Allowance;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.Draws;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the account of one round: it gathers the lanes' judgements, sends receipts, answers each
 * command once every lane has seen its marker, and gives the {@link Verdict} after the cut.
 */
public final class Ledger implements Machine<Note>, Holding, Measured {
  private static final long PROGRESS_INTERVAL_MS = 250;
  private static final String START_CELL = "start";

  private final StateStore.Cell<Marker> start;
  private final StateStore.Cell<Tally> tally;
  private final PendingMarkers pendingMarkers;
  private final Claims claims;
  private final Claims scores;
  private final HolderExchange.Books books;
  private final JudgementCounts counts = new JudgementCounts();
  private final Rejections rejections;
  private final Outbox out;
  private final Reports reports;
  private final int parallelism;

  /** {@code parallelism} is how many shards a stage may have for one round. */
  public Ledger(StateStore state, Outbox out, Reports reports, int partitions, int parallelism) {
    this.parallelism = parallelism;
    this.start = state.cell(START_CELL, Marker.getDefaultInstance());
    this.tally = state.cell("tally", Tally.getDefaultInstance());
    this.pendingMarkers = new PendingMarkers(state, out, partitions);
    this.claims = new Claims(state, "");
    this.scores = new Claims(state, "score-");
    this.books =
        new HolderExchange.Books(
            claims, scores, new Claims(state, "offer-"), new Claims(state, "answer-"));
    this.rejections = new Rejections(state);
    this.out = out;
    this.reports = reports;
  }

  @Override
  public void handle(Note note) {
    switch (note.getKindCase()) {
      case JUDGEMENT -> judge(List.of(note.getJudgement()));
      case JUDGEMENTS -> judge(note.getJudgements().getEachList());
      case MARKER_SEEN -> see(note.getMarkerSeen());
      case ADMITTED_AFTER_ALL -> {
        Tally.Builder round = tally.require().toBuilder();
        rejections.withdraw(round, note.getAdmittedAfterAll());
        saveChange(round);
      }
      case DATA_LOSS ->
          out.write(
              Reports.command(
                  note.getTask(),
                  note.getRound(),
                  "data-loss",
                  Command.newBuilder()
                      .setAbort(
                          Abort.newBuilder()
                              .setCode(Code.DATA_LOSS)
                              .setMessage(note.getDataLoss()))));
      default -> throw new IllegalStateException("the ledger got " + note.getKindCase());
    }
  }

  @Override
  public void wake(long timeMs) {
    pendingMarkers.takeOverdue(timeMs).forEach(this::reportDelay);
    Marker opening = start.get();
    if (opening == null) {
      return;
    }
    Tally.Builder round = tally.require().toBuilder();
    new Closing(opening, out).wake(round, timeMs);
    if (round.hasProgressDueMs() && timeMs == round.getProgressDueMs()) {
      Event.Builder progress =
          Event.newBuilder()
              .setTask(opening.getTask())
              .setRound(opening.getRound())
              .setType(EventTypes.PROGRESS)
              .setStatus(Counters.open(round));
      out.write(reports.progress(progress.build(), round.getChanges()));
      round.clearProgressDueMs();
    }
    tally.set(round.build());
  }

  @Override
  public List<Metric> metrics() {
    return counts.metrics();
  }

  @Override
  public String holdingCell() {
    return START_CELL;
  }

  /** A lane that is past the cut has forgotten the round, which may yet be read again. */
  @Override
  public void beforeCheckpoint(Holds holds) {
    String reason =
        Holds.round(start.require().getTask(), start.require().getRound()) + " is closing";
    tally.require().getSummariesList().stream()
        .map(Verdict::firstNeeded)
        .forEach(
            first -> holds.need(Topic.UPDATES, first.getPartition(), first.getOffset(), reason));
  }

  private void judge(List<Judgement> judgements) {
    Tally.Builder round = null;
    for (Judgement judgement : judgements) {
      if (judgement.getIsHolders()) {
        hearHolder(judgement);
        continue;
      }
      if (!judgement.getAlreadyAnnounced() && !judgement.getReceipt().getScore()) {
        counts.add(judgement.getReceipt());
      }
      if (judgement.getOutsideRound()) {
        out.write(reports.receipt(judgement.getReceipt()));
      } else {
        round = round == null ? tally.require().toBuilder() : round;
        count(round, judgement);
      }
    }
    if (round != null) {
      tally.set(round.build());
    }
  }

  private void hearHolder(Judgement judgement) {
    HolderExchange holders = holders();
    if (holders.hear(judgement)) {
      out.send(opening().build());
      holders.closeIfAnswered(tally.require());
    }
  }

  private void askHolders(Marker cut) {
    HolderExchange holders = holders();
    Tally.Builder round = tally.require().toBuilder();
    long moved = round.getDeadlineMs();
    holders.ask(round, cut);
    tally.set(round.build());
    if (moved > 0) {
      cancelWake(moved);
    }
    out.send(opening().build());
    holders.closeIfAnswered(tally.require());
  }

  private HolderExchange holders() {
    return new HolderExchange(start.require(), books, out);
  }

  private void count(Tally.Builder round, Judgement judgement) {
    Receipt receipt = judgement.getReceipt();
    boolean announce = !judgement.getAlreadyAnnounced();
    if (receipt.getAccepted()) {
      announce = round.getSendsAllReceipts();
    } else {
      rejections.add(round, receipt);
    }
    Receipt loser =
        receipt.getScore() && receipt.getAccepted()
            ? stakeScore(round, judgement)
            : receipt.getClosesClient() ? claims.stake(round, judgement) : null;
    if (loser != null) {
      Rejections.count(round, loser.getCause(), 1);
      if (!loser.getScore()) {
        counts.add(loser);
      }
      out.write(reports.receipt(loser));
      announce &= !loser.getPosition().equals(receipt.getPosition());
    }
    if (announce) {
      out.write(reports.receipt(receipt));
    }
    if (Closing.isNear(round)) {
      new Closing(start.require(), out).onChange(round, judgement.getTimestampMs());
    }
    noteChange(round);
  }

  /** A score is in the counters only where the round takes nothing else, and expects its client. */
  private @Nullable Receipt stakeScore(Tally.Builder round, Judgement judgement) {
    Resolved resolved = start.require().getCommand().getStart().getResolved();
    String client = judgement.getReceipt().getClient();
    if (resolved.getScoresOnly() && Draws.includes(resolved.getDraw(), client)) {
      claims.closeIfPending(round, client, Claim.Outcome.INCLUDED);
    }
    return scores.stake(Tally.newBuilder(), judgement);
  }

  private void saveChange(Tally.Builder round) {
    noteChange(round);
    tally.set(round.build());
  }

  private void noteChange(Tally.Builder round) {
    if (!round.hasProgressDueMs()) {
      round.setProgressDueMs(out.nowMs() + PROGRESS_INTERVAL_MS);
      out.wakeAt(round.getProgressDueMs());
    }
    round.setChanges(round.getChanges() + 1);
  }

  private void see(MarkerSeen seen) {
    Marker marker = seen.getMarker();
    PendingMarker pending = pendingMarkers.add(seen);
    if (pending.getPartitionsCount() == 1) {
      seeFirst(marker);
    }
    if (seen.hasSummary()) {
      tally.set(tally.require().toBuilder().addSummaries(seen.getSummary()).build());
    }
    if (pendingMarkers.isWhole(pending)) {
      seeLast(marker, pending);
      if (pending.hasOverdueMs()) {
        cancelWake(pending.getOverdueMs());
      }
    } else if (pending.hasAnswer() && !pending.hasOverdueMs()) {
      reportDelay(pending);
    }
  }

  private void reportDelay(PendingMarker pending) {
    Event answer = pending.getAnswer();
    Event.Builder waiting =
        Event.newBuilder()
            .setTask(answer.getTask())
            .setRound(answer.getRound())
            .setType(EventTypes.WAITING)
            .setReport(report(pending).setWaitingCommandId(answer.getCommandId()));
    Tally round = tally.get();
    if (round != null) {
      waiting.setStatus(Counters.open(round));
      if (round.getSummariesCount() > 0) {
        waiting.getStatusBuilder().setState(RoundStatus.State.COMPLETING);
      }
    }
    out.write(
        reports.waiting(waiting.build(), answer.getCommandOffset(), pending.getPartitionsCount()));
  }

  private RoundReport.Builder report(PendingMarker pending) {
    RoundReport.Builder report =
        pending.getUploads().toBuilder()
            .addAllLanesBehind(pendingMarkers.lanesOtherThan(pending.getPartitionsList()));
    Tally round = tally.get();
    if (round != null) {
      attendance(round).addTo(report, rejections.listWith(List.of()));
      if (round.getIsSecure()) {
        report
            .addAllMissingOffers(holders().missingOffers())
            .addAllMissingAnswers(holders().missingAnswers(round));
      }
      if (round.getSummariesCount() > 0) {
        report.addAllLanesBeforeCut(
            pendingMarkers.lanesOtherThan(
                round.getSummariesList().stream()
                    .map(lane -> lane.getRange().getPartition())
                    .toList()));
      }
    }
    return report;
  }

  private Attendance attendance(Tally round) {
    return new Attendance(start.require().getCommand().getStart(), round, claims);
  }

  /** Two purposes may share one timer. */
  private void cancelWake(long timeMs) {
    Tally round = tally.orElse(Tally.getDefaultInstance());
    if (timeMs != round.getDeadlineMs()
        && timeMs != round.getProgressDueMs()
        && timeMs != round.getGraceEndsMs()
        && !pendingMarkers.wakesAt(timeMs)) {
      out.cancelWake(timeMs);
    }
  }

  /** From now on a lane may send judgements that depend on the marker. */
  private void seeFirst(Marker marker) {
    Command command = marker.getCommand();
    if (command.hasAddClients()) {
      Tally round = tally.require();
      long clients = round.getClients() + command.getAddClients().getCount();
      tally.set(round.toBuilder().setClients(clients).build());
    } else if (command.hasExtend()) {
      Tally.Builder round = tally.require().toBuilder();
      long moved = round.getDeadlineMs();
      // After an outage the holders' time may reach further than the sequencer knows.
      new Closing(start.require(), out).setDeadline(round, Math.max(moved, marker.getDeadlineMs()));
      saveChange(round);
      cancelWake(moved);
    } else if (marker.getAwaitsAnswers()) {
      Tally.Builder round = tally.require().toBuilder();
      long moved = round.getDeadlineMs();
      new Closing(start.require(), out).awaitAnswers(round, marker);
      tally.set(round.build());
      if (moved > 0) {
        cancelWake(moved);
      }
    } else if (command.hasStart()) {
      Start settings = command.getStart();
      Tally.Builder round =
          Tally.newBuilder()
              .setSendsAllReceipts(RoundSpec.sendsAllReceipts(settings))
              .setIsSecure(settings.hasPolicy());
      if (settings.hasClients()) {
        round.setClients(settings.getClients());
      }
      if (Attendance.expectsRoster(settings)) {
        round.setClients(Roster.admitted(settings).size());
      }
      long listed = Allowance.of(settings).listedRejections();
      if (listed < Rejections.LISTED_PER_LANE) {
        round.setListedPerLane((int) listed);
      }
      new Closing(marker, out).begin(round);
      start.set(marker);
      tally.set(round.build());
    }
  }

  /** Every judgement of a record that precedes the marker is in. */
  private void seeLast(Marker marker, PendingMarker pending) {
    Command command = marker.getCommand();
    Note.Builder note = Stage.note(marker.getTask(), marker.getRound());
    if (command.hasDeleteTask()) {
      out.send(note.setDeleted(marker.getAnswer()).build());
      return;
    }
    if (command.hasStart() || command.hasExtend()) {
      announce(marker);
    } else if (command.hasCloseClient()) {
      closeClient(command.getCloseClient());
    } else if (marker.getAwaitsAnswers()) {
      askHolders(marker);
    } else if (marker.hasRecovered()) {
      out.send(note.setRecovered(marker.getRecovered()).build());
    }
    Event.Builder answer = marker.getAnswer().toBuilder();
    Tally round = tally.get();
    if (round == null && answer.getType().equals(EventTypes.STATUS)) {
      out.send(note.setStatusAnswer(answer).build());
      return;
    }
    boolean isCut = (command.hasComplete() && !marker.getAwaitsAnswers()) || command.hasAbort();
    if (round != null) {
      answer.setStatus(isCut ? Counters.closing(round) : Counters.open(round));
    }
    if (command.getStatus().getReport()) {
      answer.setReport(report(pending));
    }
    if (isCut) {
      close(marker);
    }
    out.write(reports.event(answer.build()));
  }

  /** After Start, and after each Extend. */
  private void announce(Marker marker) {
    Note.Builder note = opening();
    if (marker.hasDeadlineMs()) {
      note.getOpenedBuilder().setDeadlineMs(marker.getDeadlineMs());
    }
    if (marker.getCommand().getStart().getResolved().getChecksBase()) {
      note.setOpening(
          Marker.newBuilder()
              .setVersion(marker.getVersion())
              .setTask(marker.getTask())
              .setRound(marker.getRound())
              .setCommandOffset(marker.getCommandOffset())
              .setPreviousRound(marker.getPreviousRound()));
    }
    out.send(note.build());
  }

  /** The open round as Publish shows it. */
  private Note.Builder opening() {
    Marker opening = start.require();
    Tally round = tally.require();
    TaskState.OpenRound.Builder opened =
        TaskState.OpenRound.newBuilder()
            .setRound(opening.getRound())
            .setStart(opening.getCommand().getStart())
            .setStartedAtMs(opening.getCommandTimestampMs());
    if (round.hasDeadlineMs()) {
      opened.setDeadlineMs(round.getDeadlineMs());
    }
    if ((opened.getStart().hasCompression() || round.getIsSecure()) && opening.hasPreviousRound()) {
      opened.setPreviousRound(opening.getPreviousRound());
    }
    if (round.getIsSecure()) {
      opened.setSecure(holders().progress(round));
    }
    return Stage.note(opening.getTask(), opening.getRound())
        .setOpened(opened)
        .setAccount(opening.getAccount());
  }

  private void closeClient(CloseClient close) {
    Tally.Builder round = tally.require().toBuilder();
    Claim.Outcome outcome =
        close.getCode() == Code.OK ? Claim.Outcome.DISCARDED : Claim.Outcome.FAILED;
    if (attendance(round.build()).isExpected(close.getClient())
        && claims.closeIfPending(round, close.getClient(), outcome)) {
      new Closing(start.require(), out).onChange(round, 0);
      saveChange(round);
    }
  }

  private void close(Marker closing) {
    Tally round = tally.require();
    List<Receipt> superseded = claims.superseded();
    new Verdict(
            start.require(),
            closing,
            round,
            claims,
            round.getIsSecure() ? new Unmasking(holders()) : null,
            out,
            parallelism)
        .give(scores, superseded, rejections.listWith(superseded));
    Attendance attendance = attendance(round);
    if (!attendance.start().getResolved().getScoresOnly()) {
      attendance
          .missing()
          .forEach(client -> out.write(reports.receipt(attendance.noUpdate(closing, client))));
    }
    claims.clear();
    scores.clear();
    if (round.getIsSecure()) {
      books.offers().clear();
      books.answers().clear();
    }
    rejections.clear();
    tally.clear();
    start.clear();
    LongStream.of(round.getDeadlineMs(), round.getProgressDueMs(), round.getGraceEndsMs())
        .filter(timeMs -> timeMs > 0)
        .forEach(this::cancelWake);
  }
}
