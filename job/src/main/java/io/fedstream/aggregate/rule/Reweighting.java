package io.fedstream.aggregate.rule;

/** A rule that weighs each client's change to the base by its loss and its size. */
public interface Reweighting extends Rule {
  double MAX_LOSS = 1e9;

  /** The result is the base plus the sum of factor times change, over the sum of the divisors. */
  record Share(double factor, double divisor) {}

  /** The metric that holds the loss. */
  String lossKey();

  Share share(double loss, double squaredNorm);
}
