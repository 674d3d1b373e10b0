package io.fedstream.aggregate.rule;

/**
 * A way to reduce the clients' values of a tensor. A rule is the weighted mean, except in the steps
 * that it takes over by being a {@link Selector}, a {@link Reweighting}, an {@link OrderStatistic},
 * a {@link Fold} or an {@link Optimizer}. They run in that order.
 */
public interface Rule {
  /** That of the rule's field in the JSON of a {@code Rule} message. */
  String name();

  /** Of updates that add something. */
  default long minClients() {
    return 0;
  }
}
