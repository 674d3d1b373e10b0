package io.fedstream.client;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Value;
import com.google.protobuf.util.Values;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Metrics;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class UpdateTest {
  private final Logger logger = Logger.getLogger(Update.class.getName());
  private final List<String> warnings = new ArrayList<>();

  @BeforeEach
  void listen() {
    logger.setFilter(record -> !warnings.add(record.getMessage()));
  }

  @AfterEach
  void stopListening() {
    logger.setFilter(null);
  }

  @Test
  void finiteMetricsGoWithoutAWord() {
    assertThat(asTheJobReads(Map.of("loss", 0.5))).isEqualTo(Map.of("loss", Values.of(0.5)));
    assertThat(warnings).isEmpty();
  }

  @Test
  void aMetricThatIsNotFiniteIsLeftOutAndNamed() {
    Map<String, Double> metrics =
        new HashMap<>(Map.of("loss", 0.5, "auc", Double.NaN, "ratio", Double.NEGATIVE_INFINITY));
    metrics.put("f1", null);

    assertThat(asTheJobReads(metrics)).containsOnlyKeys("loss");
    assertThat(warnings)
        .containsExactly(
            "the update of client 'a' goes without the metrics that are not finite: 'f1', 'auc',"
                + " 'ratio'");
  }

  @Test
  void aScoreSaysThatItsResultHasDiverged() {
    Map<String, Double> metrics = Map.of("loss", Double.POSITIVE_INFINITY, "auc", Double.NaN);
    String header =
        Update.ofScore("t", 1, "a", metrics).moreHeaders().getOrDefault(Headers.METRICS, "");
    List<String> notFinite = new ArrayList<>();

    Metrics.parse(header, notFinite::add);

    assertThat(notFinite).containsExactlyInAnyOrder("loss", "auc");
    assertThat(Metrics.isInfinite(header, "loss")).isTrue();
    assertThat(Metrics.isInfinite(header, "auc")).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"c", "précision <per> class "})
  void tooManyMetricsDoNotCostTheUpdateOrItsLoss(String prefix) {
    Map<String, Double> metrics = new HashMap<>(Map.of("train_loss", 0.5));
    IntStream.range(0, 1500).forEach(i -> metrics.put(prefix + i, 1.0));

    Map<String, Value> kept = asTheJobReads(metrics);

    assertThat(kept).containsKeys("train_loss", prefix + 0).hasSizeGreaterThan(300);
    assertThat(warnings)
        .singleElement()
        .asString()
        .contains("over the limits")
        .endsWith(" and " + (metrics.size() - kept.size() - 10) + " more");
  }

  @Test
  void aNameThatIsTooLongIsLeftOut() {
    assertThat(asTheJobReads(Map.of("é".repeat(128), 1.0, "é".repeat(129), 1.0)))
        .containsOnlyKeys("é".repeat(128));
    assertThat(warnings).hasSize(1);
  }

  @Test
  void theJobIgnoresPythonsSpellingsInARawHeader() {
    String header =
        "{\"auc\": NaN, \"a\": Infinity, \"b\": [1, -Infinity], \"c\": 1e999, \"n\": 1}";

    assertThat(Metrics.parse(header).getFieldsMap()).containsOnlyKeys("n");
  }

  private static Map<String, Value> asTheJobReads(Map<String, Double> metrics) {
    Update update = Update.of("t", 1, "a", Bytes.wrap(new byte[1])).withMetrics(metrics);
    String header = update.moreHeaders().getOrDefault(Headers.METRICS, "");
    return Metrics.parse(Metrics.checkHeader(header)).getFieldsMap();
  }
}
