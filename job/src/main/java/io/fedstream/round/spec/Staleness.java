package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.proto.Async;
import io.fedstream.proto.Start;
import java.util.OptionalLong;

/**
 * How an asynchronous round treats old bases. A base's version is the round that gave it, and that
 * of a run's first base is one below its first round.
 */
public record Staleness(long max, double exponent, OptionalLong firstRound) {
  private static final long LIMIT = 1000;

  public static Staleness of(Start start) {
    Async given = start.getAsync();
    if (start.getGoal() < 1) {
      throw invalid("an asynchronous task needs a goal: the number of updates that close a round");
    }
    if (start.hasDeadline() || start.hasClients()) {
      throw invalid("an asynchronous task takes no deadline and no number of clients");
    }
    long max = given.hasMaxStaleness() ? given.getMaxStaleness() : 10;
    Parameters.between("async.maxStaleness", (double) max, 0, LIMIT);
    return new Staleness(
        max,
        Parameters.between(
            "async.stalenessExponent",
            given.hasStalenessExponent() ? given.getStalenessExponent() : 0.5,
            0,
            10),
        given.hasFirstRound() ? OptionalLong.of(given.getFirstRound()) : OptionalLong.empty());
  }

  public long oldestBase(long round) {
    return Math.max(round - max, firstRound.orElse(round)) - 1;
  }

  /** That of the run's next round. */
  public long oldestBaseAfter(long round) {
    return Math.max(round - max, firstRound.orElse(round) - 1);
  }

  public double discount(long round, long base) {
    return StrictMath.pow((double) (round - base), -exponent);
  }
}
