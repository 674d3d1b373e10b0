package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * What the job's newest checkpoint no longer needs. Valid while its {@link Coordinator} is open.
 */
@PublicApi
public final class Pruning {
  /**
   * The offsets of one partition from {@code first} to before {@code kept} can go. {@code reason}
   * says what needs the next one, if there is any.
   */
  @PublicApi
  public record Range(String topic, int partition, long first, long kept, long end, String reason) {
    public long count() {
      return kept - first;
    }
  }

  private static final Duration TWO_CHECKPOINTS = Duration.ofSeconds(30);
  private static final Duration RECHECK = Duration.ofMillis(200);

  private final Broker broker;
  private final List<Range> updates;
  private final List<Range> commands;

  private Pruning(Broker broker, List<Range> updates, List<Range> commands) {
    this.broker = broker;
    this.updates = updates;
    this.commands = commands;
  }

  static Pruning plan(Broker broker) {
    broker.requireTopic(Topic.UPDATES);
    Deadline patience = new Deadline(timeForCheckpoints(broker));
    Pruning first = planNow(broker);
    Pruning plan = first;
    while (!plan.covers(first) && !patience.passed()) {
      LockSupport.parkNanos(RECHECK.toNanos());
      plan = planNow(broker);
    }
    return plan;
  }

  /** A plan that is made just after a task's deletion would leave that task's updates. */
  private static Duration timeForCheckpoints(Broker broker) {
    AtomicLong deletedAtMs = new AtomicLong();
    try (TopicReader tasks = TopicReader.seeking(broker, Topic.TASKS)) {
      tasks.forEach(
          record ->
              Records.decode(record, TaskState.getDefaultInstance())
                  .filter(TaskState::getDeleted)
                  .ifPresent(task -> deletedAtMs.accumulateAndGet(record.timestamp(), Math::max)));
    } catch (FedstreamException e) {
      if (e.code() != Code.PERMISSION_DENIED) {
        throw e;
      }
    }
    Duration left = TWO_CHECKPOINTS.minusMillis(System.currentTimeMillis() - deletedAtMs.get());
    return Collections.min(List.of(left, TWO_CHECKPOINTS, broker.connection().timeout()));
  }

  /** The job ends each segment with a record of its own, which may stay. */
  private boolean covers(Pruning earlier) {
    return updates.stream()
        .allMatch(
            range ->
                range.kept() >= earlier.updates.get(range.partition()).end()
                    && range.end() - range.kept() <= 1);
  }

  private static Pruning planNow(Broker broker) {
    Map<TopicPartition, OffsetAndMetadata> needed =
        broker.committed(Topic.neededGroup(broker.connection().prefix()));
    return new Pruning(
        broker, ranges(broker, Topic.UPDATES, needed), ranges(broker, Topic.COMMANDS, needed));
  }

  /** By partition. */
  public List<Range> updates() {
    return updates;
  }

  public List<Range> commands() {
    return commands;
  }

  /**
   * Their rounds can then be verified only from an archive, and no older checkpoint or savepoint
   * can be restored. The job then erases the results of tasks whose deletion this has passed.
   */
  public void deleteUpdates() {
    delete(updates);
  }

  public void deleteCommands() {
    delete(commands);
  }

  private void delete(List<Range> ranges) {
    broker.delete(
        ranges.stream()
            .filter(range -> range.count() > 0)
            .collect(
                Collectors.toMap(
                    range -> new TopicPartition(range.topic(), range.partition()),
                    range -> RecordsToDelete.beforeOffset(range.kept()))));
  }

  private static List<Range> ranges(
      Broker broker, Topic topic, Map<TopicPartition, OffsetAndMetadata> needed) {
    Map<TopicPartition, Long> starts = broker.startOffsets(topic);
    Map<TopicPartition, Long> ends = broker.endOffsets(topic);
    List<Range> ranges = new ArrayList<>();
    for (TopicPartition partition : broker.partitions(topic)) {
      OffsetAndMetadata hold =
          Objects.requireNonNullElse(
              needed.get(partition),
              new OffsetAndMetadata(0, "the job has reported no checkpoint"));
      long first = Objects.requireNonNull(starts.get(partition));
      long end = Objects.requireNonNull(ends.get(partition));
      long kept = Math.max(first, Math.min(end, hold.offset()));
      ranges.add(
          new Range(
              partition.topic(),
              partition.partition(),
              first,
              kept,
              end,
              kept < end ? hold.metadata() : ""));
    }
    ranges.sort(Comparator.comparingInt(Range::partition));
    return List.copyOf(ranges);
  }
}
