package io.fedstream.gateway.access;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicView;
import io.fedstream.gateway.proto.Grant;
import io.fedstream.proto.Code;
import io.fedstream.wire.Ids;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.security.SecureRandom;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The access topic: every token's hash, and what it stands for. Safe for many threads. */
public final class Invitations implements AutoCloseable {
  private static final String TOKEN_PREFIX = "fs_";
  private static final int TOKEN_BYTES = 32;
  private static final Instant NEVER = Instant.parse("9999-01-01T00:00:00Z");

  private final Broker broker;
  private final TopicView view;
  private final Pool<BulkWriter> writers;
  private final Map<String, Invitation> byHash = new ConcurrentHashMap<>();
  private final Map<String, Invitation> operators = new ConcurrentHashMap<>();

  public Invitations(Connection connection) {
    broker = new Broker(connection);
    writers = new Pool<>(() -> new BulkWriter(broker), BulkWriter::close);
    view = TopicView.fromStart(broker, Topic.ACCESS);
    view.listen(this::apply);
  }

  public TopicView view() {
    return view;
  }

  /** Returns the token, which is kept nowhere. */
  public String invite(String task, String client, Role role, Duration lifetime) {
    return grant(task, client, role, Instant.now().plus(lifetime), "");
  }

  /**
   * As {@link #invite}, for a token that ends no later than the issuer's. The operator's own ends
   * with this object, but it has Kafka's rights, and so its invitations last.
   */
  public String inviteFor(
      Invitation issuer, String task, String client, Role role, Duration lifetime) {
    Instant expires = Collections.min(List.of(Instant.now().plus(lifetime), issuer.expires()));
    return grant(task, client, role, expires, issuer.isOperator() ? "" : issuer.tokenHash());
  }

  /** Returns a token for every task. Kafka is not told, so it holds only for this object. */
  public String admitOperator() {
    String token = newToken();
    operators.put(
        hash(token),
        new Invitation(
            hash(token),
            Invitation.EVERY_TASK,
            "operator",
            Role.COORDINATOR,
            Instant.now(),
            NEVER,
            false,
            ""));
    return token;
  }

  /** Returns how many tokens were valid. NOT_FOUND if the client was never invited. */
  public long revoke(String task, String client) {
    List<Invitation> own =
        all().stream()
            .filter(one -> one.task().equals(task) && one.client().equals(client))
            .toList();
    if (own.isEmpty()) {
      throw new FedstreamException(
          Code.NOT_FOUND,
          "client " + Text.quote(client) + " was never invited to task " + Text.quote(task));
    }
    write(
        own.stream()
            .filter(one -> !one.revoked())
            .collect(
                Collectors.toMap(Invitation::tokenHash, one -> one.asRevoked().toGrant().build())));
    return own.stream().filter(one -> one.isValid(Instant.now())).count();
  }

  /** By task, client and age. */
  public List<Invitation> all() {
    view.catchUp();
    return byHash.values().stream()
        .map(this::latest)
        .sorted(
            Comparator.comparing(Invitation::task)
                .thenComparing(Invitation::client)
                .thenComparing(Invitation::created))
        .toList();
  }

  /** Those of one task that are valid, as far as the view has read. */
  public Stream<Invitation> valid(String task) {
    Instant now = Instant.now();
    return byHash.values().stream()
        .filter(one -> one.task().equals(task) && latest(one).isValid(now));
  }

  /** Covers every invitation and revocation before the call, and throws if Kafka cannot tell. */
  public Optional<Invitation> find(String token) {
    view.catchUp();
    String hash = hash(token);
    return Optional.ofNullable(operators.getOrDefault(hash, byHash.get(hash))).map(this::latest);
  }

  /** The same invitation, as far as the view has read. */
  public Invitation latest(Invitation earlier) {
    Invitation own = byHash.getOrDefault(earlier.tokenHash(), earlier);
    Invitation issuer = byHash.get(own.issuer());
    boolean isBacked = own.issuer().isEmpty() || (issuer != null && !issuer.revoked());
    return isBacked ? own : own.asRevoked();
  }

  @Override
  public void close() {
    view.close();
    writers.close();
    broker.close();
  }

  private String grant(String task, String client, Role role, Instant expires, String issuer) {
    String token = newToken();
    Invitation invitation =
        new Invitation(
            hash(token),
            Ids.check("the task name", task),
            Ids.check("the client id", client),
            role,
            Instant.now(),
            expires,
            false,
            issuer);
    write(Map.of(invitation.tokenHash(), invitation.toGrant().build()));
    return token;
  }

  private static String newToken() {
    byte[] random = new byte[TOKEN_BYTES];
    new SecureRandom().nextBytes(random);
    return TOKEN_PREFIX + Base64.getUrlEncoder().withoutPadding().encodeToString(random);
  }

  private void write(Map<String, Grant> grants) {
    broker.requireTopic(Topic.ACCESS);
    String topic = Topic.ACCESS.named(broker.connection().prefix());
    writers
        .use(
            writer ->
                grants.entrySet().stream()
                    .map(
                        grant ->
                            new ProducerRecord<>(
                                topic,
                                grant.getKey().getBytes(UTF_8),
                                grant.getValue().toByteArray()))
                    .map(writer::send)
                    .toList())
        .forEach(broker::await);
  }

  private void apply(ConsumerRecord<byte[], byte[]> record) {
    String hash = Records.key(record);
    Records.decode(record, Grant.getDefaultInstance())
        .flatMap(grant -> Invitation.of(hash, grant))
        .ifPresent(invitation -> byHash.put(hash, invitation));
  }

  // A token is random, so there is no guessing for a slow hash to hinder.
  private static String hash(String token) {
    return Sha256.of(token.getBytes(UTF_8));
  }
}
