package io.fedstream.flower;

import java.util.Map;

/** Named numbers and lists of numbers, in order. Before Flower 1.17 this was MetricsRecord. */
public record MetricRecord(Map<String, Value.Metric> values) implements FlowerRecord {
  public MetricRecord {
    values = Ordered.copyOf(values);
  }
}
