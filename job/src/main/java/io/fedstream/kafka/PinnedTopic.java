package io.fedstream.kafka;

import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import org.apache.kafka.clients.admin.TopicDescription;

/** An input topic as the job found it, and where a job without state begins in each partition. */
public record PinnedTopic(String name, String id, List<Long> firstOffsets) implements Serializable {
  static PinnedTopic atStart(String name, String id, int partitions) {
    return new PinnedTopic(name, id, Collections.nCopies(partitions, 0L));
  }

  public static PinnedTopic of(TopicDescription found) {
    return atStart(found.name(), found.topicId().toString(), found.partitions().size());
  }

  public int partitions() {
    return firstOffsets.size();
  }

  boolean exists() {
    return partitions() > 0;
  }

  /** Updates in a new partition, or below our offset in a new topic, would never be judged. */
  public void checkIs(String formerId, int formerPartitions) {
    String advice = ": start the job without its state, and with --from-now";
    if (!id.equals(formerId)) {
      throw TopicSetup.unfit(
          name + " was deleted" + (exists() ? " and created again" : "") + advice);
    }
    if (partitions() != formerPartitions) {
      throw TopicSetup.unfit(
          name + " had " + formerPartitions + " partition(s) and now has " + partitions() + advice);
    }
  }
}
