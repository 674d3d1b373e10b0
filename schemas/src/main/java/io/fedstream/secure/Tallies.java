package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.Struct;
import com.google.protobuf.util.Values;
import io.fedstream.Text;
import io.fedstream.proto.Ticket;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * The few numbers that are masked beside a site's values.
 *
 * <pre>
 * 1 | weight | for each metric: its weight, and three words of that weight times its value
 * </pre>
 */
public record Tallies(SecurePolicy policy) {
  private static final int HEAD_WORDS = 2;
  private static final int METRIC_WORDS = 1 + FixedPoint.WIDE_WORDS;
  private static final BigDecimal METRIC_SCALE = new BigDecimal(1L << 32);
  private static final double METRIC_BOUND = 0x1p40;

  public int words() {
    return HEAD_WORDS + METRIC_WORDS * names().size();
  }

  /** How many tallies are in a sum, if all its masks are gone. */
  public static long count(long[] sum) {
    return sum[0];
  }

  public static long weightUnits(long[] sum) {
    return sum[1];
  }

  /** The weighted means of the metrics that enough of these tickets report. */
  public Struct means(long[] sum, List<Ticket> tickets) {
    Struct.Builder means = Struct.newBuilder();
    for (int metric = 0; metric < names().size(); metric++) {
      int at = placeOf(metric);
      if (isReleased(metric, tickets) && sum[at] > 0) {
        BigDecimal divisor = METRIC_SCALE.multiply(BigDecimal.valueOf(sum[at]));
        BigDecimal mean =
            new BigDecimal(FixedPoint.wide(sum, at + 1)).divide(divisor, MathContext.DECIMAL128);
        means.putFields(names().get(metric), Values.of(mean.doubleValue()));
      }
    }
    return means.build();
  }

  /** Weights are in units. */
  long[] of(long weight, long metricWeight, Map<String, Double> metrics) {
    long[] words = new long[words()];
    words[0] = 1;
    words[1] = weight;
    metrics.forEach(
        (name, value) -> {
          int at = placeOf(names().indexOf(name));
          BigDecimal product =
              new BigDecimal(value)
                  .multiply(METRIC_SCALE)
                  .multiply(BigDecimal.valueOf(metricWeight));
          words[at] = metricWeight;
          FixedPoint.putWide(
              product.setScale(0, RoundingMode.HALF_EVEN).toBigInteger(), words, at + 1);
        });
    return words;
  }

  void check(Map<String, Double> metrics) {
    metrics.forEach(
        (name, value) -> {
          if (!names().contains(name)) {
            throw invalid(
                "the policy has no metric "
                    + Text.quote(name)
                    + ", and only its metrics can be masked");
          }
          if (!(Math.abs(value) <= METRIC_BOUND)) {
            throw invalid(
                "the metric " + Text.quote(name) + " is " + value + ", and the limit is 2^40");
          }
        });
  }

  /** Takes out of a sum of masks what would uncover a metric that too few sites report. */
  void withhold(long[] masks, List<Ticket> tickets) {
    for (int metric = 0; metric < names().size(); metric++) {
      if (!isReleased(metric, tickets)) {
        Arrays.fill(masks, placeOf(metric), placeOf(metric + 1), 0);
      }
    }
  }

  private boolean isReleased(int metric, List<Ticket> tickets) {
    return tickets.stream().filter(ticket -> ticket.getReports(metric)).count()
        >= policy.content().getMinMembers();
  }

  private static int placeOf(int metric) {
    return HEAD_WORDS + METRIC_WORDS * metric;
  }

  private List<String> names() {
    return policy.content().getMetricsList();
  }
}
