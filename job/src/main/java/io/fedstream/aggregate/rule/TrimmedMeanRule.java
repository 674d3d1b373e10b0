package io.fedstream.aggregate.rule;

import io.fedstream.proto.Rule.TrimmedMean;

/** The unweighted mean, without the share {@code beta} of the values at each end. */
public record TrimmedMeanRule(double beta) implements OrderStatistic {
  public static Rule of(TrimmedMean given) {
    return new TrimmedMeanRule(
        Parameters.below("beta", given.hasBeta() ? given.getBeta() : 0.2, 0.5));
  }

  @Override
  public String name() {
    return "trimmedMean";
  }

  @Override
  public int kept(int values) {
    return values - 2 * (int) (beta * values);
  }
}
