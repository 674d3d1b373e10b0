package io.fedstream.flink;

import io.fedstream.FedstreamException;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.PinnedTopic;
import io.fedstream.kafka.TopicAdmin;
import io.fedstream.proto.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.connector.source.ReaderInfo;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.SplitsAssignment;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Gives each partition to the subtask that owns its lanes. Readers report the offsets that they
 * restored, wherever Flink put them, and all are dealt anew once every reader is there. The
 * checkpointed state is the topic's identity, and where {@code --from-now} last began.
 */
final class PartitionAssigner implements SplitEnumerator<KafkaPartitionSplit, String> {
  private static final long CHECK_INTERVAL_MS = Duration.ofSeconds(5).toMillis();

  /** What the job's settings say of the topic. Readers tell it, as the JobManager has no secret. */
  record Origin(PinnedTopic topic, long firstCommandOffset) implements SourceEvent {
    String identity() {
      return topic.id()
          + "/"
          + topic.partitions()
          + (firstCommandOffset > 0 ? "/" + firstCommandOffset : "");
    }
  }

  private final SplitEnumeratorContext<KafkaPartitionSplit> context;
  private final TopicAdmin admin;
  private final @Nullable String restoredIdentity;
  private @Nullable Origin origin;

  PartitionAssigner(
      SplitEnumeratorContext<KafkaPartitionSplit> context,
      KafkaAccess kafka,
      @Nullable String restoredIdentity) {
    this.context = context;
    this.admin = new TopicAdmin(kafka);
    this.restoredIdentity = restoredIdentity;
  }

  @Override
  public void start() {}

  /** Every reader tells the same, each time that it starts. */
  @Override
  public void handleSourceEvent(int subtask, SourceEvent event) {
    if (origin != null) {
      return;
    }
    origin = (Origin) event;
    PinnedTopic topic = origin.topic();
    context.callAsync(
        () -> admin.describe(topic.name()),
        (found, unreachable) -> {
          if (unreachable == null) {
            checkUnchanged(topic, found);
          }
        },
        CHECK_INTERVAL_MS,
        CHECK_INTERVAL_MS);
    addReader(subtask);
  }

  private static void checkUnchanged(PinnedTopic topic, TopicDescription found) {
    try {
      PinnedTopic.of(found).checkIs(topic.id(), topic.partitions());
    } catch (FedstreamException e) {
      throw new SuppressRestartsException(e);
    }
  }

  @Override
  public void addReader(int subtask) {
    if (origin == null || !hasAllReaders()) {
      return;
    }
    PinnedTopic topic = origin.topic();
    if (restoredIdentity != null && !restoredIdentity.equals(origin.identity())) {
      throw fatal(
          Code.FAILED_PRECONDITION,
          restoredIdentity.startsWith(topic.id())
              ? "a later submission with --from-now left this state behind: restore a"
                  + " checkpoint from after that, or give --from-now again without state"
              : "the job's state belongs to another " + topic.name());
    }
    checkUnchanged(topic, admin.describe(topic.name()));
    Map<Integer, List<KafkaPartitionSplit>> bySubtask = new HashMap<>();
    long[] offsets = offsets(topic);
    checkRetained(topic.name(), offsets);
    for (int partition = 0; partition < offsets.length; partition++) {
      int owner = LaneKey.subtask(partition, offsets.length, context.currentParallelism());
      bySubtask
          .computeIfAbsent(owner, unused -> new ArrayList<>())
          .add(
              new KafkaPartitionSplit(
                  new TopicPartition(topic.name(), partition), offsets[partition]));
    }
    context.assignSplits(new SplitsAssignment<>(bySubtask));
  }

  private long[] offsets(PinnedTopic topic) {
    long[] offsets = topic.firstOffsets().stream().mapToLong(Long::longValue).toArray();
    int reported = 0;
    for (ReaderInfo reader : context.registeredReaders().values()) {
      for (KafkaPartitionSplit split :
          reader.<KafkaPartitionSplit>getReportedSplitsOnRegistration()) {
        offsets[split.getPartition()] = split.getStartingOffset();
        reported++;
      }
    }
    if (reported != offsets.length && (reported > 0 || restoredIdentity != null)) {
      throw new IllegalStateException(
          String.format(
              "the state has %s offsets for the %s partitions of %s",
              reported, offsets.length, topic.name()));
    }
    return offsets;
  }

  /**
   * The consumer would fail too, but at every restart, and less clearly. On a log that has lost its
   * end it would fail only until the log had grown again, and then skip what was written meanwhile.
   */
  private void checkRetained(String topic, long[] offsets) {
    List<Long> retained = admin.startOffsets(topic, offsets.length);
    List<Long> ends = admin.endOffsets(topic, offsets.length);
    for (int partition = 0; partition < offsets.length; partition++) {
      long next = offsets[partition];
      if (next < retained.get(partition)) {
        throw lost(
            topic, partition, next, retained.get(partition), "deleted before the job read them");
      }
      if (next > ends.get(partition)) {
        throw lost(
            topic, partition, ends.get(partition), next, "lost by Kafka after the job read them");
      }
    }
  }

  private static SuppressRestartsException lost(
      String topic, int partition, long from, long until, String how) {
    String what = "offsets " + from + " to " + (until - 1) + " of partition " + partition;
    return fatal(Code.DATA_LOSS, what + " of " + topic + " were " + how);
  }

  @Override
  public String snapshotState(long checkpointId) {
    if (origin == null || !hasAllReaders()) {
      throw new IllegalStateException("no reader holds the offsets yet, so none would be saved");
    }
    return origin.identity();
  }

  private boolean hasAllReaders() {
    return context.registeredReaders().size() == context.currentParallelism();
  }

  private static SuppressRestartsException fatal(Code code, String why) {
    return new SuppressRestartsException(new FedstreamException(code, why));
  }

  /** The readers restart together, and report their offsets again. */
  @Override
  public void addSplitsBack(List<KafkaPartitionSplit> splits, int subtask) {}

  /** The readers never ask. */
  @Override
  public void handleSplitRequest(int subtask, @Nullable String host) {}

  @Override
  public void close() {
    admin.close();
  }
}
