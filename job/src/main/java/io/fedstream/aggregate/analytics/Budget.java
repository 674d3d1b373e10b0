package io.fedstream.aggregate.analytics;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.aggregate.rule.Parameters;

/** An epsilon and a delta. */
record Budget(double epsilon, double delta) {
  /** For an exact output, which no budget covers. */
  static final Budget NO_NOISE = new Budget(Double.POSITIVE_INFINITY, 0);

  private static final double NO_NOISE_EPSILON = 1e20;

  static Budget of(double epsilon, double delta, boolean allowNoNoise) {
    Parameters.check("epsilon", epsilon, epsilon >= 1e-6, "at least 1e-6");
    if (epsilon < NO_NOISE_EPSILON) {
      return new Budget(epsilon, delta);
    }
    if (!allowNoNoise) {
      throw invalid(
          "an epsilon of 1e20 or more turns noise off, which takes allowNoNoise in the Start"
              + " (--allow-no-noise)");
    }
    return NO_NOISE;
  }

  boolean isNoisy() {
    return Double.isFinite(epsilon);
  }

  Budget times(double share) {
    return isNoisy() ? new Budget(epsilon * share, delta * share) : this;
  }

  /** The delta that each of so many independent events may have. */
  double deltaOfEach(double events) {
    return -StrictMath.expm1(StrictMath.log1p(-delta) / events);
  }
}
