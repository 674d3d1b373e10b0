package io.fedstream.flower;

import java.util.Map;

/** Named records, in order. Before Flower 1.17 this was RecordSet. */
public record RecordDict(Map<String, FlowerRecord> records) implements Message.Body {
  public RecordDict {
    records = Ordered.copyOf(records);
  }

  /** The records of one kind, in order. */
  public <R extends FlowerRecord> Map<String, R> only(Class<R> kind) {
    return Ordered.index(
        records.entrySet().stream().filter(entry -> kind.isInstance(entry.getValue())).toList(),
        Map.Entry::getKey,
        entry -> kind.cast(entry.getValue()));
  }
}
