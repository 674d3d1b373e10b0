package io.fedstream.audit;

import io.fedstream.aggregate.Recipe;
import io.fedstream.proto.CarriedUpload;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Start;
import io.fedstream.proto.Study;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.publish.Publisher;
import io.fedstream.round.spec.RoundSpec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;

/** What a round takes over from the rounds before it, by their manifests. */
final class Inheritance {
  private final Start settings;
  private final TaskState.Builder task;
  private final List<Member> counted = new ArrayList<>();
  private final List<Member> accepted = new ArrayList<>();
  private final Map<Integer, List<CarriedUpload>> carried = new HashMap<>();
  private Limits limitsBeforeCut = Limits.getDefaultInstance();

  /** Reads back only as far as the round's rule needs. */
  Inheritance(Marker start, LongFunction<Manifest> manifests, Manifest published) {
    settings = start.getCommand().getStart();
    RoundSpec spec = RoundSpec.of(settings);
    task = TaskState.newBuilder().setTask(start.getTask());
    if (!start.hasPreviousRound()) {
      return;
    }
    task.setLastEnded(EndedRound.newBuilder().setRound(start.getPreviousRound()));
    if (start.getFollowsDeletion()) {
      return;
    }
    long oldestSpending =
        spec.staleness() == null
            ? Long.MAX_VALUE
            : spec.staleness().oldestBase(start.getRound()) + 1;
    boolean needsState = spec.aggregation().recipe().filter(Recipe::hasState).isPresent();
    boolean needsResult =
        spec.needsBase()
            || settings.hasRepeat()
            || published.hasScores()
            || published.getLanesList().stream().anyMatch(LaneRange::hasBaseSha256);
    if (settings.hasRepeat()) {
      takeStudy(start, manifests, published.getStudy());
    }
    long round = start.getPreviousRound();
    while (round >= oldestSpending
        || (spec.staleness() != null && round == start.getPreviousRound())
        || (needsResult && !task.hasNewestResult())
        || (needsState && !task.hasNewestState())) {
      Manifest earlier = manifests.apply(round);
      takeModels(earlier);
      if (round >= oldestSpending) {
        takeMembers(earlier);
      }
      if (round == start.getPreviousRound()
          && start.getCommand().getStart().getAsync().hasFirstRound()) {
        limitsBeforeCut = earlier.getLimits();
        earlier
            .getLanesList()
            .forEach(lane -> carried.put(lane.getPartition(), lane.getCarriedList()));
      }
      if (!earlier.hasPreviousRound()
          || earlier.getFollowsDeletion()
          || earlier.getPreviousRound() >= round) {
        break;
      }
      round = earlier.getPreviousRound();
    }
  }

  /**
   * If other rounds lie between two parts of a study, only the manifest says where the first ended.
   */
  private void takeStudy(Marker start, LongFunction<Manifest> manifests, Study published) {
    Manifest earlier = manifests.apply(start.getPreviousRound());
    long named = published.getFollowsRound();
    if (published.hasFollowsRound()
        && named < start.getRound()
        && (!earlier.hasStudy() || named > earlier.getRound())) {
      earlier = manifests.apply(named);
    }
    if (earlier.hasStudy()) {
      task.setStudy(earlier.getStudy());
    }
  }

  private void takeModels(Manifest earlier) {
    if (earlier.hasResult() && !task.hasNewestResult()) {
      task.setNewestResult(
          EndedRound.newBuilder().setRound(earlier.getRound()).setResult(earlier.getResult()));
    }
    if (earlier.hasState() && !task.hasNewestState()) {
      task.setNewestState(
          EndedRound.newBuilder().setRound(earlier.getRound()).setResult(earlier.getState()));
    }
  }

  private void takeMembers(Manifest earlier) {
    counted.addAll(earlier.getMembersList());
    accepted.addAll(earlier.getMembersList());
    accepted.addAll(earlier.getDroppedList());
  }

  void checkBase(LaneRange range) {
    if (range.hasBaseSha256()
        && !range.getBaseSha256().equals(task.getNewestResult().getResult().getSha256())) {
      throw Replay.mismatch(
          "the manifest holds updates to a base that is not the task's previous result");
    }
  }

  void giveTo(Publisher publisher) {
    publisher.inherit(task.build(), counted);
  }

  void giveTo(Lane lane, int partition) {
    lane.inherit(
        accepted.stream()
            .filter(member -> member.getPosition().getPartition() == partition)
            .toList(),
        carried.getOrDefault(partition, List.of()),
        limitsBeforeCut,
        settings);
  }
}
