package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.client.gateway.GatewayLogin;
import io.fedstream.secure.SecurePolicy;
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
  private final @Nullable GatewayLogin gateway;
  private final @Nullable SecurePolicy policy;

  private Connection(
      String bootstrap,
      String prefix,
      Map<String, String> kafkaProperties,
      Duration timeout,
      @Nullable Path journalFolder,
      @Nullable GatewayLogin gateway,
      @Nullable SecurePolicy policy) {
    this.policy = policy;
    this.gateway = gateway;
    this.bootstrap = bootstrap;
    this.prefix = prefix;
    this.kafkaProperties = kafkaProperties;
    this.timeout = timeout;
    this.journalFolder = journalFolder;
  }

  /**
   * To the brokers at {@code host:port,host:port}, with the prefix {@code fedstream}, or to the
   * gateway at {@code https://host}.
   */
  public static Connection to(String address) {
    String bare = address.strip();
    return new Connection(
        bare,
        Topic.DEFAULT_PREFIX,
        Map.of(),
        DEFAULT_TIMEOUT,
        null,
        GatewayLogin.isUrl(bare) ? GatewayLogin.at(bare) : null,
        null);
  }

  /** What {@code fedstream invite} printed. It names the task and the client. */
  public Connection withToken(String token) {
    return new Connection(
        bootstrap,
        prefix,
        kafkaProperties,
        timeout,
        journalFolder,
        requireGateway("a token").withToken(token),
        policy);
  }

  /** Trusts the certificates in this PEM file, in place of Java's, to vouch for the gateway. */
  public Connection withCertificateAuthority(Path pemFile) {
    return new Connection(
        bootstrap,
        prefix,
        kafkaProperties,
        timeout,
        journalFolder,
        requireGateway("a CA file").withAuthority(pemFile),
        policy);
  }

  public Connection withPrefix(String prefix) {
    return new Connection(
        bootstrap,
        Topic.checkPrefix(prefix),
        kafkaProperties,
        timeout,
        journalFolder,
        gateway,
        policy);
  }

  /** Settings for every Kafka client. They override our tuning, but not our guarantees. */
  public Connection withKafkaProperties(Map<String, String> properties) {
    return new Connection(
        bootstrap, prefix, Map.copyOf(properties), timeout, journalFolder, gateway, policy);
  }

  /** How long to wait for one answer, receipt or outcome. 60 seconds by default. */
  public Connection withTimeout(Duration timeout) {
    if (timeout.isNegative() || timeout.isZero() || timeout.compareTo(MAX_TIMEOUT) > 0) {
      throw FedstreamException.invalid("the timeout must be above 0 and at most 365 days");
    }
    return new Connection(
        bootstrap, prefix, kafkaProperties, timeout, journalFolder, gateway, policy);
  }

  /**
   * Has a {@link Sender} note in this folder which chunks Kafka has acknowledged, so that it skips
   * them after an interruption, even in another process. If it cannot write there, it sends all.
   */
  public Connection withJournal(Path folder) {
    return new Connection(bootstrap, prefix, kafkaProperties, timeout, folder, gateway, policy);
  }

  /**
   * Reads the policy file of a secure task. A {@link Client} or a {@link Sender} then masks all
   * that it sends, and sends nothing to another task, and a {@link Coordinator} starts its rounds
   * under it.
   */
  public Connection withPolicy(Path file) {
    return new Connection(
        bootstrap,
        prefix,
        kafkaProperties,
        timeout,
        journalFolder,
        gateway,
        SecurePolicy.read(file));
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

  @InternalApi
  public Optional<SecurePolicy> policy() {
    return Optional.ofNullable(policy);
  }

  Optional<Path> journalFolder() {
    return Optional.ofNullable(journalFolder);
  }

  @InternalApi
  public Map<String, String> kafkaProperties() {
    return kafkaProperties;
  }

  /** Empty for a connection straight to Kafka. */
  @InternalApi
  public Optional<GatewayLogin> gateway() {
    return Optional.ofNullable(gateway);
  }

  private GatewayLogin requireGateway(String what) {
    return gateway()
        .orElseThrow(
            () ->
                FedstreamException.invalid(
                    what + " is for a gateway, whose address starts with https://"));
  }
}
