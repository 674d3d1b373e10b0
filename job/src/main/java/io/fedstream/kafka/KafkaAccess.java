package io.fedstream.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Throwables;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.KafkaConfigFile;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.proto.Code;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.wire.Topic;
import java.io.Serializable;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;

/** The settings of every Kafka client in the job, and the way between its records and ours. */
public record KafkaAccess(String bootstrap, String prefix, @Nullable String configFile)
    implements Serializable {
  private static final byte[] EMPTY = {};
  private static final Duration DELIVERY_PATIENCE = Duration.ofMinutes(2);

  /** The file may change socket buffers, but no setting that a method below fixes. */
  public static KafkaAccess of(String bootstrap, String prefix, @Nullable Path configFile) {
    return new KafkaAccess(
        bootstrap, prefix, configFile == null ? null : configFile.toAbsolutePath().toString());
  }

  /** Puts a Kafka failure into one sentence. {@code doing} is as in "read the topics". */
  public FedstreamException explain(String doing, KafkaException failure) {
    Throwable root = Throwables.getRootCause(failure);
    return new FedstreamException(
        Code.UNAVAILABLE,
        "could not " + doing + " at " + Text.quote(bootstrap) + ": " + root.getMessage(),
        failure);
  }

  public String name(Topic topic) {
    return topic.named(prefix);
  }

  /** For the Java client, with the job's login. */
  public Connection connection() {
    return connection(Map.of(), Map.of());
  }

  Admin admin() {
    var quick = Map.of("request.timeout.ms", "15000", "default.api.timeout.ms", "30000");
    return Admin.create(KafkaSettings.admin(connection(quick, Map.of())));
  }

  /** A lost offset is an error. */
  public Map<String, Object> consumer() {
    Map<String, Object> settings = KafkaSettings.consumer(connection());
    settings.put("auto.offset.reset", "none");
    return settings;
  }

  /** Idempotence keeps a partition's records in order across retries, which markers rely on. */
  public Properties producer(int lingerMs) {
    var fixed =
        Map.of(
            "enable.idempotence",
            "true",
            "linger.ms",
            Integer.toString(lingerMs),
            "batch.size",
            "131072");
    Properties properties = new Properties();
    properties.putAll(
        KafkaSettings.commandProducer(connection(Map.of(), fixed).withTimeout(DELIVERY_PATIENCE)));
    return properties;
  }

  private Connection connection(Map<String, String> defaults, Map<String, String> fixed) {
    Map<String, String> settings = new HashMap<>(defaults);
    // Kafka's fixed socket buffers cost a third of the throughput; the system's grow as needed.
    settings.putAll(Map.of("receive.buffer.bytes", "-1", "send.buffer.bytes", "-1"));
    if (configFile != null) {
      settings.putAll(KafkaConfigFile.read(Path.of(configFile)));
    }
    settings.putAll(fixed);
    return Connection.to(bootstrap).withPrefix(prefix).withKafkaProperties(settings);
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
