package io.fedstream.client.broker;

import io.fedstream.client.Connection;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The settings of the Kafka clients: our tuning, then the user's, then what must hold. */
public final class KafkaSettings {
  /** So that a request that was lost can be tried once more. */
  private static final long RETRY_MS = 5_000;

  private KafkaSettings() {}

  /** For updates. Large batches pay for small updates, and the linger bounds their wait. */
  public static Map<String, Object> updateProducer(Connection connection) {
    return producer(
        connection,
        Map.of(
            "batch.size",
            512 * 1024,
            "linger.ms",
            2,
            "buffer.memory",
            64L * 1024 * 1024,
            "send.buffer.bytes",
            -1));
  }

  public static Map<String, Object> commandProducer(Connection connection) {
    return producer(connection, Map.of("linger.ms", 0));
  }

  /** For following the end of a topic. */
  public static Map<String, Object> consumer(Connection connection) {
    return consumer(connection, Map.of());
  }

  /**
   * For jumping to records that exist. A consumer fetches ahead, and a seek takes effect only when
   * that fetch returns, so it must not wait long for more.
   */
  static Map<String, Object> seekingConsumer(Connection connection) {
    return consumer(connection, Map.of("fetch.max.wait.ms", 5));
  }

  public static Map<String, Object> admin(Connection connection) {
    Map<String, Object> settings = common(connection, Map.of());
    KafkaTimeouts.fitAdmin(settings);
    return settings;
  }

  /** How long Kafka may acknowledge nothing: the user's delivery timeout, if there is one. */
  static Duration stall(Connection connection) {
    Map<String, String> given = connection.kafkaProperties();
    long requestMs =
        KafkaTimeouts.number(given, KafkaTimeouts.REQUEST, KafkaTimeouts.DEFAULT_REQUEST_MS);
    long ownMs = Math.max(connection.timeout().toMillis(), requestMs + RETRY_MS);
    return Duration.ofMillis(KafkaTimeouts.number(given, KafkaTimeouts.DELIVERY, ownMs));
  }

  private static Map<String, Object> producer(Connection connection, Map<String, Object> tuning) {
    Map<String, Object> settings = common(connection, tuning);
    KafkaTimeouts.put(settings, KafkaTimeouts.DELIVERY, stall(connection).toMillis());
    KafkaTimeouts.fitProducer(settings);
    settings.put("acks", "all");
    settings.put("key.serializer", ByteArraySerializer.class);
    settings.put("value.serializer", ByteArraySerializer.class);
    return settings;
  }

  private static Map<String, Object> consumer(Connection connection, Map<String, Object> tuning) {
    Map<String, Object> settings = common(connection, tuning);
    settings.putIfAbsent("receive.buffer.bytes", -1);
    settings.put("isolation.level", "read_committed");
    settings.put("allow.auto.create.topics", false);
    settings.put("enable.auto.commit", false);
    settings.put("auto.offset.reset", "earliest");
    settings.put("key.deserializer", ByteArrayDeserializer.class);
    settings.put("value.deserializer", ByteArrayDeserializer.class);
    return settings;
  }

  private static Map<String, Object> common(Connection connection, Map<String, Object> tuning) {
    Map<String, Object> settings = new HashMap<>(tuning);
    settings.put("enable.metrics.push", false);
    settings.putAll(connection.kafkaProperties());
    settings.put("bootstrap.servers", connection.bootstrap());
    return settings;
  }
}
