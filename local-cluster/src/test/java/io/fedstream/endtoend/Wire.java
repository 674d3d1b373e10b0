package io.fedstream.endtoend;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

/** A plain producer and consumer on the topics of one prefix, with Kafka's default limits. */
final class Wire implements AutoCloseable {
  static final List<String> OUTPUTS =
      List.of("results", "manifests", "receipts", "events", "tasks");

  private static final Duration POLL = Duration.ofMillis(20);

  private final String bootstrap;
  private final String prefix;
  private final KafkaProducer<String, byte[]> producer;
  private final KafkaConsumer<String, byte[]> consumer;
  private final List<ConsumerRecord<String, byte[]>> seen = new ArrayList<>();

  /** Sees what the job writes from now on. The topics must exist. */
  Wire(String bootstrap, String prefix) {
    this.bootstrap = bootstrap;
    this.prefix = prefix;
    producer = producer(Map.of("linger.ms", 0));
    consumer = consumer();
    consumer.assign(OUTPUTS.stream().map(kind -> new TopicPartition(topic(kind), 0)).toList());
    consumer.endOffsets(consumer.assignment()).forEach(consumer::seek);
  }

  static ConditionFactory await(String what) {
    return Awaitility.await(what)
        .pollInSameThread()
        .dontCatchUncaughtExceptions()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(5))
        .atMost(Duration.ofMinutes(3));
  }

  static <T> T join(Future<T> future) {
    try {
      return future.get();
    } catch (InterruptedException | ExecutionException e) {
      throw new AssertionError(e);
    }
  }

  static String header(ConsumerRecord<?, ?> record, String name) {
    Header header = record.headers().lastHeader(name);
    return header == null ? null : new String(header.value(), UTF_8);
  }

  String topic(String kind) {
    return prefix + "." + kind;
  }

  KafkaProducer<String, byte[]> producer(Map<String, Object> settings) {
    Map<String, Object> all = new HashMap<>(settings);
    all.put("bootstrap.servers", bootstrap);
    all.put("enable.metrics.push", false);
    return new KafkaProducer<>(all, new StringSerializer(), new ByteArraySerializer());
  }

  /** Returns once Kafka has acknowledged it. */
  RecordMetadata send(ProducerRecord<String, byte[]> record) {
    return join(producer.send(record));
  }

  List<RecordMetadata> send(List<ProducerRecord<String, byte[]>> records) {
    List<Future<RecordMetadata>> sent = records.stream().map(producer::send).toList();
    return sent.stream().map(Wire::join).toList();
  }

  /** What has been read so far. */
  List<ConsumerRecord<String, byte[]>> seen(String kind) {
    String topic = topic(kind);
    return seen.stream().filter(record -> record.topic().equals(topic)).toList();
  }

  /** Reads on until the query's answer is good enough, and returns that answer. */
  <T> T readUntil(String what, Callable<T> query, Predicate<T> enough) {
    return await(what)
        .until(
            () -> {
              if (!enough.test(query.call())) {
                consumer.poll(POLL).forEach(seen::add);
              }
              return query.call();
            },
            enough);
  }

  /** All that a partition holds now. */
  List<ConsumerRecord<String, byte[]>> log(String kind, int partition) {
    TopicPartition source = new TopicPartition(topic(kind), partition);
    List<ConsumerRecord<String, byte[]>> records = new ArrayList<>();
    try (KafkaConsumer<String, byte[]> reader = consumer()) {
      reader.assign(List.of(source));
      reader.seekToBeginning(List.of(source));
      long end = reader.endOffsets(List.of(source)).get(source);
      await("the end of " + source)
          .until(
              () -> {
                reader.poll(POLL).forEach(records::add);
                return reader.position(source) >= end;
              });
    }
    return records;
  }

  @Override
  public void close() {
    producer.close(Duration.ZERO);
    consumer.close();
  }

  private KafkaConsumer<String, byte[]> consumer() {
    // Closing waits for the fetch that is under way.
    return new KafkaConsumer<>(
        Map.of(
            "bootstrap.servers",
            bootstrap,
            "isolation.level",
            "read_committed",
            "enable.metrics.push",
            false,
            "fetch.max.wait.ms",
            20),
        new StringDeserializer(),
        new ByteArrayDeserializer());
  }
}
