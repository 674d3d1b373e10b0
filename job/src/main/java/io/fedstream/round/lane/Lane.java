package io.fedstream.round.lane;

import com.google.common.base.Preconditions;
import io.fedstream.proto.CarriedUpload;
import io.fedstream.proto.Command;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.Start;
import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.Metric;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Backlog;
import io.fedstream.round.proto.LaneState.Early;
import io.fedstream.round.proto.LaneState.OpenRound;
import io.fedstream.round.proto.LaneState.Overdue;
import io.fedstream.round.proto.LaneState.Rescan;
import io.fedstream.round.proto.LaneStateOrBuilder;
import io.fedstream.round.proto.LaneSummary;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.MarkerSeen;
import io.fedstream.round.proto.Note;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.spec.Schedule;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.LaneInput.Signed;
import io.fedstream.round.update.LaneInput.Stray;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.UpdateDecoder;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Reads one task's records in one partition as an ordered log of markers and updates.
 *
 * <p>The stored {@link LaneState} says which {@link Phase} the lane is in. These are the
 * transitions:
 *
 * <pre>
 * Idle         to Open        a Start
 * Open         to Idle        Complete or Abort, which is the cut
 * Open         to Open        a Complete that carries the next Start
 * Open         to Open        a secure round's first Complete, after which it takes only answers
 * Idle, Open   to Expiring    a marker or a timer finds that early updates have waited too long
 * Open         to Rescanning  a Start or an AddClients may admit early updates
 * Open         to CatchingUp  an update waits for the notice of the base
 * </pre>
 *
 * The last three can be due together. They run in that order, and then the lane is Idle or Open
 * again. Records that come meanwhile join the <i>backlog</i> of CatchingUp, of which only the first
 * and last offsets are kept, and its markers cause the same transitions. All three advance in
 * bounded steps, so that checkpoints and other tasks get their turn.
 */
public final class Lane implements Machine<LaneInput>, Measured.FromState, Holding {
  /**
   * How a lane reads the log again.
   *
   * @param stepBytes how much to read before giving way
   */
  public record Source(
      UpdateLog log, Function<LogRecord, LaneInput> parser, long cacheBytes, long stepBytes) {
    public static final long STEP_BYTES = 64 << 20;

    @Nullable LogRecord next(LaneState.Builder lane, long from, long last) {
      return from > last ? null : log.next(lane.getPartition(), from, last);
    }
  }

  /** By how much, in broker time, an update may precede the command that admits it. */
  public static final long EARLY_WINDOW_MS = Duration.ofMinutes(10).toMillis();

  /** Counted for each record that is read again, so that a step of tiny ones ends too. */
  static final int RECORD_OVERHEAD_BYTES = 2048;

  private static final String CELL = "lane";
  private static final LaneState NONE = LaneState.getDefaultInstance();

  private final StateStore.Cell<LaneState> state;
  private final StateStore.Table<Position> clientMarkers;
  private final Outbox out;
  private final Source source;
  private final boolean isLive;
  private final LaneNotes notes;
  private final Intake intake;
  private final Expiry expiry;
  private final DefaultBases bases;
  private final Idle idle;
  private final Open open;
  private final Expiring expiring;
  private final Rescanning rescanning;
  private final CatchingUp catchingUp;
  private final Map<Integer, Partition> partitions = new HashMap<>();
  private final AtomicLong heldUploads = new AtomicLong();
  private final AtomicLong lanesWithEarlyUpdates = new AtomicLong();

  public Lane(StateStore store, Outbox out, Source source) {
    this(store, out, source, out::send, client -> false, /* isLive= */ true);
  }

  /** One that is not live only replays, and sets no timer but to give way. */
  Lane(
      StateStore store,
      Outbox out,
      Source source,
      Consumer<Note> receiver,
      Predicate<String> isLeftOut,
      boolean isLive) {
    this.isLive = isLive;
    this.state = store.cell(CELL, NONE);
    this.clientMarkers = store.table("client-markers", Position.getDefaultInstance());
    this.out = out;
    this.source = source;
    this.notes = new LaneNotes(receiver);
    // Only a live lane hears of checkpoints, before which no update may wait.
    this.intake = new Intake(store, notes, source, isLeftOut, isLive ? source.cacheBytes() : 0);
    this.expiry = new Expiry(out, source.log());
    this.bases = new DefaultBases(store);
    this.idle = new Idle(notes);
    this.open = new Open(intake, idle, notes);
    this.expiring = new Expiring(source, this::partition, notes);
    this.rescanning = new Rescanning(source, open, bases, notes);
    this.catchingUp = new CatchingUp(source, bases, this::take);
  }

  @Override
  public void handle(LaneInput input) {
    Partition partition = partition(input.partition());
    partition.sawRecord(input, out);
    if (input instanceof Stray stray) {
      Judgement.Builder judgement =
          Judgement.newBuilder().setReceipt(stray.receipt()).setOutsideRound(true);
      notes.send(Stage.note(stray.task(), 0).setJudgement(judgement));
      return;
    }
    LaneState stored = state.get();
    LaneState.Builder lane =
        stored == null
            ? LaneState.newBuilder().setTask(input.task()).setPartition(input.partition())
            : stored.toBuilder();
    if (input instanceof Signed signed && signed.marker().hasBaseSha256()) {
      bases.hear(lane, signed.marker());
      advance(lane);
    } else if (phase(lane) instanceof Phase.Behind || bases.holdsUp(lane, input)) {
      transitionToCatchingUp(lane, input.offset(), input.offset());
    } else {
      take(lane, input);
      advance(lane);
    }
    if (stored != null || lane.hasLastMarkerOffset() || !partition.overflowsWith(input)) {
      save(partition, stored == null ? NONE : stored, lane.setNextOffset(input.offset() + 1));
    }
  }

  @Override
  public void wake(long timeMs) {
    LaneState stored = state.get();
    if (stored == null) {
      return; // It was forgotten while it had another timer.
    }
    Partition partition = partition(stored.getPartition());
    LaneState.Builder lane = stored.toBuilder();
    if (lane.hasExpiryCheckMs() && timeMs >= lane.getExpiryCheckMs()) {
      boolean isCurrent = phase(lane.clearExpiryCheckMs()) instanceof Phase.Current;
      if (isCurrent && expiry.hasExpired(lane, partition)) {
        count(partition, stored, NONE);
        state.clear();
        return;
      }
      if (isCurrent && expiry.isUpToDate(partition)) {
        transitionToExpiring(lane, expiry.overdueBeforeMs());
      }
    }
    advance(lane);
    save(partition, stored, lane);
  }

  @Override
  public void pause() {
    LaneState lane = state.get();
    if (lane != null) {
      intake.foldWaiting(lane);
    }
  }

  @Override
  public String countedCell() {
    return CELL;
  }

  @Override
  public void recount() {
    LaneState lane = state.require();
    count(partition(lane.getPartition()), NONE, lane);
    partition(lane.getPartition()).restored();
  }

  @Override
  public List<Metric> metrics() {
    return List.of(
        Metric.gauge("heldUploads", heldUploads::get),
        Metric.gauge("lanesWithEarlyUpdates", lanesWithEarlyUpdates::get),
        Metric.counter("bytesFolded", intake::bytesFolded));
  }

  @Override
  public String holdingCell() {
    return CELL;
  }

  @Override
  public void beforeCheckpoint(Holds holds) {
    LaneState lane = state.require();
    intake.foldWaiting(lane);
    LaneHolds.report(lane, partition(lane.getPartition()), source.log(), holds);
  }

  private Partition partition(int number) {
    return partitions.computeIfAbsent(number, unused -> new Partition());
  }

  private void save(Partition partition, LaneState before, LaneState.Builder lane) {
    if (isLive) {
      expiry.watch(lane);
    }
    LaneState after = lane.build();
    count(partition, before, after);
    state.set(after);
  }

  private void count(Partition partition, LaneState before, LaneState after) {
    partition.count(before, -1);
    partition.count(after, 1);
    long uploads = after.getOpen().getUnfinishedUploads() - before.getOpen().getUnfinishedUploads();
    if (uploads != 0 || after.hasEarly() != before.hasEarly()) {
      heldUploads.addAndGet(uploads);
      lanesWithEarlyUpdates.addAndGet(Boolean.compare(after.hasEarly(), before.hasEarly()));
    }
  }

  /** Begins to judge a closed round again, from the log alone. Each {@link #wake} goes on. */
  public void replay(String task, long round, LaneRange range, long predecessorOffset) {
    LaneState.Builder lane =
        LaneState.newBuilder()
            .setTask(task)
            .setPartition(range.getPartition())
            .setLastMarkerOffset(predecessorOffset);
    transitionToCatchingUp(lane, range.getStartOffset(), range.getCutOffset());
    if (range.getFirstOffset() < range.getStartOffset()) {
      lane.setEarly(EarlyUpdates.anyBetween(range.getFirstOffset(), range.getStartOffset() - 1));
    }
    if (range.hasBaseSha256()) {
      bases.hear(
          lane, Marker.newBuilder().setRound(round).setBaseSha256(range.getBaseSha256()).build());
    }
    state.set(lane.build());
  }

  /**
   * After {@link #replay}: takes on what earlier rounds of an asynchronous run left in the lane.
   */
  public void inherit(
      List<Member> accepted, List<CarriedUpload> carried, Limits limits, Start start) {
    LaneState.Builder lane = state.require().toBuilder();
    UpdateDecoder decoder =
        new UpdateDecoder(RoundSpec.of(start), Roster.of(start), limits.getWeight());
    accepted.forEach(member -> intake.spentBases().add(member.getClient(), member.getBase()));
    NavigableMap<Long, Long> firstRounds = new TreeMap<>();
    carried.forEach(upload -> firstRounds.put(upload.getFirstOffset(), upload.getFirstRound()));
    long last = lane.getBacklog().getNextOffset() - 1;
    LogRecord record = carried.isEmpty() ? null : source.next(lane, firstRounds.firstKey(), last);
    for (; record != null; record = source.next(lane, record.offset() + 1, last)) {
      if (source.parser().apply(record) instanceof Update chunk
          && chunk.task().equals(lane.getTask())
          && chunk.round() == Update.CURRENT
          && chunk.chunk().count() > 1
          && decoder.authenticate(chunk) == null) {
        intake.readopt(lane, limits, chunk, firstRounds.get(chunk.offset()));
      }
    }
    state.set(lane.build());
  }

  boolean isCaughtUp() {
    return phase(state.require()) instanceof Phase.Current;
  }

  void forget() {
    bases.forget(state.require().getRound());
    intake.close(state.require().toBuilder(), Schedule.NO_BASE);
    clientMarkers.clear();
    state.clear();
  }

  private Phase phase(LaneStateOrBuilder lane) {
    if (lane.hasOverdue()) {
      return expiring;
    }
    return lane.hasRescan() ? rescanning : lane.hasBacklog() ? catchingUp : current(lane);
  }

  /** The phase at the place in the log that the lane has reached. */
  private Phase.Current current(LaneStateOrBuilder lane) {
    return lane.hasOpen() && lane.hasRound() ? open : idle;
  }

  private void advance(LaneState.Builder lane) {
    for (long read = 0; phase(lane) instanceof Phase.Behind behind; read += RECORD_OVERHEAD_BYTES) {
      if (read >= source.stepBytes()) {
        out.wakeAt(out.nowMs() + 1);
        return;
      }
      int bytes = behind.step(lane);
      if (bytes == Phase.Behind.HELD_UP) {
        return;
      } else if (bytes == Phase.Behind.DONE) {
        transitionFrom(behind, lane);
      } else {
        read += bytes;
      }
    }
  }

  private void take(LaneState.Builder lane, LaneInput input) {
    if (input instanceof Update update) {
      current(lane).arrive(lane, update);
    } else if (input instanceof Signed signed && !signed.marker().hasBaseSha256()) {
      mark(lane, signed);
    }
  }

  private void mark(LaneState.Builder lane, Signed signed) {
    Marker marker = signed.marker();
    long last = lane.hasLastMarkerOffset() ? lane.getLastMarkerOffset() : -1;
    if (marker.getPredecessorOffset() != last) {
      return; // A repeat, or out of turn. The sequencer sends again whatever was lost before it.
    }
    transitionToExpiring(lane, marker.getCommandTimestampMs() - EARLY_WINDOW_MS);
    if (!lane.hasLastMarkerOffset()) {
      expiry.recall(lane, partition(lane.getPartition()), signed);
    }
    lane.setLastMarkerOffset(marker.getCommandOffset());
    MarkerSeen.Builder seen = MarkerSeen.newBuilder().setPartition(lane.getPartition());
    Command command = marker.getCommand();
    if (command.hasAddClients() || command.hasCloseClient() || marker.getAwaitsAnswers()) {
      clientMarkers.put(Long.toString(signed.offset()), signed.position());
    }
    switch (command.getKindCase()) {
      case START -> {
        expect(idle, lane, marker);
        transitionToOpen(lane, signed, List.of());
      }
      case ADD_CLIENTS -> {
        expect(open, lane, marker);
        long first = lane.getOpen().getClients();
        lane.getOpenBuilder().setClients(first + command.getAddClients().getCount());
        transitionToRescanning(lane, marker, Rescan.newBuilder().setFirstNewClient(first));
      }
      case CLOSE_CLIENT -> intake.closeClient(command.getCloseClient().getClient());
      case COMPLETE, ABORT -> {
        if (marker.getAwaitsAnswers()) {
          expect(open, lane, marker);
          lane.getOpenBuilder().setAwaitsAnswers(true);
        } else {
          seen.setSummary(transitionToIdle(lane, signed));
        }
      }
      case STATUS -> {
        if (command.getStatus().getReport() && marker.getRound() == lane.getRound()) {
          seen.setUploads(intake.unfinished(lane.getPartition()));
        }
      }
      case EXTEND, DELETE_TASK, KIND_NOT_SET -> {}
    }
    if (marker.hasRecovered()) {
      lane.setRound(marker.getRound());
    }
    notes.send(
        Stage.note(marker.getTask(), marker.getRound()).setMarkerSeen(seen.setMarker(marker)));
    if (marker.hasNext()) {
      Signed opening = signed.asOpening();
      transitionToOpen(lane, opening, seen.getSummary().getRange().getCarriedList());
      notes.send(
          LaneNotes.about(lane).setMarkerSeen(seen.clearSummary().setMarker(opening.marker())));
    }
  }

  /** The chain of markers rules out any other order. */
  private void expect(Phase.Current phase, LaneState.Builder lane, Marker marker) {
    Preconditions.checkState(
        current(lane).getClass() == phase.getClass(),
        "%s of round %s came to a lane that is %s",
        marker.getCommand().getKindCase(),
        marker.getRound(),
        current(lane).getClass().getSimpleName());
  }

  private void transitionToOpen(
      LaneState.Builder lane, Signed signed, List<CarriedUpload> carried) {
    Marker marker = signed.marker();
    Start start = marker.getCommand().getStart();
    Rescan.Builder rescan = Rescan.newBuilder();
    if (lane.hasRound()) {
      rescan.setPreviousRound(lane.getRound());
    }
    // What is there now only counts the uploads that were carried over, if any.
    OpenRound.Builder round =
        lane.setRound(marker.getRound())
            .getOpenBuilder()
            .setStartCommandOffset(marker.getCommandOffset())
            .setStartOffset(signed.offset())
            .setFirstOffset(signed.offset())
            .setChecksBase(start.getResolved().getChecksBase());
    if (start.hasClients()) {
      round.setClients(start.getClients());
    }
    carried.stream()
        .mapToLong(CarriedUpload::getFirstOffset)
        .min()
        .ifPresent(round::setCarriedOffset);
    intake.open(marker);
    transitionToRescanning(lane, marker, rescan);
  }

  private LaneSummary.Builder transitionToIdle(LaneState.Builder lane, Signed closing) {
    expect(open, lane, closing.marker());
    LaneSummary.Builder summary = open.cut(lane, closing);
    OpenRound left = lane.getOpen();
    lane.clearOpen();
    if (closing.marker().hasNext()) {
      lane.getOpenBuilder()
          .setUnfinishedUploads(left.getUnfinishedUploads())
          .setHeldChunks(left.getHeldChunks());
    }
    List<Long> markerOffsets = clientMarkers.values().map(Position::getOffset).sorted().toList();
    summary.getRangeBuilder().addAllMarkerOffsets(markerOffsets);
    clientMarkers.clear();
    if (lane.getEarly().getHighestRound() <= lane.getRound()) {
      lane.clearEarly();
    }
    bases.forget(lane.getRound());
    return summary;
  }

  /** Only if some update that has not been told is older than this. */
  private static void transitionToExpiring(LaneState.Builder lane, long beforeMs) {
    Early early = lane.getEarly();
    if (EarlyUpdates.anyUntold(lane)
        && Math.max(early.getFirstTimestampMs(), early.getToldTimestampMs()) < beforeMs) {
      Overdue.Builder pass =
          Overdue.newBuilder()
              .setNextOffset(Math.max(early.getFirstOffset(), early.getToldOffset()))
              .setLastOffset(early.getLastOffset())
              .setBeforeMs(beforeMs);
      lane.setOverdue(lane.hasRound() ? pass.setStartedRound(lane.getRound()) : pass);
    }
  }

  /** Only if the marker may admit some early update. */
  private void transitionToRescanning(
      LaneState.Builder lane, Marker marker, Rescan.Builder rescan) {
    Early early = lane.getEarly();
    // From the command's time, not the marker's: the job may have been down in between.
    long oldest = marker.getCommandTimestampMs() - EARLY_WINDOW_MS;
    if (!lane.hasEarly() || early.getLowestRound() > marker.getRound()) {
      return;
    }
    lane.clearEarly(); // The rescan notes again what is still early.
    if (early.getNewestTimestampMs() >= oldest) {
      long first = EarlyUpdates.firstOffset(early, oldest, lane.getPartition(), source.log());
      lane.setRescan(rescan.setScanned(early).setNextOffset(first).setOldestTimestampMs(oldest));
    }
  }

  /** Adds these offsets to the backlog. */
  private static void transitionToCatchingUp(LaneState.Builder lane, long first, long last) {
    long next = lane.hasBacklog() ? lane.getBacklog().getNextOffset() : first;
    lane.setBacklog(Backlog.newBuilder().setNextOffset(next).setLastOffset(last));
  }

  private static void transitionFrom(Phase.Behind done, LaneState.Builder lane) {
    if (done instanceof Expiring) {
      lane.clearOverdue();
    } else if (done instanceof Rescanning) {
      lane.clearRescan();
    } else {
      lane.clearBacklog();
    }
  }
}
