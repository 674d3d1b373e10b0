package io.fedstream.kafka;

import java.io.Serializable;
import java.util.List;

/**
 * An input topic as it was at submission, and where a job without state begins in each partition.
 */
public record PinnedTopic(String name, String id, List<Long> firstOffsets) implements Serializable {
  public int partitions() {
    return firstOffsets.size();
  }

  boolean skipsRecords() {
    return firstOffsets.stream().anyMatch(first -> first > 0);
  }
}
