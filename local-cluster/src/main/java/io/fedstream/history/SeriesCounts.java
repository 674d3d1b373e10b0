package io.fedstream.history;

import com.google.common.collect.LinkedHashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.collect.Multisets;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;

/** Chooses a history's columns. Sites may name new metrics in every round, without end. */
final class SeriesCounts {
  private final Multiset<String> counts = LinkedHashMultiset.create();

  void add(Collection<String> namesInOneRow) {
    counts.addAll(namesInOneRow);
  }

  /** Those that most rows have, in {@link Series#ORDER}. */
  List<String> commonest(int limit, Consumer<String> notes) {
    int all = counts.elementSet().size();
    if (all > limit) {
      notes.accept(
          "of " + all + " series, only the " + limit + " commonest have a column: --json has all");
    }
    return Multisets.copyHighestCountFirst(counts).elementSet().stream()
        .limit(limit)
        .sorted(Series.ORDER)
        .toList();
  }
}
