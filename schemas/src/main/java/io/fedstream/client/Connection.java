package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.wire.Topic;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Where a cluster is, and how to talk to it. Immutable; it opens nothing by itself. */
@PublicApi
public final class Connection {
  private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(60);
  private static final Duration MAX_TIMEOUT = Duration.ofDays(365);

  private final String bootstrap;
  private final String prefix;
  private final Map<String, String> kafkaProperties;
  private final Duration timeout;
  private final @Nullable Path journalFolder;

  private Connection(
      String bootstrap,
      String prefix,
      Map<String, String> kafkaProperties,
      Duration timeout,
      @Nullable Path journalFolder) {
    this.bootstrap = bootstrap;
    this.prefix = prefix;
    this.kafkaProperties = kafkaProperties;
    this.timeout = timeout;
    this.journalFolder = journalFolder;
  }

  /** To the brokers at {@code host:port,host:port}, with the prefix {@code fedstream}. */
  public static Connection to(String bootstrap) {
    return new Connection(bootstrap.strip(), Topic.DEFAULT_PREFIX, Map.of(), DEFAULT_TIMEOUT, null);
  }

  public Connection withPrefix(String prefix) {
    return new Connection(
        bootstrap, Topic.checkPrefix(prefix), kafkaProperties, timeout, journalFolder);
  }

  /** Settings for every Kafka client. They override our tuning, but not our guarantees. */
  public Connection withKafkaProperties(Map<String, String> properties) {
    return new Connection(bootstrap, prefix, Map.copyOf(properties), timeout, journalFolder);
  }

  /** How long to wait for one answer, receipt or outcome. 60 seconds by default. */
  public Connection withTimeout(Duration timeout) {
    if (timeout.isNegative() || timeout.isZero() || timeout.compareTo(MAX_TIMEOUT) > 0) {
      throw FedstreamException.invalid("the timeout must be above 0 and at most 365 days");
    }
    return new Connection(bootstrap, prefix, kafkaProperties, timeout, journalFolder);
  }

  /**
   * Has a {@link Sender} note in this folder which chunks Kafka has acknowledged, so that it skips
   * them after an interruption, even in another process. If it cannot write there, it sends all.
   */
  public Connection withJournal(Path folder) {
    return new Connection(bootstrap, prefix, kafkaProperties, timeout, folder);
  }

  public String bootstrap() {
    return bootstrap;
  }

  public String prefix() {
    return prefix;
  }

  public Duration timeout() {
    return timeout;
  }

  Optional<Path> journalFolder() {
    return Optional.ofNullable(journalFolder);
  }

  @InternalApi
  public Map<String, String> kafkaProperties() {
    return kafkaProperties;
  }
}
