package io.fedstream.round.ledger;

import com.google.protobuf.Struct;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.Totals;
import io.fedstream.proto.Abort;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Scores;
import io.fedstream.round.machine.Batches;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Claim;
import io.fedstream.round.proto.LaneSummary;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.MemberDetails;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.Peak;
import io.fedstream.round.proto.RefoldOrder;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.proto.SliceVerdict;
import io.fedstream.round.proto.SumsOrigin;
import io.fedstream.round.proto.Tally;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.shard.Division;
import io.fedstream.round.shard.Orders;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.update.MaskedDecoder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import org.jspecify.annotations.Nullable;

/** Decides how a closed round ends, and tells the later stages what that takes. */
final class Verdict {

  private final Marker start;
  private final Marker closing;
  private final Tally tally;
  private final List<Member> members;
  private final SortedMap<String, Claim> detailed;
  private final Claims claims;
  private final Outbox out;
  private final int parallelism;
  private final RoundSpec spec;
  private final List<LaneSummary> lanes;
  private final double[] totalWeights;

  private final @Nullable Unmasking unmasking;
  private Unmasking.@Nullable Unmasked unmasked;

  /** {@code unmasking} is null unless the round is secure. */
  Verdict(
      Marker start,
      Marker closing,
      Tally tally,
      Claims claims,
      @Nullable Unmasking unmasking,
      Outbox out,
      int parallelism) {
    this.unmasking = unmasking;
    this.parallelism = parallelism;
    this.start = start;
    this.closing = closing;
    this.tally = tally;

    this.detailed = claims.detailed();
    this.claims = claims;
    this.out = out;
    this.spec = RoundSpec.of(start.getCommand().getStart());
    // In log order, which fixes the rounding of the total weight.
    this.members = spec.takesOnlyScores() ? List.of() : claims.members();
    this.lanes =
        tally.getSummariesList().stream()
            .sorted(Comparator.comparingInt(lane -> lane.getRange().getPartition()))
            .toList();
    this.totalWeights = new double[spec.plan().weightsPerUpdate()];
    for (Member member : members) {
      totalWeights[0] += member.getWeight();
      for (int i = 0; i < member.getOtherWeightsCount(); i++) {
        totalWeights[i + 1] += member.getOtherWeights(i);
      }
    }
    if (start.getCommand().getStart().getReproducible()) {
      Totals exact = new Totals(totalWeights.length);
      members.forEach(member -> exact.add(Members.weights(member)));
      Arrays.setAll(totalWeights, exact::get);
    }
  }

  /** {@code superseded} are the updates that a lane folded and that do not count. */
  void give(Claims scores, List<Receipt> superseded, List<Receipt> rejected) {
    List<Slice> slices = spec.gathers() ? List.of() : spec.plan().slices();
    int sentSums = (int) lanes.stream().filter(LaneSummary::getSentSums).count();
    RoundVerdict.Builder verdict = RoundVerdict.newBuilder().setIsStopped(isStopped());
    Abort abort = reasonToAbort(verdict);
    Manifest.Builder head = manifestHead();
    if (abort == null && !spec.takesOnlyScores()) {
      if (Division.isNeeded(spec)) {
        Division division = Division.of(spec, members.size(), parallelism);
        verdict
            .setShards(division.shards())
            .setSenders(division.total() + (spec.needsBase() ? 0 : slices.size()));
        Orders.begin(
            spec,
            head.clone().addAllMembers(members).build(),
            division.readsMembers()
                ? members.stream().map(member -> claims.details(member).getOrigin()).toList()
                : List.of(),
            division,
            out);
      } else {
        verdict.setSenders(slices.size());
      }
      orderMerge(
          slices,
          chooseSums(superseded, slices.size()),
          sentSums,
          new Division(verdict.getShards()));
      Batches.forEach(
          spec.resolved().getTakesScores() && !detailed.isEmpty()
              ? listed(members, claims)
              : members,
          batch -> sendPart(Manifest.newBuilder().addAllMembers(batch)));
      sendDetails();
    } else if (abort != null) {
      for (int i = 0; sentSums > 0 && i < slices.size(); i++) {
        out.send(
            note()
                .setSliceVerdict(SliceVerdict.newBuilder().setSlice(i).setExpectedSums(sentSums))
                .build());
      }
      if (spec.staleness() != null) {
        Batches.forEach(members, batch -> sendPart(Manifest.newBuilder().addAllDropped(batch)));
      }
      head.setCode(abort.getCode()).setMessage(abort.getMessage());
    }
    Batches.forEach(rejected, batch -> sendPart(Manifest.newBuilder().addAllRejected(batch)));
    Batches.forEach(
        claims.dropped(), batch -> sendPart(Manifest.newBuilder().addAllDropped(batch)));
    sendScores(scores);
    sendPart(head);

    long maps =
        detailed.values().stream().filter(claim -> claim.getDetails().getIsFlowerMaps()).count();
    verdict
        .setOpenedNext(closing.hasNext())
        .addAllNeeded(lanes.stream().map(Verdict::firstNeeded).toList())
        .setIsFlowerMaps(2 * maps > members.size());
    detailed.entrySet().stream()
        .filter(
            claim -> claim.getValue().getDetails().hasPeak() && claim.getValue().getWeights(0) > 0)
        .map(claim -> claim.getValue().getDetails().getPeak().toBuilder().setClient(claim.getKey()))
        .max(Comparator.comparingDouble(Peak.Builder::getShare))
        .ifPresent(verdict::setPeak);
    if (start.hasPreviousRound()) {
      verdict.setPreviousRound(start.getPreviousRound());
    }
    out.send(note().setRoundVerdict(verdict).build());
  }

  static Position firstNeeded(LaneSummary lane) {
    long first = lane.getRange().getFirstOffset();
    return Position.newBuilder()
        .setPartition(lane.getRange().getPartition())
        .setOffset(lane.hasCarriedOffset() ? Math.min(first, lane.getCarriedOffset()) : first)
        .build();
  }

  /** A round that gathers may yet drop members, so the publisher averages its metrics. */
  private void sendDetails() {
    if (spec.gathers()) {
      Batches.forEach(
          members.stream().map(claims::details).toList(),
          batch ->
              out.send(
                  note()
                      .setMemberDetails(MemberDetails.newBuilder().addAllDetails(batch))
                      .build()));
      return;
    }
    Struct metrics =
        unmasked != null
            ? unmasked.metrics()
            : detailed.isEmpty() ? Struct.getDefaultInstance() : claims.meanMetrics();
    if (metrics.getFieldsCount() > 0) {
      sendPart(Manifest.newBuilder().setMetrics(metrics));
    }
  }

  private void sendScores(Claims scores) {
    List<Member> scorers = scores.members();
    if (scorers.isEmpty()) {
      return;
    }
    if (spec.publishesMetrics()) {
      Batches.forEach(
          listed(scorers, scores), batch -> sendPart(Manifest.newBuilder().addAllScorers(batch)));
    }
    List<UpdateDetails> weighty =
        scorers.stream().filter(score -> score.getWeight() > 0).map(scores::details).toList();
    Struct.Builder means =
        (unmasked == null ? scores.meanMetrics() : unmasked.scores()).toBuilder();
    if (weighty.stream().anyMatch(UpdateDetails::getHasInfinity)) {
      means.removeFields(start.getCommand().getStart().getRepeat().getMetric());
    }
    sendPart(
        Manifest.newBuilder()
            .setScores(
                Scores.newBuilder()
                    .setCount(scorers.size())
                    .setMeans(means)
                    .setNotFinite(
                        weighty.stream()
                            .filter(score -> score.getHasNan() || score.getHasInfinity())
                            .count())));
  }

  /** As the manifest has them. */
  private List<Member> listed(List<Member> some, Claims book) {
    return some.stream().map(spec.isMasked() ? Verdict::withoutWeight : book::withMetrics).toList();
  }

  private static Member withoutWeight(Member member) {
    return member.toBuilder().clearWeight().build();
  }

  /** The job's own Aborts have other codes. */
  private boolean isStopped() {
    Command command = closing.getCommand();
    return tally.getFirstCut().getLast()
        || command.getComplete().getLast()
        || (command.hasAbort()
            && Set.of(Code.OK, Code.ABORTED, Code.CANCELLED)
                .contains(command.getAbort().getCode()));
  }

  /** Notes in the verdict if it is that too few count. */
  private @Nullable Abort reasonToAbort(RoundVerdict.Builder verdict) {
    for (LaneSummary lane : lanes) {
      if (!lane.getDataLoss().isEmpty()) {
        return abort(Code.DATA_LOSS, lane.getDataLoss());
      }
    }
    if (closing.getCommand().hasAbort()) {
      Abort given = closing.getCommand().getAbort();
      return abort(
          given.getCode() == Code.OK ? Code.ABORTED : given.getCode(),
          given.getMessage().isBlank()
              ? "the coordinator aborted it"
              : Text.printable(given.getMessage()));
    }
    if (unmasking != null) {
      try {
        unmasked = unmasking.unmask(tally);
      } catch (FedstreamException e) {
        return abort(e.code(), e.getMessage());
      }
      totalWeights[0] = unmasking.totalWeight(unmasked);
      if (!unmasking.holders().missingOffers().isEmpty() && tally.getRequestSha256().isEmpty()) {
        verdict.setIsShort(true);
        return abort(
            Code.FAILED_PRECONDITION,
            "no offer came from " + Unmasking.named(unmasking.holders().missingOffers()));
      }
    }
    Optional<String> shortfall =
        spec.takesOnlyScores() ? Optional.empty() : Members.shortfall(spec, members);
    verdict.setIsShort(shortfall.isPresent());
    return shortfall.map(why -> abort(Code.FAILED_PRECONDITION, why)).orElse(null);
  }

  private static Abort abort(Code code, String message) {
    return Abort.newBuilder().setCode(code).setMessage(message).build();
  }

  /** Names the sums to add, and orders those that have to be folded again. */
  private List<SumsOrigin> chooseSums(List<Receipt> superseded, int slices) {
    List<SumsOrigin> use = new ArrayList<>();
    List<Member> folded = new ArrayList<>(members);
    List<Receipt> leftOut = new ArrayList<>(superseded);
    if (unmasking != null) {
      folded.addAll(unmasking.holders().answers().members());
      leftOut.replaceAll(update -> asParty(update, /* isHolder= */ false));
      unmasking
          .holders()
          .answers()
          .superseded()
          .forEach(answer -> leftOut.add(asParty(answer, /* isHolder= */ true)));
    }
    for (LaneSummary lane : lanes) {
      int partition = lane.getRange().getPartition();
      boolean adds =
          folded.stream()
              .anyMatch(m -> m.getPosition().getPartition() == partition && m.getWeight() > 0);
      if (!adds || !lane.getSentSums()) {
        continue;
      }
      List<Receipt> losers =
          leftOut.stream().filter(r -> r.getPosition().getPartition() == partition).toList();
      if (!losers.isEmpty()) {
        orderRefold(lane, losers, slices);
      }
      use.add(
          SumsOrigin.newBuilder().setPartition(partition).setRefolded(!losers.isEmpty()).build());
    }
    return use;
  }

  private static Receipt asParty(Receipt receipt, boolean isHolder) {
    return receipt.toBuilder()
        .setClient(MaskedDecoder.party(receipt.getClient(), isHolder))
        .build();
  }

  private void orderRefold(LaneSummary lane, List<Receipt> losers, int slices) {
    RefoldOrder order =
        RefoldOrder.newBuilder().setPartition(lane.getRange().getPartition()).build();
    Batches.forEach(
        losers,
        batch -> {
          List<String> clients = batch.stream().map(Receipt::getClient).toList();
          out.send(note().setRefold(order.toBuilder().addAllWithoutClients(clients)).build());
        });
    RefoldOrder.Builder last =
        order.toBuilder()
            .setRange(lane.getRange())
            .setPredecessorOffset(start.getPredecessorOffset())
            .setSlices(slices);
    out.send(note().setRefold(last).build());
  }

  private void orderMerge(
      List<Slice> slices, List<SumsOrigin> use, int sentSums, Division division) {
    int expected = sentSums + (int) use.stream().filter(SumsOrigin::getRefolded).count();
    long position = 0;
    for (int i = 0; i < slices.size(); i++) {
      Slice slice = slices.get(i);
      out.send(
          note()
              .setSliceVerdict(
                  sliceVerdict(slice)
                      .setSlice(i)
                      .addAllUse(use)
                      .setExpectedSums(expected)
                      .addAllStepShards(division.stepShards(position, slice.valueBytes()))
                      .setParallelism(parallelism))
              .build());
      position += slice.valueBytes();
    }
  }

  private SliceVerdict.Builder sliceVerdict(Slice slice) {
    SliceVerdict.Builder verdict = SliceVerdict.newBuilder();
    for (Slice.Run run : slice.runs()) {

      verdict.addRuns(
          SliceVerdict.Run.newBuilder()
              .setOutput(run.output())
              .setRule(run.rule().name())
              .setInputDtype(run.from().toString())
              .setOutputDtype(run.to().toString())
              .setElements(run.elements())
              .setTotalWeight(totalWeight(run.output())));
    }
    return verdict;
  }

  private double totalWeight(int output) {
    if (unmasking != null && unmasked != null) {
      return unmasking.divisor(spec.aggregation().recipe().orElseThrow(), output, unmasked);
    }
    int weight = spec.plan().outputs().get(output).weight();
    return weight == Plan.UNWEIGHTED ? members.size() : totalWeights[weight];
  }

  private Manifest.Builder manifestHead() {
    Manifest.Builder head = Manifest.newBuilder();
    if (unmasking != null) {
      unmasking
          .holders()
          .answers()
          .members()
          .forEach(answer -> head.addHolders(withoutWeight(answer)));
    }
    if (start.hasPreviousRound()) {
      head.setPreviousRound(start.getPreviousRound());
    }
    if (start.hasPrivacy() && !closing.getCommand().hasAbort()) {
      head.setPrivacy(start.getPrivacy());
    }
    return head.setTask(start.getTask())
        .setRound(start.getRound())
        .setStart(start.getCommand().getStart())
        .setLimits(start.getLimits())
        .setSoftwareVersion(start.getSoftwareVersion())
        .setFollowsDeletion(start.getFollowsDeletion())
        .setStartedAtMs(start.getCommandTimestampMs())
        .setClosedAtMs(closing.getCommandTimestampMs())
        .setTrigger(
            (tally.hasFirstCut() ? tally.getFirstCut() : closing.getCommand().getComplete())
                .getTrigger())
        .setStatus(Counters.closing(tally))
        .setTotalWeight(totalWeights[0])
        .addAllLanes(lanes.stream().map(LaneSummary::getRange).toList());
  }

  private void sendPart(Manifest.Builder part) {
    out.send(note().setManifestPart(part).build());
  }

  private Note.Builder note() {
    return Stage.note(start.getTask(), start.getRound());
  }
}
