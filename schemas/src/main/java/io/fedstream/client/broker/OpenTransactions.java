package io.fedstream.client.broker;

import static java.util.stream.Collectors.toMap;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Connection;
import io.fedstream.proto.Code;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeProducersResult.PartitionProducerState;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.ListOffsetsResult.ListOffsetsResultInfo;
import org.apache.kafka.clients.admin.ListTransactionsOptions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.ProducerState;
import org.apache.kafka.clients.admin.TransactionListing;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;

/**
 * Puts into words the transactions that keep readers from the end of a topic. It only explains a
 * wait, so whatever Kafka does not tell this user, or not soon, is left out.
 */
public final class OpenTransactions implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofSeconds(3);
  private static final String OPENING = "an open transaction ";

  private final Admin admin;

  private OpenTransactions(Admin admin) {
    this.admin = admin;
  }

  /** One sentence for each, which says how to end it, in the topics that users write to. */
  public static List<String> of(Connection connection) {
    if (connection.gateway().isPresent()) {
      return List.of();
    }
    return of(
        () -> Admin.create(KafkaSettings.admin(connection)),
        Stream.of(Topic.COMMANDS, Topic.UPDATES, Topic.RESULTS)
            .map(topic -> topic.named(connection.prefix()))
            .toList());
  }

  public static List<String> of(Supplier<Admin> newAdmin, List<String> topics) {
    try (OpenTransactions open = new OpenTransactions(newAdmin.get())) {
      return topics.stream().flatMap(topic -> open.describe(topic).stream()).toList();
    } catch (KafkaException unreachable) {
      return List.of();
    }
  }

  /** Adds them to the message of a timeout, unless it has them. Other failures stay as they are. */
  public static FedstreamException explain(Connection connection, FedstreamException failure) {
    return failure.code() != Code.DEADLINE_EXCEEDED || areNamedIn(failure)
        ? failure
        : new FedstreamException(
            failure.code(), append(failure.getMessage(), of(connection)), failure);
  }

  public static boolean areNamedIn(FedstreamException failure) {
    return failure.getMessage().contains(OPENING);
  }

  public static String append(String message, List<String> transactions) {
    return transactions.isEmpty() ? message : message + ": " + String.join("; ", transactions);
  }

  private List<String> describe(String topic) {
    List<TopicPartition> partitions = partitions(topic);
    // In this order, a record that is written meanwhile does not pass for a transaction.
    var written = ends(partitions, IsolationLevel.READ_UNCOMMITTED);
    var readable = ends(partitions, IsolationLevel.READ_COMMITTED);
    List<String> sentences = new ArrayList<>();
    for (TopicPartition partition : partitions) {
      ListOffsetsResultInfo end = written.get(partition);
      ListOffsetsResultInfo stop = readable.get(partition);
      if (end != null && stop != null && stop.offset() < end.offset()) {
        sentences.addAll(describe(partition, stop.offset()));
      }
    }
    return sentences;
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }

  private List<String> describe(TopicPartition partition, long stop) {
    Optional<PartitionProducerState> producers =
        answer(admin.describeProducers(List.of(partition)).partitionResult(partition));
    if (producers.isEmpty()) {
      return List.of(
          OPENING
              + holdsUp(partition, stop)
              + " until it times out; with Read on that topic, fedstream round status tells whose"
              + " it is and how to end it");
    }
    return producers.get().activeProducers().stream()
        .filter(producer -> producer.currentTransactionStartOffset().isPresent())
        .map(producer -> describe(partition, producer))
        .toList();
  }

  private String describe(TopicPartition partition, ProducerState producer) {
    long offset = producer.currentTransactionStartOffset().orElseThrow();
    var own = new ListTransactionsOptions().filterProducerIds(List.of(producer.producerId()));
    Optional<String> id =
        answer(admin.listTransactions(own).all()).stream()
            .flatMap(Collection::stream)
            .map(TransactionListing::transactionalId)
            .findFirst();
    if (id.isEmpty()) {
      return String.format(
          "%sof producer %s %s; if that producer is gone, end it with kafka-transactions.sh abort"
              + " --topic %s --partition %s --start-offset %s",
          OPENING,
          producer.producerId(),
          holdsUp(partition, offset),
          partition.topic(),
          partition.partition(),
          offset);
    }
    return String.format(
        "%swith the transactional.id %s %s%s; if its producer is gone, end it by starting one with"
            + " that id, or with kafka-transactions.sh forceTerminateTransaction --transactionalId"
            + " ID",
        OPENING, Text.quote(id.get()), holdsUp(partition, offset), timeout(id.get()));
  }

  private String timeout(String id) {
    return answer(admin.describeTransactions(List.of(id)).description(id))
        .filter(open -> open.transactionStartTimeMs().isPresent())
        .map(open -> open.transactionStartTimeMs().getAsLong() + open.transactionTimeoutMs())
        .map(Instant::ofEpochMilli)
        .map(time -> " until it times out at " + time.truncatedTo(ChronoUnit.SECONDS))
        .orElse("");
  }

  private static String holdsUp(TopicPartition partition, long offset) {
    return String.format(
        "holds up partition %s of %s from offset %s",
        partition.partition(), partition.topic(), offset);
  }

  private List<TopicPartition> partitions(String topic) {
    var described = admin.describeTopics(List.of(topic)).topicNameValues();
    return answer(Objects.requireNonNull(described.get(topic))).stream()
        .flatMap(found -> found.partitions().stream())
        .map(partition -> new TopicPartition(topic, partition.partition()))
        .toList();
  }

  private Map<TopicPartition, ListOffsetsResultInfo> ends(
      List<TopicPartition> partitions, IsolationLevel level) {
    var wanted = partitions.stream().collect(toMap(each -> each, each -> OffsetSpec.latest()));
    return answer(admin.listOffsets(wanted, new ListOffsetsOptions(level)).all()).orElse(Map.of());
  }

  private static <T> Optional<T> answer(Future<T> question) {
    try {
      return Optional.of(question.get(PATIENCE.toMillis(), TimeUnit.MILLISECONDS));
    } catch (ExecutionException | TimeoutException untold) {
      return Optional.empty();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    }
  }
}
