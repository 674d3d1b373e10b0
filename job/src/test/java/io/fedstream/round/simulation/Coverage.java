package io.fedstream.round.simulation;

import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.DoubleAdder;
import java.util.concurrent.atomic.LongAdder;

/** Counts how often histories reach each situation, rule and cause of rejection. */
final class Coverage {
  enum Situation {
    COMPLETED_ROUND,
    ABORTED_ROUND,
    CLOSED_BY_GOAL,
    CLOSED_BY_DEADLINE,
    COMPLETE_BEAT_ABORT,
    ABORT_BEAT_COMPLETE,
    CLIENTS_ADDED,
    CLIENT_CLOSED_BY_COMMAND,
    EARLY_UPDATE_ADMITTED,
    EARLY_UPDATE_EXPIRED,
    LANE_FORGOTTEN,
    PRUNED,
    REFOLD,
    FORGED_MARKER,
    REPEATED_MARKER,
    MARKER_AHEAD_OF_TURN,
    RESTORED_NEWEST,
    RESTORED_OLDER,
    RESTORED_NOTHING,

    CRASH_WITHIN_STEP,
    RESULT_PUBLISHED_AGAIN,
    AUDITED_ROUND,
    AUDITED_CARRIED_UPLOAD,
    FAILED_READ_WHILE_FINISHING,
    TENSOR_RULE,
    DELTAS,
    REPRODUCIBLE,
    CLIPPED,
    COMPRESSED_AMONG_PLAIN,
    NOISY,
    REFUSED_BY_BUDGET,
    RUN_ENDED_BY_BUDGET,
    BULYAN_WITH_MALICIOUS,
    BASE_UPLOADED,
    BASE_INHERITED,
    BASE_UNUSABLE,
    STATE_CARRIED,
    STATE_CARRIED_OVER_ABORT,
    STEP_CHECKED,
    STEP_UNBOUNDED,
    ASYNCHRONOUS,
    DISCOUNTED,
    UPLOAD_COUNTED_AFTER_CARRY,
    BASE_SPENT_IN_LANE,
    BASE_SPENT_IN_OTHER_LANE,
    LAST_COMPLETE_REDIRECTED,
    ROUND_OF_FIRST_FORMAT,
    REFUSED_FOR_LATER_FIELD,
    PRIVACY_KEPT,
    DEFAULT_BASE_NAMED,
    DEFAULT_BASE_STALE,
    WAITED_FOR_BASE,
    STUDY_WENT_ON,
    STUDY_CONTINUED,
    STOPPED_BETWEEN_ROUNDS,
    REFUSED_DURING_STUDY,
    CONCLUSION_REPEATED,
    SCORES_ONLY,
    SCORE_IN_TWO_LANES,
    BEST_KEPT,
    BEST_TIED,
    BEST_REPLACED,
    SAMPLED,
    CHANGE_MEASURED,
    NOISE_SAMPLE,
    HISTORY,
    STEP
  }

  private final Map<Enum<?>, LongAdder> counts = new ConcurrentHashMap<>();

  private final DoubleAdder squaredNoise = new DoubleAdder();

  void countIf(boolean happened, Situation what) {
    if (happened) {
      count(what);
    }
  }

  /** In units of the deviation that the round's Start asks for. */
  void countNoise(double noise) {
    count(Situation.NOISE_SAMPLE);
    squaredNoise.add(noise * noise);
  }

  double noiseVariance() {
    return squaredNoise.sum() / (double) of(Situation.NOISE_SAMPLE);
  }

  void count(Enum<?> what) {
    counts.computeIfAbsent(what, unused -> new LongAdder()).increment();
  }

  long of(Enum<?> what) {
    return counts.getOrDefault(what, new LongAdder()).sum();
  }

  @Override
  public String toString() {
    Map<String, LongAdder> byName = new TreeMap<>();
    counts.forEach((what, count) -> byName.put(what.name(), count));
    return byName + ", variance of the noise " + noiseVariance();
  }
}
