package io.fedstream.client.broker;

import static java.util.stream.Collectors.toMap;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Connection;
import io.fedstream.proto.Code;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/**
 * Asks Kafka about topics and offsets, and puts its failures into words. It has a socket of its
 * own, because on a consumer's socket a question queues behind a waiting fetch.
 */
public final class Broker implements AutoCloseable {
  private static final Duration REACH = Duration.ofSeconds(8);
  private static final Duration MIN_REACH = Duration.ofSeconds(3);

  private final Connection connection;
  private final Admin admin;
  private final Map<Topic, List<TopicPartition>> partitions = new ConcurrentHashMap<>();

  public Broker(Connection connection) {
    this.connection = connection;
    this.admin = call(() -> Admin.create(KafkaSettings.admin(connection)));
  }

  public Connection connection() {
    return connection;
  }

  /** Fails within seconds if no broker answers, or if the topic is missing. */
  public List<TopicPartition> partitions(Topic topic) {
    return partitions.computeIfAbsent(topic, this::listPartitions);
  }

  /** Tells a topic from an earlier one of its name. Whoever may write to it may ask. */
  public String topicId(Topic topic) {
    return describe(topic).topicId().toString();
  }

  /** A producer would wait long for a missing topic, or have it created with wrong settings. */
  public void requireTopic(Topic topic) {
    partitions(topic);
  }

  public Map<TopicPartition, Long> startOffsets(Topic topic) {
    return offsets(topic, OffsetSpec.earliest());
  }

  public Map<TopicPartition, Long> endOffsets(Topic topic) {
    return offsets(topic, OffsetSpec.latest());
  }

  public Map<TopicPartition, OffsetAndMetadata> committed(String group) {
    return await(admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata());
  }

  public void delete(Map<TopicPartition, RecordsToDelete> records) {
    await(admin.deleteRecords(records).all());
  }

  private Map<TopicPartition, Long> offsets(Topic topic, OffsetSpec which) {
    var wanted = partitions(topic).stream().collect(toMap(p -> p, p -> which));
    var options = new ListOffsetsOptions(IsolationLevel.READ_COMMITTED).timeoutMs(reachMs());
    return await(admin.listOffsets(wanted, options).all()).entrySet().stream()
        .collect(toMap(Map.Entry::getKey, end -> end.getValue().offset()));
  }

  public <T> T call(Supplier<T> kafkaCall) {
    try {
      return kafkaCall.get();
    } catch (KafkaException e) {
      throw explain(e);
    }
  }

  public <T> T await(Future<T> future) {
    try {
      return future.get();
    } catch (ExecutionException e) {
      throw explain(e);
    } catch (InterruptedException e) {
      throw explain(new InterruptException(e));
    }
  }

  public FedstreamException explain(Throwable failure) {
    Throwable root = failure;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    String address = Text.quote(connection.bootstrap());
    String detail = Text.printable(String.valueOf(root.getMessage())).replaceFirst("\\.$", "");
    if (root instanceof InterruptedException) {
      return new FedstreamException(Code.CANCELLED, "the wait was interrupted", failure);
    }
    if (root instanceof TimeoutException) {
      return new FedstreamException(
          Code.UNAVAILABLE, "no Kafka broker answers at " + address, failure);
    }
    if (root instanceof ConfigException && detail.contains("bootstrap")) {
      return new FedstreamException(
          Code.INVALID_ARGUMENT,
          "the bootstrap address must be a known host and a port, as in 127.0.0.1:9092, but is "
              + address,
          failure);
    }
    if (root instanceof UnknownTopicOrPartitionException) {
      return new FedstreamException(
          Code.NOT_FOUND,
          String.format(
              "the broker at %s lacks topics with the prefix %s: start the job, which creates them",
              address, Text.quote(connection.prefix())),
          failure);
    }
    return new FedstreamException(
        codeOf(root), "Kafka at " + address + " reports: " + detail, failure);
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }

  private List<TopicPartition> listPartitions(Topic topic) {
    TopicDescription description = describe(topic);
    return description.partitions().stream()
        .map(partition -> new TopicPartition(description.name(), partition.partition()))
        .toList();
  }

  private TopicDescription describe(Topic topic) {
    String name = topic.named(connection.prefix());
    var options = new DescribeTopicsOptions().timeoutMs(reachMs());
    return Objects.requireNonNull(
        await(admin.describeTopics(List.of(name), options).allTopicNames()).get(name));
  }

  /** A wrong address fails soon. A broker that has answered once may be busy or restarting. */
  private int reachMs() {
    long most = partitions.isEmpty() ? REACH.toMillis() : Integer.MAX_VALUE;
    long wanted = Math.min(most, connection.timeout().toMillis());
    return (int) Math.max(MIN_REACH.toMillis(), wanted);
  }

  private static Code codeOf(Throwable failure) {
    if (failure instanceof AuthenticationException) {
      return Code.UNAUTHENTICATED;
    }
    if (failure instanceof AuthorizationException) {
      return Code.PERMISSION_DENIED;
    }
    if (failure instanceof RecordTooLargeException) {
      return Code.RESOURCE_EXHAUSTED;
    }
    return failure instanceof ConfigException ? Code.INVALID_ARGUMENT : Code.UNKNOWN;
  }
}
