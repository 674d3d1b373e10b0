package io.fedstream.round.simulation;

import static io.fedstream.round.simulation.Promise.WHOLE;

import io.fedstream.proto.Finish.Reason;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Repeat;
import io.fedstream.round.simulation.Coverage.Situation;
import io.fedstream.round.simulation.LaneModel.Claim;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A study as of one of its rounds. It keeps every score, and looks for the best anew each time. */
final class StudyModel {
  /**
   * {@code value} is negated where lower is better. {@code part} is the round of the Start under
   * which it was scored.
   */
  private record Judged(long round, double value, long part) {}

  boolean awaitsConclusion = true;
  boolean isLast;

  /** What the round's own outcome says, and then what became of the study. */
  Reason reason = Reason.NO_REASON;

  /** Whether the job has to announce the reason. */
  boolean hasFinished;

  private final RoundModel round;
  private final List<Judged> judged = new ArrayList<>();
  private long shortRounds;

  /** From a round with too few sites. */
  private @Nullable Judged deferred;

  StudyModel(RoundModel round) {
    this.round = round;
  }

  /** For a round of any kind. */
  static void checkScores(RoundModel round, Manifest manifest, Coverage coverage) {
    Map<String, Double> expected = new HashMap<>();
    if (round.publishesMetrics()) {
      round.scorers().forEach((client, score) -> expected.put(client, score.weight()));
    }
    Map<String, Double> listed =
        manifest.getScorersList().stream()
            .collect(Collectors.toMap(Member::getClient, Member::getWeight));
    Promise.ONCE.require(
        listed.equals(expected) && manifest.getScores().getCount() == round.scorers().size(),
        round,
        "has the scores of",
        listed,
        "and not",
        expected);
    var mean = manifest.getScores().getMeans().getFieldsMap().get(RandomStarts.METRIC);
    WHOLE.require(
        Double.compare(mean(round), mean == null ? Double.NaN : mean.getNumberValue()) == 0,
        round,
        "has the mean score",
        mean);
    coverage.countIf(!round.supersededScores().isEmpty(), Situation.SCORE_IN_TWO_LANES);
  }

  /** Once the round has its manifest. */
  void check(Manifest manifest, Coverage coverage) {
    Repeat repeat = round.start.getRepeat();
    inherit(coverage);
    boolean isStopped = round.closing.hasAbort() || round.closing.getComplete().getLast();
    boolean isShort = round.closing.hasComplete() && !round.hasQuorum();
    shortRounds = isShort ? shortRounds + 1 : 0;

    RoundModel scored = scoredRound();
    double mean = mean(round);
    boolean isNew =
        scored != null
            && !Double.isNaN(mean)
            && judged.stream().noneMatch(old -> old.round() == scored.number);
    WHOLE.require(
        isNew
            ? manifest.getScores().hasRound() && manifest.getScores().getRound() == scored.number
            : !manifest.getScores().hasRound(),
        round,
        "gives its scores to",
        manifest.getScores());
    if (isNew) {
      deferred = new Judged(scored.number, repeat.getMode().equals("min") ? -mean : mean, 0);
    }
    if (deferred != null && (!isShort || isStopped || shortRounds == 3)) {
      double value = deferred.value();
      if (best() != null) {
        coverage.count(
            value > best().value()
                ? Situation.BEST_REPLACED
                : value == best().value() ? Situation.BEST_TIED : Situation.BEST_KEPT);
      }
      judged.add(new Judged(deferred.round(), value, round.firstOfRun));
      deferred = null;
    }
    Judged best = best();
    long listed = manifest.getStudy().hasBestRound() ? manifest.getStudy().getBestRound() : -1;
    WHOLE.require(
        listed == (best == null ? -1 : best.round()),
        round,
        "has the best round",
        listed,
        "of",
        judged);

    if (round.takesOnlyScores && round.closing.hasComplete()) {
      reason = round.number > repeat.getLastRound() ? Reason.LAST_ROUND : Reason.BUDGET_SPENT;
    } else if (isStopped) {
      reason = Reason.STOPPED;
    } else if (isShort) {
      reason =
          shortRounds == 3 || (scored == null && round.number == repeat.getLastRound())
              ? Reason.TOO_FEW_SITES
              : Reason.NO_REASON;
    } else if (round.result == null) {
      reason = Reason.FAILED;
    } else if (best != null
        && repeat.hasPatience()
        && judged.stream()
                .filter(later -> later.round() > best.round() && later.part() == round.firstOfRun)
                .count()
            >= repeat.getPatience()) {
      reason = Reason.NO_IMPROVEMENT;
    }
  }

  /** The digest of the best result, or empty. */
  String bestResult(Model model) {
    return best() == null ? "" : model.round(round.task, best().round()).result.sha256();
  }

  private void inherit(Coverage coverage) {
    RoundModel earlier = round.previous;
    while (earlier != null && earlier.study == null) {
      earlier = earlier.previous;
    }
    if (round.number > round.firstOfRun) {
      judged.addAll(earlier.study.judged);
      deferred = earlier.study.deferred;
      shortRounds = earlier.study.shortRounds;
    } else if (earlier != null && scoredRound() != null && aim(earlier).equals(aim(round))) {
      judged.addAll(earlier.study.judged);
      deferred = earlier.study.deferred;
      coverage.countIf(best() != null, Situation.STUDY_CONTINUED);
    }
  }

  private static String aim(RoundModel round) {
    return round.start.getRepeat().getMetric() + "/" + round.start.getRepeat().getMode();
  }

  private @Nullable Judged best() {
    return round.start.getRepeat().getMetric().isEmpty()
        ? null
        : judged.stream()
            .reduce((first, later) -> later.value() > first.value() ? later : first)
            .orElse(null);
  }

  /** The round whose result this one starts from, if that is the newest. */
  private @Nullable RoundModel scoredRound() {
    RoundModel newest = round.previous;
    while (newest != null && newest.result == null) {
      newest = newest.previous;
    }
    String base = round.start.getBase();
    return newest != null && (base.isEmpty() || base.equals(newest.result.sha256()))
        ? newest
        : null;
  }

  /** Scores and weights are small whole numbers, so the order of addition does not matter. */
  private static double mean(RoundModel round) {
    List<Claim> scores =
        round.scorers().values().stream()
            .filter(score -> round.publishesMetrics() && !Double.isNaN(score.last().loss()))
            .toList();
    return scores.stream().mapToDouble(score -> score.weight() * score.last().loss()).sum()
        / scores.stream().mapToDouble(Claim::weight).sum();
  }
}
