package io.fedstream.kafka;

import io.fedstream.FedstreamException;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Follows the tasks topic, to learn which tasks were deleted and when. */
final class DeletedTasks {
  /**
   * {@code atMs} is exact if the task had not started again by then. Otherwise it is too late to
   * tell the models that were uploaded before the deletion from those after it.
   */
  record Deletion(String task, long throughRound, long atMs, boolean isExact) {}

  /** Timestamps can step back, between partitions and between leaders. */
  private static final long OVERLAP_MS = 60_000;

  private final KafkaAccess kafka;
  private final TopicAdmin admin;
  private final Map<String, Long> throughRounds = new HashMap<>();
  private final List<Deletion> unerased = new ArrayList<>();
  private List<Long> read = List.of();
  private long readUntilMs;
  private String anyTask = "";

  DeletedTasks(KafkaAccess kafka, TopicAdmin admin) {
    this.kafka = kafka;
    this.admin = admin;
  }

  void readOn() {
    String topic = kafka.name(Topic.TASKS);
    List<Long> ends = admin.endOffsets(topic, admin.describe(topic).partitions().size());
    if (!ends.equals(read)) {
      KafkaLog.scanSince(Math.max(0, readUntilMs - OVERLAP_MS), kafka, admin, topic, this::take);
      read = ends;
    }
  }

  List<Deletion> unerased() {
    return List.copyOf(unerased);
  }

  void erased(List<Deletion> deletions) {
    unerased.removeAll(deletions);
  }

  /** The name of a task that has started, or an empty one if there is none. */
  String anyTask() {
    return anyTask;
  }

  private void take(LogRecord record) {
    TaskState.Builder task = TaskState.newBuilder();
    try {
      Encoding.ofContentType(record.text(Headers.CONTENT_TYPE)).decode(record.value(), task);
    } catch (FedstreamException stray) {
      return;
    }
    readUntilMs = record.timestampMs();
    anyTask = task.getTask();
    long through = task.getDeletedThroughRound();
    if (task.hasDeletedThroughRound() && through > throughRounds.getOrDefault(anyTask, -1L)) {
      throughRounds.put(anyTask, through);
      unerased.add(new Deletion(anyTask, through, record.timestampMs(), task.getDeleted()));
    }
  }
}
