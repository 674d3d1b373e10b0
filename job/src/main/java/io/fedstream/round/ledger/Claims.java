package io.fedstream.round.ledger;

import com.google.protobuf.Struct;
import io.fedstream.Text;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.SignedMessage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Claim;
import io.fedstream.round.proto.Claim.Outcome;
import io.fedstream.round.proto.Judgement;
import io.fedstream.round.proto.Origin;
import io.fedstream.round.proto.Tally;
import io.fedstream.round.proto.UpdateDetails;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Which record decides each client's part in a round. Lanes cannot see each other, so several may
 * accept or close one client: the earliest record wins, in whatever order the ledger hears of them.
 */
final class Claims {
  static final Comparator<Position> LOG_ORDER =
      Comparator.comparingInt(Position::getPartition).thenComparingLong(Position::getOffset);

  private static final Comparator<Claim> EARLIEST =
      Comparator.comparingLong(Claim::getTimestampMs).thenComparingInt(Claim::getPartition);

  private final StateStore.Table<Claim> claims;
  private final StateStore.Table<Receipt> superseded;
  private final StateStore.Table<Member> dropped;

  /** {@code prefix} goes before the names of its state. */
  Claims(StateStore state, String prefix) {
    this.claims = state.table(prefix + "claims", Claim.getDefaultInstance());
    this.superseded = state.table(prefix + "superseded", Receipt.getDefaultInstance());
    this.dropped = state.table(prefix + "dropped", Member.getDefaultInstance());
  }

  /** Returns the rejection of an accepted update that loses: this one, or one heard of before. */
  @Nullable Receipt stake(Tally.Builder tally, Judgement judgement) {
    Receipt receipt = judgement.getReceipt();
    Claim.Builder staked =
        Claim.newBuilder()
            .setOutcome(receipt.getAccepted() ? Outcome.INCLUDED : Outcome.FAILED)
            .setTimestampMs(judgement.getTimestampMs())
            .setPartition(receipt.getPosition().getPartition())
            .setOffset(receipt.getPosition().getOffset())
            .addAllWeights(judgement.getWeightsList());
    Claim claim =
        (judgement.hasDetails() ? staked.setDetails(judgement.getDetails()) : staked).build();
    Claim rival = claims.get(receipt.getClient());
    Claim loser = claim;
    if (rival == null || EARLIEST.compare(claim, rival) < 0) {
      claims.put(receipt.getClient(), claim);
      count(tally, claim, 1);
      if (rival == null) {
        return null;
      }
      count(tally, rival, -1);
      loser = rival;
    }
    return loser.getOutcome() == Outcome.INCLUDED ? supersede(receipt, loser) : null;
  }

  private Receipt supersede(Receipt sameClient, Claim loser) {
    String client = sameClient.getClient();
    Receipt receipt =
        Receipt.newBuilder()
            .setTask(sameClient.getTask())
            .setRound(sameClient.getRound())
            .setClient(client)
            .setPosition(position(loser))
            .setScore(sameClient.getScore())
            .setCause(Cause.DUPLICATE)
            .setCode(Code.ALREADY_EXISTS)
            .setMessage(
                "client "
                    + Text.quote(client)
                    + " sent an earlier "
                    + (sameClient.getScore() ? "score" : "update")
                    + " to another partition")
            .build();
    superseded.put(loser.getPartition() + "/" + client, receipt);
    if (loser.getDetails().getOrigin().hasBase()) {
      dropped.put(loser.getPartition() + "/" + client, member(client, loser));
    }
    return receipt;
  }

  /** Closes a client that no lane has judged. Returns whether it was one. */
  boolean closeIfPending(Tally.Builder tally, String client, Outcome outcome) {
    if (has(client)) {
      return false;
    }
    Claim claim = Claim.newBuilder().setOutcome(outcome).build();
    claims.put(client, claim);
    count(tally, claim, 1);
    return true;
  }

  boolean has(String client) {
    return claims.get(client) != null;
  }

  /** In log order. */
  List<Member> members() {
    List<Member> members = new ArrayList<>();
    for (var entry : claims.entries()) {
      Claim claim = entry.getValue();
      if (claim.getOutcome() == Outcome.INCLUDED) {
        members.add(member(entry.getKey(), claim));
      }
    }
    return Members.inLogOrder(members);
  }

  private static Member member(String client, Claim claim) {
    Member.Builder member =
        Member.newBuilder()
            .setClient(client)
            .setPosition(position(claim))
            .setWeight(claim.getWeights(0))
            .setCompressed(claim.getDetails().getIsCompressed())
            .addAllOtherWeights(claim.getWeightsList().subList(1, claim.getWeightsCount()));
    Origin origin = claim.getDetails().getOrigin();
    return (origin.hasBase() ? member.setBase(origin.getBase()) : member).build();
  }

  /** The member with its own metrics. */
  Member withMetrics(Member member) {
    Struct metrics = details(member).getMetrics();
    return metrics.getFieldsCount() == 0 ? member : member.toBuilder().setMetrics(metrics).build();
  }

  /** The weighted means of the members' metrics, added up in the order of their names. */
  Struct meanMetrics() {
    return MetricMeans.of(
        detailed().values().stream()
            .map(
                claim ->
                    new MetricMeans.Weighted(claim.getDetails().getMetrics(), claim.getWeights(0)))
            .toList());
  }

  SignedMessage secure(String client) {
    return claims.require(client).getDetails().getSecure();
  }

  UpdateDetails details(Member member) {
    return claims.require(member.getClient()).getDetails();
  }

  /** The superseded updates of an asynchronous round, in no particular order. */
  List<Member> dropped() {
    return dropped.values().toList();
  }

  /** The claims of the members that have details, by client. */
  SortedMap<String, Claim> detailed() {
    SortedMap<String, Claim> detailed = new TreeMap<>();
    for (var entry : claims.entries()) {
      if (entry.getValue().hasDetails()) {
        detailed.put(entry.getKey(), entry.getValue());
      }
    }
    return detailed;
  }

  /** The updates that a lane folded and that do not count, in no particular order. */
  List<Receipt> superseded() {
    return superseded.values().toList();
  }

  void clear() {
    claims.clear();
    superseded.clear();
    dropped.clear();
  }

  private static Position position(Claim claim) {
    return Position.newBuilder()
        .setPartition(claim.getPartition())
        .setOffset(claim.getOffset())
        .build();
  }

  private static void count(Tally.Builder tally, Claim claim, int change) {
    switch (claim.getOutcome()) {
      case INCLUDED -> tally.setIncluded(tally.getIncluded() + change);
      case FAILED -> tally.setFailed(tally.getFailed() + change);
      case DISCARDED -> tally.setDiscarded(tally.getDiscarded() + change);
      case UNRECOGNIZED -> throw new IllegalStateException("a stored claim has no known outcome");
    }
  }
}
