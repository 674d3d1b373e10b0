package io.fedstream.round.publish;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import com.google.protobuf.util.Structs;
import io.fedstream.proto.Code;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Scores;
import io.fedstream.proto.Start;
import io.fedstream.proto.Study;
import io.fedstream.proto.TaskState;
import io.fedstream.round.proto.Conclusion;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.spec.Finishes;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.spec.Schedule;
import java.util.Optional;

/**
 * What an ended round means for its task: whose scores it has brought, which result is now the
 * best, and whether the study goes on.
 *
 * @param task as the rounds before it left it
 */
record Standing(Manifest.Builder manifest, RoundSpec spec, RoundVerdict verdict, TaskState task) {
  private static final int MAX_SHORT_ROUNDS = 3;

  /** Completes the manifest. Empty unless the round is of a study. */
  Optional<Conclusion> settle() {
    if (!(spec.schedule() instanceof Schedule.Study schedule)) {
      assignScores(-1);
      return Optional.empty();
    }
    Study.Builder study = before(schedule);
    study.setShortRounds(verdict.getIsShort() ? study.getShortRounds() + 1 : 0);
    assignScores(study.hasJudgedRound() ? study.getJudgedRound() : -1);
    if (manifest.getScores().hasRound()) {
      study.setUnjudged(decisive(manifest.getScores(), schedule.settings().getMetric()));
    }
    // Otherwise the next round starts from the same model, and more sites may score it.
    if (study.hasUnjudged()
        && (!verdict.getIsShort()
            || verdict.getIsStopped()
            || study.getShortRounds() == MAX_SHORT_ROUNDS)) {
      judge(study, schedule, study.getUnjudged());
    }
    manifest.setStudy(study);
    Conclusion.Builder conclusion =
        Conclusion.newBuilder()
            .setBase(
                manifest.hasResult()
                    ? manifest.getResult().getSha256()
                    : manifest.getStart().getBase());
    finish(manifest.getStudy()).ifPresent(conclusion::setFinish);
    return Optional.of(conclusion.build());
  }

  /** Empty unless the round is the last of an asynchronous run. */
  Optional<Finish> endOfRun() {
    long round = manifest.getRound();
    Start start = manifest.getStart();
    if (!start.hasAsync() || verdict.getOpenedNext()) {
      return Optional.empty();
    }
    if (verdict.getIsStopped()) {
      return Optional.of(Finishes.stopped(round));
    }
    if (start.getAsync().hasLastRound() && round >= start.getAsync().getLastRound()) {
      return Optional.of(Finishes.lastRound(round));
    }
    return Optional.of(
        manifest.getPrivacy().hasMaxEpsilon()
            ? Finishes.budgetSpent(round)
            : Finishes.failed(round, "no round could follow round " + round));
  }

  private boolean startsFromNewest() {
    return task.hasNewestResult()
        && (spec.base().isDefault()
            || spec.base().text().equals(task.getNewestResult().getResult().getSha256()));
  }

  private void assignScores(long judgedRound) {
    Scores scores = manifest.getScores();
    if (scores.getMeans().getFieldsCount() + scores.getNotFinite() > 0
        && startsFromNewest()
        && task.getNewestResult().getRound() > judgedRound) {
      manifest.getScoresBuilder().setRound(task.getNewestResult().getRound());
    }
  }

  /**
   * A new Start goes on with the earlier study if it has the same aim, and starts where that ended.
   */
  private Study.Builder before(Schedule.Study schedule) {
    Study earlier = task.getStudy();
    Repeat settings = schedule.settings();
    long first = schedule.firstRound(manifest.getRound()).orElseThrow();
    boolean hasSameAim =
        earlier.getRepeat().getMetric().equals(settings.getMetric())
            && earlier.getRepeat().getMode().equals(settings.getMode());
    Study.Builder study =
        task.hasStudy() && (manifest.getRound() > first || (hasSameAim && startsFromNewest()))
            ? earlier.toBuilder().setFollowsRound(earlier.getRound())
            : Study.newBuilder();
    if (manifest.getRound() == first) {
      study.clearSinceBest().clearShortRounds();
    }
    if (study.getUnjudged().getRound() != task.getNewestResult().getRound()) {
      study.clearUnjudged();
    }
    return study.setRound(manifest.getRound()).setFirstRound(first).setRepeat(settings);
  }

  /** With no other metric, since the task's state holds them. */
  private static Scores decisive(Scores scores, String metric) {
    Value mean = scores.getMeans().getFieldsOrDefault(metric, Value.getDefaultInstance());
    return scores.toBuilder()
        .setMeans(
            !metric.isEmpty() && mean.hasNumberValue()
                ? Structs.of(metric, mean)
                : Struct.getDefaultInstance())
        .build();
  }

  private static void judge(Study.Builder study, Schedule.Study schedule, Scores scores) {
    study.setJudgedRound(scores.getRound()).clearUnjudged();
    Value mean = scores.getMeans().getFieldsMap().get(schedule.settings().getMetric());
    if (mean != null
        && (!study.hasBestRound() || schedule.beats(mean.getNumberValue(), study.getBestValue()))) {
      study.setBestRound(scores.getRound()).setBestValue(mean.getNumberValue()).clearSinceBest();
    } else if (mean != null || scores.getNotFinite() > 0) {
      study.setSinceBest(study.getSinceBest() + 1);
    }
  }

  private Optional<Finish> finish(Study study) {
    long round = manifest.getRound();
    Repeat settings = study.getRepeat();
    boolean isOk = manifest.getCode() == Code.OK;
    if (isOk && spec.takesOnlyScores()) {
      return Optional.of(
          round > settings.getLastRound()
              ? Finishes.lastRound(round)
              : Finishes.budgetSpent(round));
    }
    if (verdict.getIsStopped()) {
      return Optional.of(Finishes.stopped(round));
    }
    if (verdict.getIsShort() && !spec.takesOnlyScores()) {
      boolean leavesNothingToScore = round >= settings.getLastRound() && !startsFromNewest();
      return study.getShortRounds() == MAX_SHORT_ROUNDS || leavesNothingToScore
          ? Optional.of(Finishes.tooFewSites(study, manifest.getMessage()))
          : Optional.empty();
    }
    if (!isOk) {
      return Optional.of(
          Finishes.failed(round, "round " + round + " aborted: " + manifest.getMessage()));
    }
    return settings.hasPatience() && study.getSinceBest() >= settings.getPatience()
        ? Optional.of(Finishes.noImprovement(study))
        : Optional.empty();
  }
}
