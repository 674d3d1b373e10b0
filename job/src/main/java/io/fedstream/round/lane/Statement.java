package io.fedstream.round.lane;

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
import io.fedstream.round.proto.Remarks;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.Metrics;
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
record Statement(double weight, double loss, Remarks remarks, String notice) {
  private static final String OVER_LIMITS =
      "the update counts, but metrics over the limits were left out";
  private static final Set<String> COUNT_KEYS =
      Set.of(RoundSpec.DEFAULT_WEIGHT_KEY, "num_examples");

  static Statement of(Declared declared, Optional<Report> report, RoundSpec spec) throws Rejection {
    Remarks.Builder remarks = Remarks.newBuilder();
    report.ifPresent(reply -> remarks.setIsFlowerMaps(reply.generation() == FlowerGeneration.MAPS));
    if (spec.isNoisy()) {
      return new Statement(1, 0, remarks.build(), ""); // No noise would cover either.
    }
    Struct.Builder metrics = Struct.newBuilder();
    double weight = declared.hasWeight() ? declared.getWeight() : 1;
    NavigableSet<String> notFinite = new TreeSet<>();
    if (report.isPresent()) {
      Metrics.findNotFinite(report.get().metrics(), notFinite::add);

      metrics.mergeFrom(Metrics.averageable(report.get().metrics())).removeFields(spec.weightKey());
      if (!declared.hasWeight() && !spec.isFcp()) {
        weight = weightIn(report.get(), spec.weightKey());
      }
    }
    if (!declared.getMetrics().isEmpty()) {
      metrics.mergeFrom(parse(declared.getMetrics(), notFinite::add));
    }
    double loss = loss(metrics, spec);
    List<String> surplus =
        metrics.getFieldsMap().keySet().stream().skip(Metrics.MAX_NAMES).toList();
    surplus.forEach(metrics::removeFields);
    return new Statement(
        weight,
        loss,
        (metrics.getFieldsCount() == 0 ? remarks : remarks.setMetrics(metrics)).build(),
        !surplus.isEmpty() || report.filter(Report::isAbridged).isPresent()
            ? OVER_LIMITS
            : notice(notFinite));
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

  private static double loss(Struct.Builder metrics, RoundSpec spec) throws Rejection {
    if (spec.lossKey().isEmpty()) {
      return 0;
    }
    Value loss = metrics.getFieldsOrDefault(spec.lossKey(), Value.getDefaultInstance());
    if (!loss.hasNumberValue()
        || loss.getNumberValue() < 0
        || loss.getNumberValue() > Reweighting.MAX_LOSS) {
      throw Rejection.invalid(
          Cause.BAD_WEIGHT,
          "the rule weighs an update by its metric "
              + Text.quote(spec.lossKey())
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
    return new Statement(weight, loss, remarks.toBuilder().setPeak(peak).build(), notice);
  }

  Statement withoutMetrics() {
    return new Statement(weight, loss, remarks.toBuilder().clearMetrics().build(), OVER_LIMITS);
  }
}
