package io.fedstream.aggregate.rule;

import java.util.List;

/** A rule that first chooses among whole updates. Only the chosen ones count, in any tensor. */
public interface Selector extends Rule {
  /** Their distances take memory and time by the square of this. */
  int MAX_CLIENTS = 4096;

  /** Indexes, the best first. Of equals the lower index wins. */
  List<Integer> select(Distances distances);
}
