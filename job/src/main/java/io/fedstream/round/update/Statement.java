package io.fedstream.round.update;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.rule.Reweighting;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Report;
import io.fedstream.proto.Cause;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Peak;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.spec.Schedule;
import io.fedstream.wire.Metrics;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;

/**
 * What an update says about itself, in its headers and in a Flower reply. Headers win.
 *
 * @param notice for the receipt, if metrics were left out
 */
public record Statement(double weight, double loss, UpdateDetails details, String notice) {
  private static final String OVER_LIMITS =
      "the update counts, but metrics over the limits were left out";
  private static final Set<String> COUNT_KEYS =
      Set.of(RoundSpec.DEFAULT_WEIGHT_KEY, "num_examples");

  /** {@code lossKey} is empty unless the rule needs each client's loss. */
  static Statement of(Declared declared, Optional<Report> report, RoundSpec spec, String lossKey)
      throws Rejection {
    double weight = declared.hasWeight() && !spec.isNoisy() ? declared.getWeight() : 1;
    if (report.isEmpty() && declared.getMetrics().isEmpty() && lossKey.isEmpty()) {
      return new Statement(weight, 0, UpdateDetails.getDefaultInstance(), "");
    }
    UpdateDetails.Builder details = UpdateDetails.newBuilder();
    report.ifPresent(reply -> details.setIsFlowerMaps(reply.generation() == FlowerGeneration.MAPS));
    if (!spec.publishesMetrics()) {
      return new Statement(1, 0, details.build(), ""); // No noise would cover either.
    }
    Struct.Builder metrics = Struct.newBuilder();

    NavigableSet<String> notFinite = new TreeSet<>();
    if (report.isPresent()) {
      Metrics.findNotFinite(report.get().metrics(), notFinite::add);

      metrics.mergeFrom(Metrics.averageable(report.get().metrics())).removeFields(spec.weightKey());
      if (!declared.hasWeight() && !spec.isFcp() && !spec.isNoisy()) {
        weight = weightIn(report.get(), spec.weightKey());
      }
    }
    if (!declared.getMetrics().isEmpty()) {
      metrics.mergeFrom(parse(declared.getMetrics(), notFinite::add));
    }
    double loss = loss(metrics, lossKey);
    List<String> surplus =
        metrics.getFieldsMap().keySet().stream().skip(Metrics.MAX_NAMES).toList();
    surplus.forEach(metrics::removeFields);
    return new Statement(
        weight,
        loss,
        (metrics.getFieldsCount() == 0 ? details : details.setMetrics(metrics)).build(),
        !surplus.isEmpty() || report.filter(Report::isAbridged).isPresent()
            ? OVER_LIMITS
            : notice(notFinite));
  }

  /** What a score says. Its notice tells of a metric that the study looks for in vain. */
  static Statement ofScore(Declared declared, RoundSpec spec) throws Rejection {
    if (!spec.publishesMetrics() || (declared.getMetrics().isEmpty() && !declared.hasWeight())) {
      return new Statement(1, 0, UpdateDetails.getDefaultInstance(), "");
    }
    Set<String> notFinite = new HashSet<>();
    Struct metrics =
        declared.getMetrics().isEmpty()
            ? Struct.getDefaultInstance()
            : parse(declared.getMetrics(), notFinite::add);
    String wanted =
        spec.schedule() instanceof Schedule.Study study ? study.settings().getMetric() : "";
    boolean lacks =
        !wanted.isEmpty()
            && !declared.getMetrics().isEmpty()
            && !metrics.getFieldsOrDefault(wanted, Value.getDefaultInstance()).hasNumberValue();
    UpdateDetails.Builder details = UpdateDetails.newBuilder().setMetrics(metrics);
    if (notFinite.contains(wanted)) {
      boolean isInfinite = Metrics.isInfinite(declared.getMetrics(), wanted);
      details.setHasInfinity(isInfinite).setHasNan(!isInfinite);
    }
    return new Statement(
        declared.hasWeight() ? declared.getWeight() : 1,
        0,
        details.build(),
        lacks
            ? "the score counts, but has no finite number "
                + Text.quote(wanted)
                + ", by which the study judges results"
            : "");
  }

  private static String notice(NavigableSet<String> notFinite) {
    return notFinite.isEmpty()
        ? ""
        : "the update counts, but without the metric "
            + Text.quote(notFinite.first())
            + (notFinite.size() == 1 ? ", which is" : " and others that are")
            + " not finite";
  }

  /** A FitRes has its count, unless the round names a metric. */
  private static double weightIn(Report report, String key) throws Rejection {
    Value metric = report.metrics().getFieldsOrDefault(key, Value.getDefaultInstance());
    if (report.examples().isPresent() && COUNT_KEYS.contains(key)) {
      return report.examples().getAsDouble();
    }
    if (!metric.hasNumberValue()) {
      throw Rejection.invalid(
          Cause.BAD_WEIGHT,
          "the reply has no number "
              + Text.quote(key)
              + " among its metrics; add it, set the round's weightKey, or give a weight");
    }
    return metric.getNumberValue() + 0.0; // Turns -0 into 0.
  }

  private static double loss(Struct.Builder metrics, String lossKey) throws Rejection {
    if (lossKey.isEmpty()) {
      return 0;
    }
    Value loss = metrics.getFieldsOrDefault(lossKey, Value.getDefaultInstance());
    if (!loss.hasNumberValue()
        || loss.getNumberValue() < 0
        || loss.getNumberValue() > Reweighting.MAX_LOSS) {
      throw Rejection.invalid(
          Cause.BAD_WEIGHT,
          "the rule weighs an update by its metric "
              + Text.quote(lossKey)
              + ", which must be a number from 0 to 1e9");
    }
    return loss.getNumberValue();
  }

  private static Struct parse(String header, Consumer<String> notFinite) throws Rejection {
    try {
      return Metrics.parse(header, notFinite);
    } catch (FedstreamException e) {
      throw Rejection.invalid(Cause.BAD_HEADER, e.getMessage());
    }
  }

  Statement with(Peak peak) {
    return new Statement(weight, loss, details.toBuilder().setPeak(peak).build(), notice);
  }

  Statement ofCompressed() {
    return new Statement(weight, loss, details.toBuilder().setIsCompressed(true).build(), notice);
  }

  public Statement withoutMetrics() {
    return new Statement(weight, loss, details.toBuilder().clearMetrics().build(), OVER_LIMITS);
  }
}
