package io.fedstream.trace;

import io.fedstream.FedstreamException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/** Draws modules evenly over the range of their sizes. */
final class Sampling {
  private Sampling() {}

  /** Returns names, the largest module first. The same seed draws the same ones. */
  static List<String> draw(Map<String, Long> sizes, double rate, long seed) {
    List<String> ranked =
        sizes.entrySet().stream()
            .sorted(
                Map.Entry.<String, Long>comparingByValue(Comparator.reverseOrder())
                    .thenComparing(Map.Entry.comparingByKey()))
            .map(Map.Entry::getKey)
            .toList();
    long all = ranked.size();
    long wanted = Math.min(all, (long) (all * rate));
    if (wanted < 1) {
      throw FedstreamException.invalid(
          "--sampling_rate " + rate + " leaves none of " + all + " module(s)");
    }
    SplittableRandom random = new SplittableRandom(seed);
    List<String> drawn = new ArrayList<>();
    for (long i = 0; i < wanted; i++) {
      drawn.add(ranked.get((int) random.nextLong(i * all / wanted, (i + 1) * all / wanted)));
    }
    return drawn;
  }
}
