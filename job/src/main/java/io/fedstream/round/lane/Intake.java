package io.fedstream.round.lane;

import io.fedstream.Text;
import io.fedstream.proto.CarriedUpload;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Receipt;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Origin;
import io.fedstream.round.proto.Settlement;
import io.fedstream.round.proto.StoredChunk;
import io.fedstream.round.proto.SumsOrigin;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.proto.Upload;
import io.fedstream.round.spec.Allowance;
import io.fedstream.round.update.LaneInput.Update;
import io.fedstream.round.update.Rejection;
import io.fedstream.round.update.Statement;
import io.fedstream.round.update.UpdateDecoder;
import io.fedstream.tensor.Bytes;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Judges the updates that a lane admits to its open round, and folds those that count. */
final class Intake {
  private static final int FREE_METRIC_BYTES = 512;
  private static final long MAX_METRIC_BYTES = 32 << 20;
  private static final Settlement ACCEPTED = Settlement.newBuilder().setAccepted(true).build();
  private static final Settlement CLOSED = Settlement.getDefaultInstance();

  private final StateStore.Table<Settlement> settled;
  private final OpenRounds rounds;
  private final Uploads uploads;
  private final UploadCaps caps;
  private final Accumulators accumulators;
  private final Bases bases;
  private final AtomicLong bytesFolded = new AtomicLong();
  private final Outbox out;
  private final Predicate<String> isLeftOut;

  /** A client that {@code isLeftOut} is judged like any other, and not folded. */
  Intake(StateStore state, Outbox out, Lane.Source source, Predicate<String> isLeftOut) {
    this.settled = state.table("settled", Codec.of(Settlement.getDefaultInstance()));
    this.rounds = new OpenRounds(state);
    this.uploads = new Uploads(state, source.log(), source.cacheBytes());
    this.caps = new UploadCaps(uploads, out);
    this.accumulators = new Accumulators(state);
    this.bases = new Bases(state);
    this.out = out;
    this.isLeftOut = isLeftOut;
  }

  long bytesFolded() {
    return bytesFolded.get();
  }

  void open(Marker start) {
    rounds.open(start);
  }

  boolean isAsynchronous(LaneState.Builder lane) {
    return rounds.of(lane).spec().staleness() != null;
  }

  void closeClient(String client) {
    if (settled.get(client) == null) {
      settled.put(client, CLOSED);
    }
  }

  /**
   * Reports on {@code update} through {@code report}, unless it is a chunk that decides nothing.
   */
  void take(LaneState.Builder lane, Update update, Consumer<Judgement.Builder> report) {
    OpenRounds.Round round = rounds.of(lane);
    Upload upload = update.chunk().count() == 1 ? null : uploads.find(update);
    if (upload != null && upload.getRejected()) {
      return;
    }
    Rejection turnedAway = round.decoder().authenticate(update);
    if (turnedAway != null) {
      if (update.isFirstChunk() || upload != null) {
        report.accept(rejected(turnedAway, update.receipt()));
      }
      return;
    }
    // Such an upload belongs to the round in which it completes.
    boolean isJudgedLater = update.declared().getIsCurrent() && update.chunk().count() > 1;
    Rejection refusal = isJudgedLater ? null : refusal(lane, round, update.client());
    if (refusal != null) {
      if (upload != null) {
        caps.remove(lane, upload);
      }
      if (update.isFirstChunk() || upload != null) {
        report.accept(rejected(refusal, update.receipt()));
      }
      return;
    }
    try {
      if (update.chunk().count() == 1) {
        Uploads.checkSize(update.value().length, round.limits().getUpdateBytes());
        report.accept(
            judge(lane, round, update, Bytes.wrap(update.value()), update.declared(), null));
      } else {
        takeChunk(
            lane,
            round,
            upload == null ? begin(lane, round.limits(), update) : upload,
            update,
            report);
      }
    } catch (Rejection e) {
      caps.capBytes(lane, round.allowance());
      boolean closes = round.decoder().closesClient(update.client(), e.reason());
      if (closes) {
        settle(lane, update.client(), CLOSED, 0);
      }
      report.accept(
          rejected(e, update.receipt().setClosesClient(closes))
              .setTimestampMs(update.timestampMs()));
    } finally {
      round.decoder().release();
    }
  }

  private @Nullable Rejection refusal(
      LaneState.Builder lane, OpenRounds.Round round, String client) {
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
      return new Rejection(
          Cause.OVER_LIMIT,
          Code.RESOURCE_EXHAUSTED,
          "the round has "
              + lane.getOpenOrBuilder().getSettledClients()
              + " clients in this partition, which fill its share of the state budget: give the"
              + " Start a goal, or raise --state-budget");
    }
    if (lane.getOpenOrBuilder().getSettledClients() >= limit) {
      return new Rejection(
          Cause.OVER_LIMIT,
          Code.RESOURCE_EXHAUSTED,
          "the round would have "
              + (limit + 1)
              + " clients in this partition, and the limit is "
              + limit);
    }
    return null;
  }

  private void takeChunk(
      LaneState.Builder lane,
      OpenRounds.Round round,
      Upload before,
      Update chunk,
      Consumer<Judgement.Builder> report)
      throws Rejection {
    Upload upload = store(lane, round.limits(), before, chunk);
    if (upload.getReceived() == upload.getChunks()) {
      try {
        Rejection refusal = refusal(lane, round, chunk.client());
        if (refusal != null) {
          throw refusal;
        }
        Bytes bytes = uploads.join(lane.getPartition(), upload);
        report.accept(judge(lane, round, chunk, bytes, uploads.declared(upload, chunk), upload));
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

  List<Upload> unfinished() {
    return uploads.all().stream().filter(upload -> !upload.getRejected()).toList();
  }

  SpentBases spentBases() {
    return bases.spent();
  }

  private Judgement.Builder judge(
      LaneState.Builder lane,
      OpenRounds.Round round,
      Update last,
      Bytes bytes,
      Declared declared,
      @Nullable Upload upload)
      throws Rejection {
    OptionalLong base = bases.check(round.spec(), lane, last.client(), declared);
    UpdateDecoder.Valid valid = round.decoder().decode(last.client(), bytes, declared);
    Statement statement = affordable(lane, round.allowance(), valid.statement());
    if (!round.spec().gathers() && valid.weights()[0] > 0 && !isLeftOut.test(last.client())) {
      if (uploads.exceedsCache(bytes.size())) {
        accumulators.foldInFileOrder(round.slices(), valid);
      } else {
        accumulators.fold(round.slices(), valid);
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
    int detailBytes = details.getSerializedSize();
    if (round.spec().gathers()) {
      List<StoredChunk> chunks =
          upload == null ? List.of(Uploads.place(last).build()) : uploads.chunks(upload);
      Origin.Builder origin =
          Origin.newBuilder().setFormat(valid.format().name()).setLoss(statement.loss());
      chunks.forEach(chunk -> origin.addOffsets(chunk.getOffset()));
      base.ifPresent(origin::setBase);
      base.ifPresent(version -> bases.spent().add(last.client(), version));
      // The allowance decides who counts, and logs without lengths must replay the same.
      detailBytes = details.toBuilder().setOrigin(origin).build().getSerializedSize();
      chunks.forEach(chunk -> origin.addLengths(chunk.getLength()));
      details = details.toBuilder().setOrigin(origin).build();
    }
    settle(lane, last.client(), ACCEPTED, detailBytes);
    return details.getSerializedSize() == 0 ? judgement : judgement.setDetails(details);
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

  private Upload begin(LaneState.Builder lane, Limits limits, Update chunk) {
    caps.admit(lane, limits);
    return Uploads.begin(chunk);
  }

  /** Sends the lane's sums on to be merged. Returns whether it had any. */
  boolean sendSums(LaneState.Builder lane) {
    if (accumulators.isEmpty()) {
      return false;
    }
    SumsOrigin origin = SumsOrigin.newBuilder().setPartition(lane.getPartition()).build();
    accumulators.drain(
        sums ->
            out.send(
                Stage.note(lane.getTask(), lane.getRound())
                    .setSums(sums.setOrigin(origin))
                    .build()));
    return true;
  }

  /** Rejects what is unfinished, and frees all that the round holds in this lane. */
  void close(LaneState.Builder lane) {
    caps.abandonUnless(lane, upload -> false);
    bases.spent().clear();
    free(lane);
  }

  /** Like {@link #close}, but keeps what the next round of an asynchronous run can use. */
  List<CarriedUpload> roll(LaneState.Builder lane) {
    long oldestBase =
        Objects.requireNonNull(rounds.of(lane).spec().staleness()).oldestBaseAfter(lane.getRound());
    List<CarriedUpload> carried =
        caps.abandonUnless(
            lane, upload -> upload.hasFirstRound() && upload.getFirstRound() > oldestBase);
    bases.spent().forgetBefore(oldestBase);
    free(lane);
    return carried;
  }

  private void free(LaneState.Builder lane) {
    settled.clear();
    accumulators.clear();
    rounds.close(lane);
  }

  static Judgement.Builder rejected(Rejection why, Receipt.Builder receipt) {
    return Judgement.newBuilder().setReceipt(why.into(receipt));
  }
}
