package io.fedstream.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.broker.KafkaConfigFile;
import io.fedstream.client.broker.KafkaTimeouts;
import io.fedstream.proto.Code;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.wire.Topic;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.CommonClientConfigs;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;

/** The settings of every Kafka client in the job, and the way between its records and ours. */
public record KafkaAccess(String bootstrap, String prefix, @Nullable String configFile)
    implements Serializable {
  private static final byte[] EMPTY = {};

  /** The file may change socket buffers, but no setting that a method below fixes. */
  public static KafkaAccess of(String bootstrap, String prefix, @Nullable Path configFile) {
    return new KafkaAccess(
        bootstrap, prefix, configFile == null ? null : configFile.toAbsolutePath().toString());
  }

  /** Puts a Kafka failure into one sentence. {@code doing} is as in "read the topics". */
  public FedstreamException explain(String doing, KafkaException failure) {
    Throwable root = failure;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    return new FedstreamException(
        Code.UNAVAILABLE,
        "could not " + doing + " at " + Text.quote(bootstrap) + ": " + root.getMessage(),
        failure);
  }

  public String name(Topic topic) {
    return topic.named(prefix);
  }

  Admin admin() {
    Properties properties = common();
    properties.putIfAbsent(CommonClientConfigs.REQUEST_TIMEOUT_MS_CONFIG, "15000");
    properties.putIfAbsent(CommonClientConfigs.DEFAULT_API_TIMEOUT_MS_CONFIG, "30000");
    KafkaTimeouts.fitAdmin(properties);
    return Admin.create(properties);
  }

  public Properties consumer() {
    Properties properties = common();
    properties.setProperty(ConsumerConfig.ISOLATION_LEVEL_CONFIG, "read_committed");
    properties.setProperty(ConsumerConfig.AUTO_OFFSET_RESET_CONFIG, "none");
    properties.setProperty(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, "false");
    properties.setProperty(ConsumerConfig.ALLOW_AUTO_CREATE_TOPICS_CONFIG, "false");
    return properties;
  }

  /** Idempotence keeps a partition's records in order across retries, which markers rely on. */
  public Properties producer(int lingerMs) {
    Properties properties = common();
    String bytes = ByteArraySerializer.class.getName();
    properties.setProperty(ProducerConfig.KEY_SERIALIZER_CLASS_CONFIG, bytes);
    properties.setProperty(ProducerConfig.VALUE_SERIALIZER_CLASS_CONFIG, bytes);
    properties.setProperty(ProducerConfig.ACKS_CONFIG, "all");
    properties.setProperty(ProducerConfig.ENABLE_IDEMPOTENCE_CONFIG, "true");
    properties.setProperty(ProducerConfig.LINGER_MS_CONFIG, Integer.toString(lingerMs));
    properties.setProperty(ProducerConfig.BATCH_SIZE_CONFIG, "131072");
    KafkaTimeouts.fitProducer(properties);
    return properties;
  }

  private Properties common() {
    Properties properties = new Properties();
    // Kafka's fixed socket buffers cost a third of the throughput; the system's grow as needed.
    properties.setProperty(CommonClientConfigs.RECEIVE_BUFFER_CONFIG, "-1");
    properties.setProperty(CommonClientConfigs.SEND_BUFFER_CONFIG, "-1");
    properties.setProperty(CommonClientConfigs.ENABLE_METRICS_PUSH_CONFIG, "false");
    if (configFile != null) {
      properties.putAll(KafkaConfigFile.read(Path.of(configFile)));
    }
    properties.setProperty(CommonClientConfigs.BOOTSTRAP_SERVERS_CONFIG, bootstrap);
    return properties;
  }

  public ProducerRecord<byte[], byte[]> toKafka(OutRecord record) {
    ProducerRecord<byte[], byte[]> out =
        new ProducerRecord<>(
            name(record.topic()), record.partition(), record.key().getBytes(UTF_8), record.value());
    record.headers().forEach(h -> out.headers().add(h.getKey(), h.getValue().getBytes(UTF_8)));
    return out;
  }

  public static LogRecord fromKafka(ConsumerRecord<byte[], byte[]> record) {
    List<LogRecord.Header> headers = new ArrayList<>();
    for (Header header : record.headers()) {
      headers.add(new LogRecord.Header(header.key(), header.value()));
    }
    byte[] value = record.value() == null ? EMPTY : record.value();
    return new LogRecord(
        record.partition(), record.offset(), record.timestamp(), record.key(), value, headers);
  }
}
