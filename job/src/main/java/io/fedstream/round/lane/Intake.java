package io.fedstream.round.lane;

import io.fedstream.Text;
import io.fedstream.proto.CarriedUpload;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundReport;
import io.fedstream.proto.UploadProgress;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.machine.UploadLists;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LaneStateOrBuilder;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Origin;
import io.fedstream.round.proto.Settlement;
import io.fedstream.round.proto.StoredChunk;
import io.fedstream.round.proto.SumsOrigin;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.proto.Upload;
import io.fedstream.round.spec.Allowance;
import io.fedstream.round.spec.Schedule;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.MaskedDecoder;
import io.fedstream.round.update.Rejection;
import io.fedstream.round.update.Statement;
import io.fedstream.round.update.UpdateDecoder;
import io.fedstream.tensor.Bytes;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Judges the updates that a lane admits to its open round, and folds those that count. */
final class Intake {
  private static final int FREE_METRIC_BYTES = 512;
  private static final long MAX_METRIC_BYTES = 32 << 20;
  private static final Settlement ACCEPTED = Settlement.newBuilder().setAccepted(true).build();
  private static final Settlement CLOSED = Settlement.getDefaultInstance();

  private final StateStore.Table<Settlement> settled;
  private final StateStore.Table<Settlement> answered;
  private final OpenRounds rounds;
  private final Uploads uploads;
  private final UploadCaps caps;
  private final Accumulators accumulators;
  private final Passes passes;
  private final Bases bases;
  private final ScoreIntake scores;
  private final AtomicLong bytesFolded = new AtomicLong();
  private final LaneNotes notes;
  private final Predicate<String> isLeftOut;

  /** A client that {@code isLeftOut} is judged like any other, and not folded. */
  Intake(
      StateStore state,
      LaneNotes notes,
      Lane.Source source,
      Predicate<String> isLeftOut,
      long waitingBytes) {
    this.settled = state.table("settled", Settlement.getDefaultInstance());
    this.answered = state.table("answered", Settlement.getDefaultInstance());
    this.rounds = new OpenRounds(state);
    this.uploads = new Uploads(state, source.log(), source.cacheBytes());
    this.caps = new UploadCaps(uploads, notes);
    this.accumulators = new Accumulators(state);
    this.passes = new Passes(accumulators, waitingBytes);
    this.bases = new Bases(new SpentBases(state));
    this.scores = new ScoreIntake(state, bases, notes);
    this.notes = notes;
    this.isLeftOut = isLeftOut;
  }

  long bytesFolded() {
    return bytesFolded.get();
  }

  void open(Marker start) {
    rounds.open(start);
  }

  Schedule schedule(LaneState.Builder lane) {
    return rounds.of(lane).spec().schedule();
  }

  void closeClient(String client) {
    if (settled.get(client) == null) {
      settled.put(client, CLOSED);
    }
  }

  /** Judges {@code update}, unless it is a chunk that decides nothing. */
  void take(LaneState.Builder lane, Update update) {
    OpenRounds.Round round = rounds.of(lane);
    if (update.declared().getIsScore() && round.spec().resolved().getTakesScores()) {
      scores.take(lane, round, update, Objects.equals(settled.get(update.client()), CLOSED));
      return;
    }
    boolean isWhole = update.chunk().count() == 1;
    Upload upload = isWhole ? null : uploads.find(update);
    if (upload != null && upload.getRejected()) {
      return;
    }
    Rejection refusal = round.decoder().authenticate(update);
    // An upload for the current round belongs to the one in which it completes.
    if (refusal == null && (isWhole || !update.declared().getIsCurrent())) {
      refusal = refusal(lane, round, update);
      if (refusal != null && upload != null) {
        caps.remove(lane, upload);
      }
    }
    if (refusal != null) {
      if (update.isFirstChunk() || upload != null) {
        notes.reject(lane, update, refusal);
      }
      return;
    }
    try {
      if (isWhole) {
        Uploads.checkSize(update.value().length, round.limits().getUpdateBytes());
        judge(lane, round, update, null);
      } else {
        takeChunk(lane, round, upload, update);
      }
    } catch (Rejection e) {
      caps.capBytes(lane, round.allowance());
      boolean closes = round.decoder().closesClient(update.client(), e.reason());
      if (closes) {
        settle(lane, update.client(), CLOSED, 0);
      }
      Receipt.Builder receipt = update.receipt().setClosesClient(closes);
      notes.judge(lane, update, e.judgement(receipt).setTimestampMs(update.timestampMs()));
    } finally {
      round.decoder().release();
    }
  }

  private @Nullable Rejection refusal(
      LaneState.Builder lane, OpenRounds.Round round, Update record) {
    String client = record.client();
    boolean isHolders = round.isHolders(record);
    if (isHolders && MaskedDecoder.messageOf(record.declared()).hasAnswer()) {
      if (!lane.getOpenOrBuilder().getAwaitsAnswers()) {
        return Rejection.invalid(Cause.BAD_TICKET, "the round has asked for no answer yet");
      }
      return answered.get(client) == null
          ? null
          : new Rejection(
              Cause.DUPLICATE,
              Code.ALREADY_EXISTS,
              "holder " + Text.quote(client) + " has already answered");
    }
    if (lane.getOpenOrBuilder().getAwaitsAnswers()) {
      return Rejection.closed(lane.getRound());
    }
    if (isHolders) {
      return null;
    }
    if (round.spec().takesOnlyScores()) {
      return new Rejection(
          Cause.LATE,
          Code.ABORTED,
          "the study trains no more, and round " + lane.getRound() + " takes only scores");
    }
    Settlement settlement = settled.get(client);
    if (settlement != null) {
      String who = "client " + Text.quote(client);
      return settlement.getAccepted()
          ? new Rejection(Cause.DUPLICATE, Code.ALREADY_EXISTS, who + " has already sent an update")
          : new Rejection(Cause.CLIENT_CLOSED, Code.FAILED_PRECONDITION, who + " was closed");
    }
    long limit = round.limits().getClientsPerRound();
    boolean isOpenToAll = !round.hasRoster() && !lane.getOpenOrBuilder().hasClients();
    if (isOpenToAll && lane.getOpenOrBuilder().getClientBytes() > round.allowance().forClients()) {
      return Rejection.overLimit(
          "the round has "
              + lane.getOpenOrBuilder().getSettledClients()
              + " clients in this partition, which fill its share of the state budget: give the"
              + " Start a goal, or raise --state-budget");
    }
    if (lane.getOpenOrBuilder().getSettledClients() >= limit) {
      return Rejection.overLimit(
          "the round would have "
              + (limit + 1)
              + " clients in this partition, and the limit is "
              + limit);
    }
    return null;
  }

  private void takeChunk(
      LaneState.Builder lane, OpenRounds.Round round, @Nullable Upload before, Update chunk)
      throws Rejection {
    if (before == null) {
      caps.admit(lane, round.limits());
    }
    Upload upload =
        store(lane, round.limits(), before == null ? Uploads.begin(chunk) : before, chunk);
    if (upload.getReceived() == upload.getChunks()) {
      try {
        Rejection refusal = refusal(lane, round, chunk);
        if (refusal != null) {
          throw refusal;
        }
        judge(lane, round, chunk, upload);
      } finally {
        caps.remove(lane, upload);
      }
    }
    caps.capChunks(lane, round.limits());
    caps.capBytes(lane, round.allowance());
  }

  private Upload store(LaneState.Builder lane, Limits limits, Upload before, Update chunk)
      throws Rejection {
    caps.countChunks(lane, -before.getReceived()); // A rejection drops them all.
    Upload upload = uploads.add(before, chunk, limits);
    caps.countChunks(lane, upload.getReceived());
    return upload;
  }

  /** In a replay: takes a chunk from before the round, if its upload was carried into the round. */
  void readopt(LaneState.Builder lane, Limits limits, Update chunk, @Nullable Long firstRound) {
    if (firstRound != null) {
      caps.countUpload(lane); // It was still there at the cut, so no limit may evict it.
    }
    Upload upload =
        firstRound == null ? uploads.find(chunk) : Uploads.begin(chunk.inRound(firstRound));
    if (upload != null && !upload.getRejected()) {
      try {
        store(lane, limits, upload, chunk);
      } catch (Rejection answeredThen) {
        // The upload is now marked, so that its other chunks are passed over.
      }
    }
  }

  RoundReport unfinished(int partition) {
    List<UploadProgress> all =
        uploads
            .all()
            .filter(upload -> !upload.getRejected())
            .map(upload -> Uploads.progress(partition, upload))
            .toList();
    return UploadLists.newestOf(all, all.size());
  }

  SpentBases spentBases() {
    return bases.spent();
  }

  /** {@code last} is the whole update, or else the chunk that has completed {@code upload}. */
  private void judge(
      LaneState.Builder lane, OpenRounds.Round round, Update last, @Nullable Upload upload)
      throws Rejection {
    Bytes bytes =
        upload == null ? Bytes.wrap(last.value()) : uploads.join(lane.getPartition(), upload);
    Declared declared = upload == null ? last.declared() : uploads.declared(upload, last);
    OptionalLong base = bases.check(round.spec(), lane, last.client(), declared);
    UpdateDecoder.Valid valid = round.decoder().decode(last.client(), bytes, declared);
    Statement statement = affordable(lane, round.allowance(), valid.statement());
    if (!round.spec().gathers() && valid.weights()[0] > 0 && !isLeftOut.test(round.party(last))) {
      if (uploads.exceedsCache(bytes.size())) {
        passes.finish(lane);
        accumulators.foldInFileOrder(round.slices(), valid);
      } else {
        passes.add(lane, round.slices(), valid, bytes.size());
      }
      bytesFolded.addAndGet(bytes.size());
    }

    Judgement.Builder judgement =
        Judgement.newBuilder()
            .setReceipt(last.receipt().setAccepted(true).setClosesClient(true))
            .setTimestampMs(last.timestampMs());
    for (double weight : valid.weights()) {
      judgement.addWeights(weight);
    }
    judgement.getReceiptBuilder().setMessage(statement.notice());
    UpdateDetails details = statement.details();
    if (round.isHolders(last)) {
      if (lane.getOpenOrBuilder().getAwaitsAnswers()) {
        answered.put(last.client(), ACCEPTED);
      }
      notes.judge(lane, last, judgement.setIsHolders(true).setDetails(details));
      return;
    }
    int detailBytes = details.getSerializedSize();
    if (round.spec().rereads()) {
      List<StoredChunk> chunks =
          upload == null ? List.of(Uploads.place(last).build()) : uploads.chunks(upload);
      Origin.Builder origin =
          Origin.newBuilder().setFormat(valid.format()).setLoss(statement.loss());
      chunks.forEach(chunk -> origin.addOffsets(chunk.getOffset()));
      base.ifPresent(origin::setBase);
      base.ifPresent(version -> bases.spent().add(last.client(), version));
      // The allowance decides who counts, and logs without lengths must replay the same.
      detailBytes = details.toBuilder().setOrigin(origin).build().getSerializedSize();
      chunks.forEach(chunk -> origin.addLengths(chunk.getLength()));
      details = details.toBuilder().setOrigin(origin).build();
    }
    settle(lane, last.client(), ACCEPTED, detailBytes);
    notes.judge(lane, last, detailBytes == 0 ? judgement : judgement.setDetails(details));
  }

  /** The ledger keeps each client's metrics, and its entries have to stay small. */
  private static Statement affordable(
      LaneState.Builder lane, Allowance allowance, Statement statement) {
    long held =
        lane.getOpenOrBuilder().getClientBytes()
            + Allowance.ofSettled("", statement.details().getSerializedSize());
    if (statement.details().hasMetrics() && held > allowance.forClientsWithMetrics()) {
      return statement.withoutMetrics();
    }
    int surplus = statement.details().getSerializedSize() - FREE_METRIC_BYTES;
    if (surplus <= 0) {
      return statement;
    }
    long total = lane.getOpenOrBuilder().getMetricBytes() + surplus;
    if (total > MAX_METRIC_BYTES) {
      return statement.withoutMetrics();
    }
    lane.getOpenBuilder().setMetricBytes(total);
    return statement;
  }

  private void settle(
      LaneState.Builder lane, String client, Settlement settlement, int detailBytes) {
    settled.put(client, settlement);
    LaneState.OpenRound.Builder open = lane.getOpenBuilder();
    open.setSettledClients(open.getSettledClients() + 1)
        .setClientBytes(open.getClientBytes() + Allowance.ofSettled(client, detailBytes));
  }

  /** Brings the lane's sums up to its last judgement. */
  void foldWaiting(LaneStateOrBuilder lane) {
    passes.finish(lane);
  }

  /** Sends the lane's sums on to be merged. Returns whether it had any. */
  boolean sendSums(LaneState.Builder lane) {
    foldWaiting(lane);
    if (accumulators.isEmpty()) {
      return false;
    }
    SumsOrigin origin = SumsOrigin.newBuilder().setPartition(lane.getPartition()).build();
    accumulators.drain(sums -> notes.send(LaneNotes.about(lane).setSums(sums.setOrigin(origin))));
    return true;
  }

  /**
   * Frees what the round holds in this lane, and rejects what is unfinished. What a next round can
   * use, which takes bases from {@code oldestBase} on, stays. Returns those uploads.
   */
  List<CarriedUpload> close(LaneState.Builder lane, long oldestBase) {
    List<CarriedUpload> carried =
        caps.abandonUnless(
            lane, upload -> upload.hasFirstRound() && upload.getFirstRound() > oldestBase);
    bases.spent().forgetBefore(oldestBase);
    settled.clear();
    if (lane.getOpenOrBuilder().getAwaitsAnswers()) {
      answered.clear();
    }
    scores.clear();
    passes.drop(lane);
    accumulators.clear();
    rounds.close(lane);
    return carried;
  }
}
