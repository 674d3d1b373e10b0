package io.fedstream.audit;

import io.fedstream.FedstreamException;
import io.fedstream.audit.RoundSource.TopicIds;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.KafkaLog;
import io.fedstream.kafka.PinnedTopic;
import io.fedstream.kafka.TopicAdmin;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.wire.Topic;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Reads an ended round from the topics. */
public final class ClusterRound implements RoundSource, AutoCloseable {
  private final KafkaAccess kafka;
  private final TopicAdmin admin;
  private final String task;
  private final PinnedTopic updatesTopic;
  private final KafkaLog updates;
  private final KafkaLog results;
  private final Coordinator coordinator;
  private boolean metDeletedUpdate;

  /** The topic may have gained partitions since the round. */
  public ClusterRound(
      KafkaAccess kafka, TopicAdmin admin, Connection connection, Manifest published) {
    this.kafka = kafka;
    this.admin = admin;
    task = published.getTask();
    updatesTopic = PinnedTopic.of(admin.describe(kafka.name(Topic.UPDATES)));
    if (updatesTopic.partitions() < published.getLanesCount()) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          String.format(
              "the manifest has %s lane(s), but %s has %s partition(s)",
              published.getLanesCount(), updatesTopic.name(), updatesTopic.partitions()));
    }
    updates = new KafkaLog(kafka, updatesTopic.name());
    results = new KafkaLog(kafka, kafka.name(Topic.RESULTS));
    coordinator = new Coordinator(connection);
  }

  /** The job's machines report that in their own words, which suit an open round. */
  public boolean metDeletedUpdate() {
    return metDeletedUpdate;
  }

  @Override
  public TopicIds topicIds() {
    return new TopicIds(
        updatesTopic.id(), PinnedTopic.of(admin.describe(kafka.name(Topic.COMMANDS))).id());
  }

  @Override
  public UpdateLog updates() {
    return new UpdateLog() {
      @Override
      public @Nullable LogRecord next(int partition, long from, long last) {
        try {
          return updates.next(partition, from, last);
        } catch (Deleted e) {
          metDeletedUpdate = true;
          throw e;
        }
      }

      @Override
      public long offsetAt(int partition, long timestampMs) {
        return updates.offsetAt(partition, timestampMs);
      }

      @Override
      public long startOffset(int partition) {
        return updates.startOffset(partition);
      }
    };
  }

  @Override
  public ResultLog results() {
    return results;
  }

  @Override
  public Manifest earlierManifest(long round) {
    return coordinator.round(task, round).awaitManifest();
  }

  @Override
  public void scanResults(long sinceMs, Consumer<LogRecord> reader) {
    KafkaLog.scanSince(sinceMs, kafka, admin, kafka.name(Topic.RESULTS), reader);
  }

  @Override
  public void close() {
    try (updates;
        results) {
      coordinator.close();
    }
  }
}
