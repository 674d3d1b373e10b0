package io.fedstream.kafka;

import static io.fedstream.kafka.KafkaFutures.await;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.CreateTopicsOptions;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.InvalidMetadataException;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** The few things that the job asks of Kafka's admin client. */
public final class TopicAdmin implements AutoCloseable {
  private static final Duration NEW_TOPIC_PATIENCE = Duration.ofSeconds(30);
  private static final Duration RETRY_PAUSE = Duration.ofMillis(20);

  private final Admin admin;

  public TopicAdmin(KafkaAccess kafka) {
    this.admin = kafka.admin();
  }

  Set<String> names() {
    return await(admin.listTopics().names());
  }

  void create(Collection<NewTopic> topics) {
    for (var creation : admin.createTopics(topics).values().values()) {
      try {
        await(creation);
      } catch (TopicExistsException ignored) {
        // Someone else was quicker. It is checked like any other.
      }
    }
  }

  /** How many replicas the brokers would give it. Creates nothing. */
  int defaultReplicas(NewTopic topic) {
    var options = new CreateTopicsOptions().validateOnly(true);
    return await(admin.createTopics(List.of(topic), options).replicationFactor(topic.name()));
  }

  List<Node> brokers() {
    return List.copyOf(await(admin.describeCluster().nodes()));
  }

  /** Kafka copies the partitions in the background. */
  void reassign(Map<TopicPartition, Optional<NewPartitionReassignment>> replicas) {
    await(admin.alterPartitionReassignments(replicas).all());
  }

  void set(String topic, Map<String, String> settings) {
    alter(
        topic,
        settings.entrySet().stream()
            .map(entry -> new ConfigEntry(entry.getKey(), entry.getValue()))
            .map(entry -> new AlterConfigOp(entry, AlterConfigOp.OpType.SET))
            .toList());
  }

  /** The broker's default applies again. */
  void unset(String topic, String name) {
    alter(
        topic, List.of(new AlterConfigOp(new ConfigEntry(name, ""), AlterConfigOp.OpType.DELETE)));
  }

  private void alter(String topic, Collection<AlterConfigOp> changes) {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    await(admin.incrementalAlterConfigs(Map.of(resource, changes)).all());
  }

  void deleteBefore(String topic, List<Long> offsets) {
    Map<TopicPartition, RecordsToDelete> cuts = new HashMap<>();
    for (int partition = 0; partition < offsets.size(); partition++) {
      cuts.put(
          new TopicPartition(topic, partition),
          RecordsToDelete.beforeOffset(offsets.get(partition)));
    }
    await(admin.deleteRecords(cuts).all());
  }

  /** Returns once the broker that answers knows of the new partitions. */
  void grow(String topic, int partitions) {
    await(admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all());
    onceKnown(
        () -> {
          if (describe(topic).partitions().size() < partitions) {
            throw new UnknownTopicOrPartitionException(topic + " has not grown");
          }
          return topic;
        });
  }

  void commit(String group, Map<TopicPartition, OffsetAndMetadata> offsets) {
    await(admin.alterConsumerGroupOffsets(group, offsets).all());
  }

  /** Negative if there is no limit. */
  long retentionMs(String topic) {
    return Long.parseLong(setting(topic, TopicConfig.RETENTION_MS_CONFIG));
  }

  long offset(TopicPartition partition, OffsetSpec which) {
    return await(admin.listOffsets(Map.of(partition, which)).partitionResult(partition)).offset();
  }

  public TopicDescription describe(String topic) {
    return onceKnown(
        () ->
            await(admin.describeTopics(List.of(topic)).allTopicNames()).values().iterator().next());
  }

  String setting(String topic, String name) {
    return Objects.requireNonNull(settings(topic).get(name), name).value();
  }

  /** Those that were set on the topic itself, and are not the broker's defaults. */
  Map<String, String> ownSettings(String topic) {
    return settings(topic).entries().stream()
        .filter(entry -> entry.source() == ConfigEntry.ConfigSource.DYNAMIC_TOPIC_CONFIG)
        .collect(Collectors.toMap(ConfigEntry::name, entry -> String.valueOf(entry.value())));
  }

  Config settings(String topic) {
    ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    return onceKnown(
        () -> await(admin.describeConfigs(List.of(resource)).all()).values().iterator().next());
  }

  public List<Long> startOffsets(String topic, int partitions) {
    return offsets(topic, partitions, OffsetSpec.earliest());
  }

  public List<Long> endOffsets(String topic, int partitions) {
    return offsets(topic, partitions, OffsetSpec.latest());
  }

  private List<Long> offsets(String topic, int partitions, OffsetSpec which) {
    List<TopicPartition> all =
        IntStream.range(0, partitions).mapToObj(i -> new TopicPartition(topic, i)).toList();
    Map<TopicPartition, OffsetSpec> query =
        all.stream().collect(Collectors.toMap(partition -> partition, partition -> which));
    var found = onceKnown(() -> await(admin.listOffsets(query).all()));
    return all.stream().map(p -> Objects.requireNonNull(found.get(p)).offset()).toList();
  }

  /** A broker learns of a new topic a moment after the controller has created it. */
  private static <T> T onceKnown(Supplier<T> query) {
    long giveUp = System.nanoTime() + NEW_TOPIC_PATIENCE.toNanos();
    while (true) {
      try {
        return query.get();
      } catch (InvalidMetadataException e) {
        if (System.nanoTime() - giveUp > 0) {
          throw e;
        }
        LockSupport.parkNanos(RETRY_PAUSE.toNanos());
      }
    }
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }
}
