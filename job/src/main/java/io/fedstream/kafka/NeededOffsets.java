package io.fedstream.kafka;

import io.fedstream.FedstreamException;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.proto.Hold;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Commits what the newest checkpoint needs of one topic, for {@code prune}, and measures how soon
 * retention would delete it. That happens on a thread of its own, and a failure only leaves the
 * older offsets in place.
 */
public final class NeededOffsets implements AutoCloseable {
  /** The last settings cannot be pruned, so they are written again after this many commands. */
  private static final int COMMANDS_PER_COPY = 100;

  private static final Logger LOG = LoggerFactory.getLogger(NeededOffsets.class);

  private final ExecutorService thread =
      Executors.newSingleThreadExecutor(task -> new Thread(task, "fedstream-needed-offsets"));
  private final AtomicReference<@Nullable Holds> unreported = new AtomicReference<>();
  private final Deployment deployment;
  private final KafkaAccess kafka;
  private final Topic topic;
  private final TopicAdmin admin;
  private final RetentionMargin margin;
  private final @Nullable Eraser eraser;
  private long copyOffset;
  private @Nullable List<Long> backlogEnds;

  public NeededOffsets(Deployment deployment, Topic topic) {
    this.deployment = deployment;
    this.kafka = deployment.kafka();
    this.topic = topic;
    this.admin = new TopicAdmin(kafka);
    this.margin = new RetentionMargin(kafka, admin);
    this.eraser = topic == Topic.UPDATES ? new Eraser(deployment, admin) : null;

    // What an earlier submission committed may be beyond the state that this one has restored.
    thread.execute(() -> attempt(() -> commit(List.of())));
  }

  public double marginSeconds() {
    return margin.seconds();
  }

  public void report(Holds holds) {
    unreported.set(holds);
    thread.execute(
        () -> {
          Holds newest = unreported.getAndSet(null);
          if (newest != null) {
            if (eraser != null) {
              // First, so that a prune that passes a deletion finds the segments ended.
              attempt(
                  "erase what was deleted from", () -> eraser.advance(unlessCatchingUp(newest)));
            }
            attempt(
                () ->
                    commit(
                        topic == Topic.COMMANDS
                            ? newest.firstToKeep().stream().map(this::keepingSettings).toList()
                            : unlessCatchingUp(newest)));
            attempt(() -> margin.measure(newest));
          }
        });
  }

  private void commit(List<Hold> holds) {
    String name = kafka.name(topic);
    int partitions = deployment.input(topic).partitions();
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    for (int partition = 0; partition < partitions; partition++) {
      offsets.put(
          new TopicPartition(name, partition),
          new OffsetAndMetadata(
              0, "the job has started, and not yet caught up and taken a checkpoint"));
    }
    holds.forEach(
        hold ->
            offsets.put(
                new TopicPartition(name, hold.getPartition()),
                new OffsetAndMetadata(hold.getOffset(), hold.getReason())));
    admin.commit(Topic.neededGroup(kafka.prefix()), offsets);
  }

  /**
   * After an outage, a round's Start marker may lie at the end of the backlog, hours after its
   * updates. Until the lane is there, it would take them for expired.
   */
  private List<Hold> unlessCatchingUp(Holds holds) {
    if (backlogEnds == null) {
      backlogEnds = admin.endOffsets(kafka.name(topic), deployment.partitions());
    }
    List<Long> ends = backlogEnds;
    return holds.firstToKeep().stream()
        .filter(
            hold ->
                hold.getTopic().equals(topic.name())
                    && holds.read(topic, hold.getPartition()) >= ends.get(hold.getPartition()))
        .toList();
  }

  /**
   * A task that restarts reads the settings again, so they are also replaced if they have expired.
   */
  private Hold keepingSettings(Hold read) {
    long settingsOffset = Math.max(copyOffset, deployment.entry().offset());
    if (read.getOffset() - settingsOffset >= COMMANDS_PER_COPY
        || settingsOffset < admin.startOffsets(kafka.name(topic), 1).get(0)) {
      LoggedSettings copy = deployment.logged().toBuilder().setIsCopy(true).build();
      copyOffset = SettingsLog.append(kafka, deployment.settingsSigner(), copy);
      settingsOffset = copyOffset;
    }
    return read.getOffset() <= settingsOffset
        ? read
        : read.toBuilder()
            .setOffset(settingsOffset)
            .setReason("it holds the job's settings")
            .build();
  }

  private void attempt(Runnable step) {
    attempt("report what the checkpoint needs of", step);
  }

  private void attempt(String doing, Runnable step) {
    try {
      step.run();
    } catch (KafkaException | FedstreamException | UpdateLog.Deleted e) {
      if (!thread.isShutdown()) {
        LOG.warn("Could not {} {}: {}", doing, kafka.name(topic), e.toString());
      }
    }
  }

  @Override
  public void close() {
    thread.shutdownNow();
    admin.close();
  }
}
