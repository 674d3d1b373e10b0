package io.fedstream.round.spec;

import io.fedstream.Text;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Finish.Reason;
import io.fedstream.proto.Study;

/**
 * The ways in which a study or an asynchronous run ends. Sites see the words of all but a failure.
 */
public final class Finishes {
  private Finishes() {}

  public static Finish lastRound(long round) {
    return of(round, Reason.LAST_ROUND, "it has had its last round");
  }

  public static Finish noImprovement(Study study) {
    String metric = Text.quote(study.getRepeat().getMetric());
    return of(
        study.getRound(),
        Reason.NO_IMPROVEMENT,
        study.getSinceBest()
            + " result(s) in a row have "
            + (study.hasBestRound()
                ? "not beaten the " + metric + " of round " + study.getBestRound()
                : "had no finite " + metric));
  }

  public static Finish budgetSpent(long round) {
    return of(round, Reason.BUDGET_SPENT, "another round would exceed its privacy budget");
  }

  public static Finish stopped(long round) {
    return of(round, Reason.STOPPED, "a coordinator has stopped it");
  }

  public static Finish tooFewSites(Study study, String shortfall) {
    return of(
        study.getRound(),
        Reason.TOO_FEW_SITES,
        study.getShortRounds() + " round(s) in a row had too few sites; in the last, " + shortfall);
  }

  public static Finish failed(long round, String why) {
    return of(round, Reason.FAILED, Text.printable(why));
  }

  private static Finish of(long round, Reason reason, String message) {
    return Finish.newBuilder().setRound(round).setReason(reason).setMessage(message).build();
  }
}
