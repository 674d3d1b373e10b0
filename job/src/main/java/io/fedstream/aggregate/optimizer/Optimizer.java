package io.fedstream.aggregate.optimizer;

import io.fedstream.aggregate.rule.Rule;
import java.util.List;

/** A rule that takes the mean change to the base for a gradient, and has state between rounds. */
public interface Optimizer extends Rule {
  /** Keeps squares finite, so that a huge float64 update cannot abort the round. */
  double MAX_CHANGE = 1e150;

  /** The names of its numbers for each element. They start at 0, and are part of stored state. */
  List<String> slots();

  /** Turns each change into the step to add to the base, and updates the slots. */
  void step(long round, double[] changes, double[][] slots);
}
