package io.fedstream.aggregate.rule;

import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/** A rule that first chooses among whole updates. Only the chosen ones count, in any tensor. */
public interface Selector extends Rule {
  /** Their distances take memory and time by the square of this. */
  int MAX_CLIENTS = 4096;

  /** How many it chooses among this many. */
  int chosen(int clients);

  /** How many it has to withstand. */
  int malicious();

  /** An update's score is the sum of its distances to this many of the nearest. */
  default int neighbours(int clients) {
    return clients - malicious() - 2;
  }

  /** Indexes, the best first. Of equals the lower index wins. */
  default List<Integer> select(double[] scores) {
    return IntStream.range(0, scores.length)
        .boxed()
        .sorted(Comparator.comparingDouble(client -> scores[client]))
        .limit(chosen(scores.length))
        .toList();
  }
}
