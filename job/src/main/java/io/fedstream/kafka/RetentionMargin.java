package io.fedstream.kafka;

import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.proto.Hold;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;

/** How long it is until retention by time may delete a record that the job still needs. */
final class RetentionMargin {
  private final KafkaAccess kafka;
  private final TopicAdmin admin;
  private Map<Hold, Long> timestamps = Map.of();
  private volatile double expiryMs = Double.NaN;

  RetentionMargin(KafkaAccess kafka, TopicAdmin admin) {
    this.kafka = kafka;
    this.admin = admin;
  }

  /** NaN before the first checkpoint. It keeps falling if checkpoints stall. Any thread may ask. */
  double seconds() {
    return Math.max(0, (expiryMs - System.currentTimeMillis()) / 1000);
  }

  void measure(Holds holds) {
    Map<Hold, Long> found = new HashMap<>();
    Map<String, Long> retentionByTopic = new HashMap<>();
    double first = Double.POSITIVE_INFINITY;
    for (Hold hold : holds.firstToKeep()) {
      String topic = kafka.name(Topic.valueOf(hold.getTopic()));
      long retentionMs = retentionByTopic.computeIfAbsent(topic, admin::retentionMs);
      if (retentionMs >= 0) {
        Optional<Long> written =
            Optional.ofNullable(timestamps.get(hold)).or(() -> timestamp(topic, hold, holds));
        written.ifPresent(time -> found.put(hold, time));
        first =
            Math.min(first, (double) written.orElseGet(System::currentTimeMillis) + retentionMs);
      }
    }
    timestamps = found;
    expiryMs = first;
  }

  /** Empty if the record has not been written yet. */
  private Optional<Long> timestamp(String topic, Hold hold, Holds all) {
    long end = admin.offset(new TopicPartition(topic, hold.getPartition()), OffsetSpec.latest());
    if (hold.getOffset() >= end) {
      return Optional.empty();
    }
    try (KafkaLog log = new KafkaLog(kafka, topic)) {
      // What follows the last record that was read may be a transaction's marker, which no one
      // needs. If a record was deleted there, it is the source that finds out.
      boolean isUnread =
          hold.getOffset() == all.read(Topic.valueOf(hold.getTopic()), hold.getPartition());
      long from =
          isUnread
              ? Math.max(hold.getOffset(), log.startOffset(hold.getPartition()))
              : hold.getOffset();
      return Optional.ofNullable(log.next(hold.getPartition(), from, end - 1))
          .map(LogRecord::timestampMs);
    } catch (UpdateLog.Deleted e) {
      return Optional.of(0L);
    }
  }
}
