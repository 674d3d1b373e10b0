package io.fedstream.round.lane;

import io.fedstream.proto.CarriedUpload;
import io.fedstream.proto.Command;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.RoundReport;
import io.fedstream.proto.Start;
import io.fedstream.proto.UploadProgress;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.Metric;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.machine.UploadLists;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneState.Backlog;
import io.fedstream.round.proto.LaneState.Early;
import io.fedstream.round.proto.LaneState.OpenRound;
import io.fedstream.round.proto.LaneState.Rescan;
import io.fedstream.round.proto.LaneSummary;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.MarkerSeen;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.LaneInput.Signed;
import io.fedstream.round.update.LaneInput.Stray;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.UpdateDecoder;
import java.time.Duration;
import java.util.List;
import java.util.NavigableMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads one task's records in one partition as an ordered log of markers and updates.
 *
 * <p>A marker that admits early updates starts a <i>rescan</i> of them. Records that arrive
 * meanwhile form a <i>backlog</i>, of which only the first and last offsets are kept, and which is
 * read from the log afterwards. Both advance in bounded steps, so that checkpoints and other tasks
 * get their turn.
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
  }

  /** By how much, in broker time, an update may precede the command that admits it. */
  public static final long EARLY_WINDOW_MS = Duration.ofMinutes(10).toMillis();

  /** Counted for each record that is read again, so that a step of tiny ones ends too. */
  static final int RECORD_OVERHEAD_BYTES = 2048;

  /** In place of the bytes that a step read: the next record waits for a notice of the base. */
  private static final int HELD_UP = -1;

  private static final String CELL = "lane";
  private static final LaneState NONE = LaneState.getDefaultInstance();

  private final StateStore.Cell<LaneState> state;
  private final StateStore.Table<Position> clientMarkers;
  private final Outbox out;
  private final Source source;
  private final boolean isLive;
  private final Intake intake;
  private final Admission admission;
  private final Expiry expiry;
  private final OverdueUpdates overdue;
  private final DefaultBases bases;
  private final LaneGauges gauges = new LaneGauges();
  private final UnstartedTasks unstarted = new UnstartedTasks();

  public Lane(StateStore store, Outbox out, Source source) {
    this(store, out, source, client -> false, /* isLive= */ true);
  }

  /** One that is not live only replays, and sets no timer but to give way. */
  Lane(StateStore store, Outbox out, Source source, Predicate<String> isLeftOut, boolean isLive) {
    this.isLive = isLive;
    this.state = store.cell(CELL, Codec.of(NONE));
    this.clientMarkers = store.table("client-markers", Codec.of(Position.getDefaultInstance()));
    this.out = out;
    this.source = source;
    this.intake = new Intake(store, out, source, isLeftOut);
    this.admission = new Admission(intake, out);
    this.expiry = new Expiry(out, source.log(), unstarted);
    this.overdue = new OverdueUpdates(out, source);
    this.bases = new DefaultBases(store);
  }

  @Override
  public void handle(LaneInput input) {
    expiry.sawRecord(input.partition(), input.timestampMs());
    unstarted.sawRecord(input);
    overdue.sawRecord(input);
    if (input instanceof Stray stray) {
      Judgement.Builder judgement =
          Judgement.newBuilder().setReceipt(stray.receipt()).setOutsideRound(true);
      out.send(Stage.note(stray.task(), 0).setJudgement(judgement).build());
      return;
    }
    LaneState stored = state.get();
    LaneState.Builder lane =
        stored == null
            ? LaneState.newBuilder().setTask(input.task()).setPartition(input.partition())
            : stored.toBuilder();
    if (input instanceof Signed signed && signed.marker().hasBaseSha256()) {
      bases.hear(lane, signed.marker());
      catchUp(lane);
    } else if (isBehind(lane) || bases.holdsUp(lane, input)) {
      long first = lane.hasBacklog() ? lane.getBacklog().getNextOffset() : input.offset();
      lane.setBacklog(Backlog.newBuilder().setNextOffset(first).setLastOffset(input.offset()));
    } else {
      apply(lane, input);
      catchUp(lane);
    }
    if (stored != null
        || lane.hasLastMarkerOffset()
        || !unstarted.overflowsWith(input, expiry.expiredBeforeMs(input.partition()))) {
      save(stored == null ? NONE : stored, lane.setNextOffset(input.offset() + 1));
    }
  }

  @Override
  public void wake(long timeMs) {
    LaneState stored = state.get();
    if (stored == null) {
      return; // It was forgotten while it had another timer.
    }
    LaneState.Builder lane = stored.toBuilder();
    if (lane.hasExpiryCheckMs() && timeMs >= lane.getExpiryCheckMs()) {
      lane.clearExpiryCheckMs();
      if (!isBehind(lane) && expiry.hasExpired(lane)) {
        gauges.change(stored, NONE);
        unstarted.change(stored, NONE);
        state.clear();
        return;
      }
      if (!isBehind(lane) && expiry.isUpToDate(lane.getPartition())) {
        overdue.begin(lane, expiry.overdueBeforeMs());
      }
    }
    catchUp(lane);
    save(stored, lane);
  }

  @Override
  public String countedCell() {
    return CELL;
  }

  @Override
  public void recount() {
    gauges.change(NONE, state.require());
    unstarted.restored(state.require());
  }

  @Override
  public List<Metric> metrics() {
    return Stream.concat(
            gauges.gauges().stream(), Stream.of(Metric.counter("bytesFolded", intake::bytesFolded)))
        .toList();
  }

  @Override
  public String holdingCell() {
    return CELL;
  }

  @Override
  public void beforeCheckpoint(Holds holds) {
    LaneState lane = state.require();
    LaneHolds.report(lane, expiry.expiredBeforeMs(lane.getPartition()), source.log(), holds);
    unstarted.reportHolds(lane.getPartition(), expiry.expiredBeforeMs(lane.getPartition()), holds);
  }

  private void save(LaneState before, LaneState.Builder lane) {
    if (isLive) {
      expiry.watch(lane);
    }
    LaneState after = lane.build();
    gauges.change(before, after);
    unstarted.change(before, after);
    state.set(after);
  }

  /** Begins to judge a closed round again, from the log alone. Each {@link #wake} goes on. */
  public void replay(String task, long round, LaneRange range, long predecessorOffset) {
    LaneState.Builder lane =
        LaneState.newBuilder()
            .setTask(task)
            .setPartition(range.getPartition())
            .setLastMarkerOffset(predecessorOffset)
            .setBacklog(
                Backlog.newBuilder()
                    .setNextOffset(range.getStartOffset())
                    .setLastOffset(range.getCutOffset()));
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
    LogRecord record = carried.isEmpty() ? null : next(lane, firstRounds.firstKey(), last);
    for (; record != null; record = next(lane, record.offset() + 1, last)) {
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
    return !isBehind(state.require().toBuilder());
  }

  void forget() {
    bases.forget(state.require().getRound());
    intake.close(state.require().toBuilder());
    clientMarkers.clear();
    state.clear();
  }

  private static boolean isBehind(LaneState.Builder lane) {
    return lane.hasOverdue() || lane.hasRescan() || lane.hasBacklog();
  }

  private void catchUp(LaneState.Builder lane) {
    for (long read = 0; isBehind(lane); read += RECORD_OVERHEAD_BYTES) {
      if (read >= source.stepBytes()) {
        out.wakeAt(out.nowMs() + 1);
        return;
      }
      int bytes =
          lane.hasOverdue()
              ? overdue.step(lane)
              : lane.hasRescan() ? stepRescan(lane) : stepBacklog(lane);
      if (bytes == HELD_UP) {
        return;
      }
      read += bytes;
    }
  }

  /** Returns the bytes that it read. */
  private int stepRescan(LaneState.Builder lane) {
    Rescan.Builder rescan = lane.getRescanBuilder();
    try {
      LogRecord record = next(lane, rescan.getNextOffset(), rescan.getScanned().getLastOffset());
      if (record == null) {
        lane.clearRescan();
        return 0;
      }
      if (record.timestampMs() >= rescan.getOldestTimestampMs()
          && source.parser().apply(record) instanceof Update update
          && update.task().equals(lane.getTask())) {
        if (bases.holdsUp(lane, update)) {
          return HELD_UP;
        }
        admission.revisit(lane, update);
      }
      rescan.setNextOffset(record.offset() + 1);
      return record.value().length;
    } catch (UpdateLog.Deleted e) {
      // Later rounds may have lost updates too, and must find out in their turn.
      lane.setEarly(rescan.getScanned()).clearRescan();
      lose(lane, e);
      return 0;
    }
  }

  /** The backlog may hold markers, so losing any of it fails the job, as any lost offset does. */
  private int stepBacklog(LaneState.Builder lane) {
    Backlog backlog = lane.getBacklog();
    LogRecord record = next(lane, backlog.getNextOffset(), backlog.getLastOffset());
    if (record == null) {
      lane.clearBacklog();
      return 0;
    }
    LaneInput input = source.parser().apply(record);
    boolean isOwn = input.task().equals(lane.getTask());
    if (isOwn && bases.holdsUp(lane, input)) {
      return HELD_UP;
    }
    lane.setBacklog(backlog.toBuilder().setNextOffset(record.offset() + 1));
    if (isOwn) {
      apply(lane, input);
    }
    return record.value().length;
  }

  private @Nullable LogRecord next(LaneState.Builder lane, long from, long last) {
    return from > last ? null : source.log().next(lane.getPartition(), from, last);
  }

  private void apply(LaneState.Builder lane, LaneInput input) {
    if (input instanceof Signed signed && !signed.marker().hasBaseSha256()) {
      mark(lane, signed);
    } else if (input instanceof Update update) {
      try {
        admission.arrive(lane, update);
      } catch (UpdateLog.Deleted e) {
        lose(lane, e);
      }
    }
  }

  private void lose(LaneState.Builder lane, UpdateLog.Deleted loss) {
    if (lane.getOpen().getDataLoss().isEmpty()) {
      lane.getOpenBuilder().setDataLoss(loss.getMessage());
      out.send(Stage.note(lane.getTask(), lane.getRound()).setDataLoss(loss.getMessage()).build());
    }
  }

  private void mark(LaneState.Builder lane, Signed signed) {
    Marker marker = signed.marker();
    long last = lane.hasLastMarkerOffset() ? lane.getLastMarkerOffset() : -1;
    if (marker.getPredecessorOffset() != last) {
      return; // A repeat, or out of turn. The sequencer sends again whatever was lost before it.
    }
    overdue.begin(lane, marker.getCommandTimestampMs() - EARLY_WINDOW_MS);
    if (!lane.hasLastMarkerOffset()) {
      expiry.recall(lane, signed);
    }
    lane.setLastMarkerOffset(marker.getCommandOffset());
    MarkerSeen.Builder seen =
        MarkerSeen.newBuilder().setMarker(marker).setPartition(lane.getPartition());
    Command command = marker.getCommand();
    if (command.hasAddClients() || command.hasCloseClient()) {
      clientMarkers.put(Long.toString(signed.offset()), signed.position());
    }
    switch (command.getKindCase()) {
      case START -> start(lane, signed);
      case ADD_CLIENTS -> addClients(lane, marker);
      case CLOSE_CLIENT -> intake.closeClient(command.getCloseClient().getClient());
      case COMPLETE, ABORT -> seen.setSummary(cut(lane, signed));
      case STATUS -> {
        if (command.getStatus().getReport() && marker.getRound() == lane.getRound()) {
          seen.setUploads(uploads(lane.getPartition()));
        }
      }
      case EXTEND, DELETE_TASK, KIND_NOT_SET -> {}
    }
    if (marker.hasRecovered()) {
      lane.setRound(marker.getRound());
    }
    out.send(Stage.note(marker.getTask(), marker.getRound()).setMarkerSeen(seen).build());
    if (marker.hasNext()) {
      Signed opening = signed.asOpening();
      start(lane, opening);
      out.send(
          Stage.note(marker.getTask(), lane.getRound())
              .setMarkerSeen(
                  MarkerSeen.newBuilder()
                      .setMarker(opening.marker())
                      .setPartition(lane.getPartition()))
              .build());
    }
  }

  private RoundReport uploads(int partition) {
    List<UploadProgress> all =
        intake.unfinished().stream().map(upload -> Uploads.progress(partition, upload)).toList();
    return UploadLists.newestOf(all, all.size());
  }

  private void start(LaneState.Builder lane, Signed signed) {
    Marker marker = signed.marker();
    Rescan.Builder rescan = Rescan.newBuilder();
    if (lane.hasRound()) {
      rescan.setPreviousRound(lane.getRound());
    }
    // What is open now only counts the uploads that were carried over, if any.
    OpenRound.Builder open =
        lane.getOpen().toBuilder()
            .setStartCommandOffset(marker.getCommandOffset())
            .setStartOffset(signed.offset())
            .setFirstOffset(signed.offset())
            .setChecksBase(marker.getCommand().getStart().getResolved().getChecksBase());
    if (marker.getCommand().getStart().hasClients()) {
      open.setClients(marker.getCommand().getStart().getClients());
    }
    lane.setRound(marker.getRound()).setOpen(open);
    intake.open(marker);
    beginRescan(lane, marker, rescan);
  }

  private void addClients(LaneState.Builder lane, Marker marker) {
    long first = lane.getOpen().getClients();
    lane.getOpenBuilder().setClients(first + marker.getCommand().getAddClients().getCount());
    beginRescan(lane, marker, Rescan.newBuilder().setFirstNewClient(first));
  }

  private void beginRescan(LaneState.Builder lane, Marker marker, Rescan.Builder rescan) {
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

  private LaneSummary.Builder cut(LaneState.Builder lane, Signed signed) {
    OpenRound open = lane.getOpen();
    boolean sumsMatter = signed.marker().getCommand().hasComplete() && open.getDataLoss().isEmpty();
    boolean sentSums = sumsMatter && intake.sendSums(lane);
    List<CarriedUpload> carried = List.of();
    if (signed.marker().hasNext()) {
      carried = intake.roll(lane);
      lane.setOpen(
          OpenRound.newBuilder()
              .setUnfinishedUploads(lane.getOpen().getUnfinishedUploads())
              .setHeldChunks(lane.getOpen().getHeldChunks()));
      carried.stream()
          .mapToLong(CarriedUpload::getFirstOffset)
          .min()
          .ifPresent(lane.getOpenBuilder()::setCarriedOffset);
    } else {
      intake.close(lane);
      lane.clearOpen();
    }
    SortedSet<Long> markerOffsets = new TreeSet<>();
    clientMarkers.entries().forEach(entry -> markerOffsets.add(entry.getValue().getOffset()));
    clientMarkers.clear();
    if (lane.getEarly().getHighestRound() <= lane.getRound()) {
      lane.clearEarly();
    }
    bases.forget(lane.getRound());
    LaneRange.Builder range = LaneRange.newBuilder();
    LaneSummary.Builder summary = LaneSummary.newBuilder();
    return (open.hasCarriedOffset() ? summary.setCarriedOffset(open.getCarriedOffset()) : summary)
        .setSentSums(sentSums)
        .setDataLoss(open.getDataLoss())
        .setRange(
            (open.hasBaseSha256() ? range.setBaseSha256(open.getBaseSha256()) : range)
                .setPartition(lane.getPartition())
                .setFirstOffset(open.getFirstOffset())
                .setStartOffset(open.getStartOffset())
                .addAllMarkerOffsets(markerOffsets)
                .addAllCarried(carried)
                .setCutOffset(signed.offset()));
  }
}
