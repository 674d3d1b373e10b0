package io.fedstream.flower;

import java.util.Map;

/** Named values of any kind, in order. Before Flower 1.17 this was ConfigsRecord. */
public record ConfigRecord(Map<String, Value> values) implements FlowerRecord {
  public ConfigRecord {
    values = Ordered.copyOf(values);
  }
}
