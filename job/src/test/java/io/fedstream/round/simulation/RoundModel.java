package io.fedstream.round.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.proto.Command;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Start;
import io.fedstream.round.simulation.LaneModel.Claim;
import io.fedstream.wire.Sha256;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One round of one task, which may never start. */
final class RoundModel {
  final String task;
  final long number;
  final List<LaneModel> lanes = new ArrayList<>();

  /** The members, once it has completed. */
  Map<String, Claim> counted = Map.of();

  @Nullable Start start;
  SimulatedRule rule;
  long startedAtMs;
  long uploadsPerLane;
  long clients;
  @Nullable Command lastAddition;
  @Nullable Command closing;
  long closedAtMs;
  boolean hasManifest;

  /** Whether base headers must name the task's newest result. */
  boolean checksBase;

  @Nullable RoundModel previous;

  /** Its own number, unless it continues a study or an asynchronous run. */
  long firstOfRun;

  /** The task's, up to and with this round. */
  Spending spending = Spending.NONE;

  Shelf.@Nullable File result;
  Shelf.@Nullable File state;

  final Set<String> closedClients = new HashSet<>();
  boolean takesScores;
  boolean takesOnlyScores;

  /** Null unless it is of a study. */
  @Nullable StudyModel study;

  RoundModel(String task, long number, int partitions, Coverage coverage) {
    this.task = task;
    this.number = number;
    this.firstOfRun = number;
    for (int i = 0; i < partitions; i++) {
      lanes.add(new LaneModel(this, coverage));
    }
  }

  boolean isOpen() {
    return start != null && closing == null;
  }

  boolean awaitsBase() {
    return checksBase && !previous.hasManifest;
  }

  /** The digest of the newest result up to this round, or empty. */
  String newestResult() {
    return result != null && hasManifest
        ? result.sha256()
        : previous == null ? "" : previous.newestResult();
  }

  boolean isCut() {
    return lanes.stream().allMatch(lane -> lane.cutOffset >= 0);
  }

  boolean isNoisy() {
    return start.getPrivacy().getNoiseMultiplier() > 0;
  }

  /** Whether updates are turned into changes to the base, and scaled. */
  boolean scales() {
    return start.hasAsync()
        || start.getPrivacy().hasClipNorm()
        || rule == SimulatedRule.Q_FED_AVG
        || (start.hasCompression()
            && !start.getDeltas()
            && (rule.selects()
                || rule == SimulatedRule.MEDIAN
                || rule == SimulatedRule.TRIMMED_MEAN));
  }

  boolean needsBase() {
    return needsBase(start);
  }

  static boolean needsBase(Start start) {
    return start.getDeltas()
        || start.hasAsync()
        || start.hasCompression()
        || start.getPrivacy().hasClipNorm()
        || start.getRule().hasQFedAvg()
        || SimulatedRule.of(start).isOptimiser();
  }

  /** The oldest version that an asynchronous round takes. */
  long oldestBase() {
    return Math.max(firstOfRun - 1, number - 1 - start.getAsync().getMaxStaleness());
  }

  /** Final once the rounds before it have ended. */
  Map<String, Claim> members() {
    Map<String, Claim> members = winners();
    members.values().removeAll(repeats());
    return members;
  }

  /** The winners that already counted for their base, in an earlier round and another lane. */
  List<Claim> repeats() {
    if (!start.hasAsync() || number == firstOfRun || closing == null || !closing.hasComplete()) {
      return List.of();
    }
    Collection<Claim> winners = winners().values();
    return suffice(winners) ? winners.stream().filter(this::hasCounted).toList() : List.of();
  }

  private boolean hasCounted(Claim claim) {
    for (RoundModel r = previous; r != null && r.number >= firstOfRun; r = r.previous) {
      Claim earlier = r.counted.get(claim.last().client());
      if (earlier != null && earlier.base() == claim.base()) {
        return true;
      }
    }
    return false;
  }

  /** Of each client's claims the earliest wins, by timestamp and then partition. */
  Map<String, Claim> winners() {
    Map<String, Claim> winners = earliest(lane -> lane.claims);
    winners.values().removeIf(claim -> claim.payload() == null);
    return winners;
  }

  Map<String, Claim> scorers() {
    return earliest(lane -> lane.scores);
  }

  /** Those that their lane accepted, and that lost to another lane's. */
  List<Claim> supersededScores() {
    return lanes.stream()
        .flatMap(lane -> lane.scores.values().stream())
        .filter(score -> !scorers().containsValue(score))
        .toList();
  }

  /** How many count toward the goal. */
  long arrivals() {
    return takesOnlyScores
        ? scorers().keySet().stream().filter(this::draws).count()
        : accepted().stream().map(claim -> claim.last().client()).distinct().count();
  }

  /** Whether a study's round has nobody left to wait for. */
  boolean hasHeardFromAll() {
    return study != null
        && start.getRosterCount() > 0
        && start.getRosterList().stream()
            .map(Participant::getClient)
            .filter(this::draws)
            .allMatch(
                client ->
                    closedClients.contains(client)
                        || (takesOnlyScores ? scorers() : winners()).containsKey(client));
  }

  boolean publishesMetrics() {
    return !isNoisy() || start.getPublishMetrics();
  }

  /** By the rule in the docs, with the seed that the round's number gives. */
  boolean draws(String client) {
    if (!start.getRepeat().hasSample()) {
      return true;
    }
    String seed = Sha256.of((number + "/" + task).getBytes(UTF_8)).substring(0, 16);
    return start.getRosterList().stream()
        .map(Participant::getClient)
        .sorted(Comparator.comparing(id -> Sha256.of((seed + "/" + id).getBytes(UTF_8))))
        .limit(start.getRepeat().getSample())
        .anyMatch(client::equals);
  }

  private Map<String, Claim> earliest(Function<LaneModel, Map<String, Claim>> claims) {
    Map<String, Claim> winners = new LinkedHashMap<>();
    for (LaneModel lane : lanes) {
      claims
          .apply(lane)
          .forEach(
              (client, claim) ->
                  winners.merge(
                      client,
                      claim,
                      (a, b) -> b.last().timestampMs() < a.last().timestampMs() ? b : a));
    }
    return winners;
  }

  /** The valid updates of all lanes, members or not. */
  List<Claim> accepted() {
    List<Claim> accepted = new ArrayList<>();
    lanes.forEach(lane -> accepted.addAll(lane.claims.values()));
    accepted.removeIf(claim -> claim.payload() == null);
    return accepted;
  }

  /** The updates that their lane accepted, and that lost to another lane's. */
  List<Claim> superseded() {
    Map<String, Claim> winners = winners();
    List<Claim> superseded = accepted();
    superseded.removeIf(claim -> claim.equals(winners.get(claim.last().client())));
    return superseded;
  }

  /** Whether only a missing base could keep it from completing. */
  boolean hasQuorum() {
    return closing.hasComplete() && (takesOnlyScores || suffice(members().values()));
  }

  private boolean suffice(Collection<Claim> claims) {
    long minClients = start.hasMinClients() ? start.getMinClients() : rule.isFcp() ? 0 : 1;
    long needed = Math.max(rule.clientsNeeded(SimulatedRule.parameters(start)), isNoisy() ? 1 : 0);
    return claims.size() >= minClients
        && claims.stream().filter(claim -> claim.weight() > 0).count() >= needed;
  }

  @Override
  public String toString() {
    return "round " + number + " of " + task;
  }
}
