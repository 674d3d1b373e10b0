package io.fedstream.flower;

import java.util.Map;

/** Named arrays, in order. Before Flower 1.17 this was ParametersRecord. */
public record ArrayRecord(Map<String, Array> arrays) implements FlowerRecord {
  public ArrayRecord {
    arrays = Ordered.copyOf(arrays);
  }
}
