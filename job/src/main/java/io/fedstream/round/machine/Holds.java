package io.fedstream.round.machine;

import io.fedstream.Text;
import io.fedstream.round.proto.Hold;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Gathers how far each partition has been read, and the first offset that is needed again. */
public final class Holds {
  private record Place(String topic, int partition) {}

  private final Map<Place, Hold> read = new HashMap<>();
  private final Map<Place, Hold> needed = new HashMap<>();

  public void readUpTo(Topic topic, int partition, long nextOffset) {
    need(topic, partition, nextOffset, "");
  }

  /** {@code reason} reads as in "round 3 of task 'a' is open". An empty one needs nothing. */
  public void need(Topic topic, int partition, long offset, String reason) {
    add(
        Hold.newBuilder()
            .setTopic(topic.name())
            .setPartition(partition)
            .setOffset(offset)
            .setReason(reason)
            .build());
  }

  public void add(Hold hold) {
    Place place = new Place(hold.getTopic(), hold.getPartition());
    if (hold.getReason().isEmpty()) {
      read.merge(place, hold, (a, b) -> a.getOffset() >= b.getOffset() ? a : b);
    } else {
      needed.merge(place, hold, Holds::earlier);
    }
  }

  public long read(Topic topic, int partition) {
    return read.getOrDefault(new Place(topic.name(), partition), Hold.getDefaultInstance())
        .getOffset();
  }

  /** All that another instance needs to know. */
  public List<Hold> all() {
    return Stream.concat(read.values().stream(), needed.values().stream()).toList();
  }

  /** The first offset to keep in each partition of which anything is known. */
  public List<Hold> firstToKeep() {
    Map<Place, Hold> first = new HashMap<>(needed);
    read.forEach(
        (place, hold) ->
            first.merge(
                place,
                hold.toBuilder().setReason("the newest checkpoint has not read further").build(),
                Holds::earlier));
    return List.copyOf(first.values());
  }

  public static String round(String task, long round) {
    return "round " + round + " of task " + Text.quote(task);
  }

  private static Hold earlier(Hold a, Hold b) {
    return a.getOffset() <= b.getOffset() ? a : b;
  }
}
