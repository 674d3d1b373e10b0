package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.fedstream.FedstreamException;
import io.fedstream.tensor.Limits;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** A client's metrics: numbers and lists of numbers, by name. */
public final class Metrics {
  public static final int MAX_NAMES = 1_000;
  public static final int MAX_NAME_BYTES = 256;
  public static final int MAX_VALUES = 16_384;
  public static final int MAX_HEADER_BYTES = 16_384;

  private static final Set<String> NOT_FINITE =
      Set.of("NaN", "Infinity", "-Infinity", "nan", "inf", "-inf");

  private Metrics() {}

  /** Returns the header's text. */
  public static String checkHeader(String header) {
    Limits.check("the size of the metrics header", header.getBytes(UTF_8).length, MAX_HEADER_BYTES);
    return header;
  }

  /** Reads the {@code metrics} header, a JSON object. */
  public static Struct parse(String header) {
    return parse(header, name -> {});
  }

  /** Also names the metrics that it leaves out for being NaN or infinite. */
  public static Struct parse(String header, Consumer<String> notFinite) {
    try {
      Struct metrics =
          Encoding.JSON.decodeStrictly(header.getBytes(UTF_8), Struct.newBuilder()).build();
      Limits.check("the number of metrics", metrics.getFieldsCount(), MAX_NAMES);
      metrics.getFieldsMap().keySet().forEach(name -> checkName(name.getBytes(UTF_8).length));
      findNotFinite(metrics, notFinite);
      // JSON can spell text that UTF-8 cannot, and a name must be the same after a restore.
      return Encoding.PROTOBUF
          .decode(averageable(metrics).toByteArray(), Struct.newBuilder())
          .build();
    } catch (FedstreamException e) {
      throw FedstreamException.invalid(
          "the metrics header must be a JSON object of numbers: " + e.getMessage());
    }
  }

  public static void checkName(long bytes) {
    Limits.check("the number of bytes in a metric's name", bytes, MAX_NAME_BYTES);
  }

  /** Python writes such numbers as bare words, which the parser takes for text. */
  public static void findNotFinite(Struct metrics, Consumer<String> receiver) {
    for (var metric : metrics.getFieldsMap().entrySet()) {
      if (elements(metric.getValue()).stream()
          .anyMatch(
              e ->
                  !Double.isFinite(e.getNumberValue())
                      || NOT_FINITE.contains(e.getStringValue()))) {
        receiver.accept(metric.getKey());
      }
    }
  }

  /** Whether a header that {@link #parse} takes gives this metric as an infinity. */
  public static boolean isInfinite(String header, String name) {
    Value value =
        Encoding.JSON
            .decodeStrictly(header.getBytes(UTF_8), Struct.newBuilder())
            .getFieldsOrDefault(name, Value.getDefaultInstance());
    return Double.isInfinite(value.getNumberValue())
        || value.getStringValue().matches("-?(Infinity|inf)");
  }

  /** Without text, NaN and whatever else has no mean. */
  public static Struct averageable(Struct metrics) {
    Struct.Builder kept = Struct.newBuilder();
    for (var metric : metrics.getFieldsMap().entrySet()) {
      if (elements(metric.getValue()).stream()
          .allMatch(e -> e.hasNumberValue() && Double.isFinite(e.getNumberValue()))) {
        kept.putFields(metric.getKey(), metric.getValue());
      }
    }
    return kept.build();
  }

  /** A list's elements, or else the value itself. */
  public static List<Value> elements(Value metric) {
    return metric.hasListValue() ? metric.getListValue().getValuesList() : List.of(metric);
  }
}
