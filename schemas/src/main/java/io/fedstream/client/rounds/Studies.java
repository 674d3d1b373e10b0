package io.fedstream.client.rounds;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.util.Optional;

/** What a task's state says of its study, and the words for what it lacks. */
public final class Studies {
  private Studies() {}

  /** Empty unless the task's newest round is a study's. */
  public static Optional<Repeat> repeat(TaskState state) {
    if (state.hasOpen()) {
      return Optional.of(state.getOpen().getStart())
          .filter(start -> start.hasRepeat())
          .map(start -> start.getRepeat());
    }
    return state.hasStudy() && state.getStudy().getRound() == TaskStates.lastStarted(state)
        ? Optional.of(state.getStudy().getRepeat())
        : Optional.empty();
  }

  /** Whether the job has yet to finish a study or an asynchronous run. */
  public static boolean isRunning(TaskState state) {
    return state.getOpen().getStart().hasRepeat()
        || state.getOpen().getStart().hasAsync()
        || TaskStates.isBetweenRounds(state);
  }

  /**
   * Whether a site that is done with that round has something to learn: a later one, or the end.
   */
  public static boolean hasTurnAfter(TaskState state, long round) {
    return TaskStates.isFinished(state) || (state.hasOpen() && state.getOpen().getRound() > round);
  }

  /** Throws why there is none. */
  public static TaskState.EndedRound best(TaskState state) {
    if (state.hasBestResult()) {
      return state.getBestResult();
    }
    requireStarted(state);
    String task = "task " + Text.quote(state.getTask());
    String metric = repeat(state).orElse(state.getStudy().getRepeat()).getMetric();
    throw metric.isEmpty()
        ? new FedstreamException(
            Code.FAILED_PRECONDITION,
            task + " has no best result, since it is not a study with a metric")
        : new FedstreamException(
            Code.NOT_FOUND,
            task
                + " has no best result, since none has a score for "
                + Text.quote(metric)
                + " yet");
  }

  public static void requireStarted(TaskState state) {
    if (TaskStates.lastStarted(state) < 0 || state.getDeleted()) {
      throw new FedstreamException(
          Code.NOT_FOUND,
          "task "
              + Text.quote(state.getTask())
              + (state.getDeleted() ? " was deleted" : " has not been started"));
    }
  }

  /** Throws unless the task is a study that has finished, and whose newest round has a manifest. */
  public static void requireContinuable(TaskState state) {
    requireStarted(state);
    if (repeat(state).isPresent() && !isRunning(state)) {
      return;
    }
    String why = " is not a study, so it cannot be continued";
    if (repeat(state).isPresent()) {
      why = " is a study that is still running: stop it first";
    } else if (TaskStates.isFinished(state) && state.getLastEnded().getCode() == Code.DATA_LOSS) {
      why =
          " lost its Start with the job's state: send it again, for round "
              + (TaskStates.lastEnded(state) + 1);
    }
    throw new FedstreamException(
        Code.FAILED_PRECONDITION, "task " + Text.quote(state.getTask()) + why);
  }

  /** Noise does not cover them, so they stay at the site unless the Start asks for them. */
  public static boolean withholdsMetrics(Start start) {
    return start.getPrivacy().getNoiseMultiplier() > 0 && !start.getPublishMetrics();
  }

  /** For a round that did not abort. */
  public static void requireResult(RoundId round, TaskState.EndedRound ended) {
    if (tookOnlyScores(ended)) {
      throw new FedstreamException(
          Code.NOT_FOUND, round + " took only scores, so it has no result");
    }
  }

  public static boolean tookOnlyScores(TaskState.EndedRound ended) {
    return ended.getCode() == Code.OK && ended.getResult().getSha256().isEmpty();
  }

  /** As in {@code finished after round 7 (STOPPED): ...}. */
  public static String describe(Finish finish) {
    String why = finish.getMessage().isEmpty() ? "" : ": " + Text.printable(finish.getMessage());
    return "finished after round " + finish.getRound() + " (" + finish.getReason() + ")" + why;
  }
}
