package io.fedstream.client.rounds;

import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * Finds a task's last record in the tasks topic, from the end. A long study leaves thousands there
 * until Kafka compacts them, each with its Start, and a {@link TaskTable} decodes them all.
 */
final class LastState {
  private static final int GROWTH = 16;

  private LastState() {}

  /** While the job replays after a crash, this may be a state that it has written before. */
  static TaskState of(Broker broker, String task) {
    Map<TopicPartition, Long> starts = broker.startOffsets(Topic.TASKS);
    Map<TopicPartition, Long> from = new HashMap<>(broker.endOffsets(Topic.TASKS));
    AtomicReference<ConsumerRecord<byte[], byte[]>> last = new AtomicReference<>();
    try (TopicReader reader = TopicReader.seeking(broker, Topic.TASKS)) {
      for (long step = GROWTH; last.get() == null && !from.equals(starts); step *= GROWTH) {
        long back = step;
        from.replaceAll(
            (partition, offset) -> Math.max(starts.getOrDefault(partition, 0L), offset - back));
        reader.seekTo(from);
        reader.forEach(
            record -> {
              if (Records.hasKey(record, task)) {
                last.set(record);
              }
            });
      }
    }
    return Optional.ofNullable(last.get())
        .flatMap(record -> Records.decode(record, TaskState.getDefaultInstance()))
        .orElseGet(() -> TaskState.newBuilder().setTask(task).build());
  }
}
