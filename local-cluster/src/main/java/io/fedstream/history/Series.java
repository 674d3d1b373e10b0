package io.fedstream.history;

import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Site;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Names each number of a round or a site, in the same way for every form of a history. */
final class Series {
  /** By name, with a list's elements in their own order. */
  static final Comparator<String> ORDER =
      Comparator.comparing(Series::withoutIndex)
          .thenComparingInt(String::length)
          .thenComparing(Comparator.naturalOrder());

  private Series() {}

  /**
   * The metrics and then the scores, as in {@code metrics.loss} if the separator is a dot. A list
   * gives {@code scores.recall[0]} and so on. The prefix keeps a user's name from being the start
   * of a cell or a tag.
   */
  static Map<String, Double> of(
      Map<String, Object> metrics, Map<String, Object> scores, char separator) {
    Map<String, Double> series = new LinkedHashMap<>();
    metrics.forEach((name, value) -> add("metrics" + separator + name, value, series));
    scores.forEach((name, value) -> add("scores" + separator + name, value, series));
    return series;
  }

  /** Empty if the history was read without them. */
  static Map<String, Site> sitesOf(HistoryEntry round) {
    return Objects.requireNonNullElse(round.sites(), Map.of());
  }

  private static String withoutIndex(String name) {
    int bracket = name.lastIndexOf('[');
    return bracket < 0 ? name : name.substring(0, bracket);
  }

  private static void add(String name, Object value, Map<String, Double> series) {
    if (value instanceof List<?> list) {
      for (int i = 0; i < list.size(); i++) {
        add(name + "[" + i + "]", list.get(i), series);
      }
    } else if (value instanceof Double number) {
      series.put(name, number);
    }
  }
}
