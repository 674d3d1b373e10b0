package io.fedstream.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import com.google.protobuf.util.Values;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Metrics;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A {@code metrics} header that the job takes, and the names of the metrics that it lacks. */
record MetricsHeader(String json, List<String> notFinite, List<String> tooLarge) {
  /** A rule may need a loss, and summaries have shorter names than the details behind them. */
  private static final Comparator<String> MOST_WANTED_FIRST =
      Comparator.comparing((String name) -> !name.contains("loss"))
          .thenComparingInt(String::length)
          .thenComparing(Comparator.naturalOrder());

  /**
   * A score spells out NaN and infinities, since a result that has diverged counts as no better.
   */
  static MetricsHeader of(Map<String, Double> metrics, boolean isScore) {
    Map<String, Value> kept = new TreeMap<>();
    List<String> notFinite = new ArrayList<>();
    List<String> tooLarge = new ArrayList<>();
    int bytes = 1;
    for (String name : metrics.keySet().stream().sorted(MOST_WANTED_FIRST).toList()) {
      Double number = metrics.get(name);
      if (number == null || !(Double.isFinite(number) || isScore)) {
        notFinite.add(name);
        continue;
      }
      Value value = Double.isFinite(number) ? Values.of(number) : Values.of(number.toString());
      int more = encode(Map.of(name, value)).length - 1; // A comma in place of two braces.
      if (kept.size() < Metrics.MAX_NAMES
          && name.getBytes(UTF_8).length <= Metrics.MAX_NAME_BYTES
          && bytes + more <= Metrics.MAX_HEADER_BYTES) {
        kept.put(name, value);
        bytes += more;
      } else {
        tooLarge.add(name);
      }
    }
    return new MetricsHeader(new String(encode(kept), UTF_8), notFinite, tooLarge);
  }

  private static byte[] encode(Map<String, Value> metrics) {
    return Encoding.JSON.encode(Struct.newBuilder().putAllFields(metrics).build());
  }
}
