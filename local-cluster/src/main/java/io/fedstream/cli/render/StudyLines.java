package io.fedstream.cli.render;

import io.fedstream.Text;
import io.fedstream.client.rounds.Studies;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Study;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Where a task's study stands, one thing a line. Of an asynchronous run, only its finish. */
public final class StudyLines {
  private static final MathContext DIGITS = new MathContext(6);

  private StudyLines() {}

  public static List<String> of(TaskState state) {
    List<String> lines = new ArrayList<>();
    Optional<Repeat> repeat = Studies.repeat(state);
    TaskStates.finish(state)
        .map(finish -> (repeat.isPresent() ? "the study " : "the run ") + Studies.describe(finish))
        .or(() -> repeat.map(settings -> running(state, settings)))
        .ifPresent(lines::add);
    best(state).ifPresent(lines::add);
    return lines;
  }

  public static Optional<String> best(TaskState state) {
    if (!state.hasBestResult()) {
      return Optional.empty();
    }
    Study study = state.getStudy();
    // A gateway shows the value only to a coordinator, and to others as 0.
    String value =
        study.getBestValue() == 0 || !Double.isFinite(study.getBestValue())
            ? ""
            : ", with "
                + Text.printable(study.getRepeat().getMetric())
                + " "
                + BigDecimal.valueOf(study.getBestValue())
                    .round(DIGITS)
                    .stripTrailingZeros()
                    .toPlainString();
    return Optional.of("the best result is of round " + state.getBestResult().getRound() + value);
  }

  private static String running(TaskState state, Repeat repeat) {
    if (state.getOpen().getStart().getResolved().getScoresOnly()) {
      return "the study takes the scores of its last result";
    }
    String patience =
        repeat.hasPatience()
            ? ", or until " + repeat.getPatience() + " result(s) in a row are no better"
            : "";
    return "the study trains up to round " + repeat.getLastRound() + patience;
  }
}
