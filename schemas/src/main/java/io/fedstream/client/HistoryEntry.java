package io.fedstream.client;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.wire.Metrics;
import java.util.Map;
import java.util.TreeMap;

/**
 * A round that has ended. A metric or score is a Double, or a list of them.
 *
 * @param code OK if the round has a result
 * @param members how many updates count in it
 * @param metrics the weighted means of its updates' metrics
 * @param scores the weighted means of the scores of its result
 */
@PublicApi
public record HistoryEntry(
    long round,
    Code code,
    long members,
    Map<String, Object> metrics,
    Map<String, Object> scores,
    boolean best) {

  @InternalApi
  public static HistoryEntry of(Manifest manifest) {
    return new HistoryEntry(
        manifest.getRound(),
        manifest.getCode(),
        manifest.getMembersCount(),
        plain(manifest.getMetrics()),
        Map.of(),
        false);
  }

  private static Map<String, Object> plain(Struct numbers) {
    Map<String, Object> plain = new TreeMap<>();
    numbers
        .getFieldsMap()
        .forEach(
            (name, value) ->
                plain.put(
                    name,
                    value.hasListValue()
                        ? Metrics.elements(value).stream().map(Value::getNumberValue).toList()
                        : value.getNumberValue()));
    return plain;
  }
}
