package io.fedstream.bench;

import static io.fedstream.kafka.KafkaFutures.await;

import com.google.common.collect.Maps;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.kafka.KafkaFutures;
import io.fedstream.wire.Topic;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.InterruptException;

/**
 * The Kafka side of the benchmarks: the producer, and a plain topic with consumers that drop it.
 */
final class Traffic implements AutoCloseable {
  static final String PLAIN_TOPIC = "benchmark.plain";

  private static final Duration POLL = Duration.ofMillis(20);

  private final LocalCluster cluster;
  private final Admin admin;
  private final KafkaProducer<byte[], byte[]> producer;
  private final KafkaProducer<byte[], byte[]> transactional;
  private final List<KafkaConsumer<byte[], byte[]>> droppers = new ArrayList<>();
  private final List<TopicPartition> written = new ArrayList<>();

  Traffic(LocalCluster cluster) {
    Connection connection = cluster.connection();
    this.cluster = cluster;
    this.admin = Admin.create(Map.of("bootstrap.servers", connection.bootstrap()));
    Map<String, Object> settings = KafkaSettings.updateProducer(connection);
    this.producer = new KafkaProducer<>(settings);
    settings.putAll(Map.of("transactional.id", "benchmark", "transaction.timeout.ms", 600_000));
    this.transactional = new KafkaProducer<>(settings);
    transactional.initTransactions();
    String updates = Topic.UPDATES.named(connection.prefix());
    int partitions = producer.partitionsFor(updates).size();
    NewTopic plainTopic = new NewTopic(PLAIN_TOPIC, Optional.of(partitions), Optional.empty());
    plainTopic.configs(Map.of("message.timestamp.type", "LogAppendTime"));
    await(admin.createTopics(List.of(plainTopic)).all());
    var atOnce =
        new AlterConfigOp(new ConfigEntry("file.delete.delay.ms", "0"), AlterConfigOp.OpType.SET);
    for (String topic : List.of(PLAIN_TOPIC, updates)) {
      var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
      await(admin.incrementalAlterConfigs(Map.of(resource, List.of(atOnce))).all());
    }
    for (int partition = 0; partition < partitions; partition++) {
      TopicPartition plain = new TopicPartition(PLAIN_TOPIC, partition);
      KafkaConsumer<byte[], byte[]> dropper =
          new KafkaConsumer<>(KafkaSettings.consumer(connection));
      dropper.assign(List.of(plain));
      dropper.position(plain); // Waits until the partition answers.
      droppers.add(dropper);
      written.addAll(List.of(plain, new TopicPartition(updates, partition)));
    }
  }

  void send(List<ProducerRecord<byte[], byte[]>> records) {
    send(producer, records);
  }

  /**
   * Writes records that no reader sees until {@link #release}, when they are a backlog all at once.
   */
  void withhold(List<ProducerRecord<byte[], byte[]>> records) {
    transactional.beginTransaction();
    send(transactional, records);
    flushBroker();
  }

  void release() {
    transactional.commitTransaction();
  }

  /**
   * Reads that many records of the plain topic, with a thread for each partition, while {@code
   * meanwhile} runs.
   */
  Cost timeDropping(int records, Runnable meanwhile) {
    AtomicInteger left = new AtomicInteger(records);
    CompletableFuture<Boolean> done = new CompletableFuture<>();
    List<CompletableFuture<Void>> threads = new ArrayList<>();
    for (KafkaConsumer<byte[], byte[]> dropper : droppers) {
      Runnable drop =
          () -> {
            try {
              while (!done.isDone()) {
                if (left.addAndGet(-dropper.poll(POLL).count()) == 0) {
                  done.complete(true);
                }
              }
            } catch (RuntimeException e) {
              done.completeExceptionally(e);
            }
          };
      threads.add(CompletableFuture.runAsync(drop, task -> new Thread(task, "dropper").start()));
    }
    try {
      return Cost.of(
          () -> {
            meanwhile.run();
            await(done);
          });
    } finally {
      done.complete(false);
      threads.forEach(CompletableFuture::join);
    }
  }

  /**
   * Deletes what earlier runs wrote, and waits for the broker, so that the next pays for none of
   * it.
   */
  void settle() {
    cluster.checkpoint();
    var ends = await(admin.listOffsets(Maps.toMap(written, unused -> OffsetSpec.latest())).all());
    // The last offset may be a transaction's marker, which a reader has yet to pass.
    Map<TopicPartition, RecordsToDelete> cuts =
        Maps.transformValues(
            ends, end -> RecordsToDelete.beforeOffset(Math.max(0, end.offset() - 1)));
    await(admin.deleteRecords(cuts).all());
    while (written.stream().anyMatch(partition -> segments(partition).count() > 2)) {
      if (Thread.interrupted()) {
        throw new InterruptException("the benchmark was stopped");
      }
      LockSupport.parkNanos(POLL.toNanos());
    }
    flushBroker();
  }

  private Stream<File> segments(TopicPartition partition) {
    return Stream.ofNullable(
            cluster.brokerFolder().resolve(partition.toString()).toFile().listFiles())
        .flatMap(Stream::of)
        .filter(file -> file.getName().contains(".log"));
  }

  private void flushBroker() {
    for (File segment : written.stream().flatMap(this::segments).toList()) {
      try (FileChannel channel = FileChannel.open(segment.toPath())) {
        channel.force(false);
      } catch (NoSuchFileException deletedMeanwhile) {
        // So there is nothing to flush.
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private static void send(
      KafkaProducer<byte[], byte[]> through, List<ProducerRecord<byte[], byte[]>> records) {
    var acknowledgements = records.stream().map(through::send).toList();
    through.flush();
    acknowledgements.forEach(KafkaFutures::await);
  }

  @Override
  public void close() {
    droppers.forEach(KafkaConsumer::close);
    producer.close(Duration.ZERO);
    transactional.close(Duration.ZERO);
    admin.close(Duration.ZERO);
  }
}
