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
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The access topic: every token's hash, and what it stands for. Safe for many threads. */
public final class Invitations implements AutoCloseable {
  private static final String TOKEN_PREFIX = "fs_";
  private static final int TOKEN_BYTES = 32;

  private final Broker broker;
  private final TopicView view;
  private final Pool<BulkWriter> writers;
  private final Map<String, Invitation> byHash = new ConcurrentHashMap<>();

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
    byte[] random = new byte[TOKEN_BYTES];
    new SecureRandom().nextBytes(random);
    String token = TOKEN_PREFIX + Base64.getUrlEncoder().withoutPadding().encodeToString(random);
    Instant now = Instant.now();
    Invitation invitation =
        new Invitation(
            hash(token),
            Ids.check("the task name", task),
            Ids.check("the client id", client),
            role,
            now,
            now.plus(lifetime),
            false);
    write(Map.of(invitation.tokenHash(), invitation.toGrant().build()));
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
                Collectors.toMap(
                    Invitation::tokenHash, one -> one.toGrant().setRevoked(true).build())));
    return own.stream().filter(one -> one.isValid(Instant.now())).count();
  }

  /** By task, client and age. */
  public List<Invitation> all() {
    view.catchUp();
    return byHash.values().stream()
        .sorted(
            Comparator.comparing(Invitation::task)
                .thenComparing(Invitation::client)
                .thenComparing(Invitation::created))
        .toList();
  }

  /** Covers every invitation and revocation before the call, and throws if Kafka cannot tell. */
  public Optional<Invitation> find(String token) {
    view.catchUp();
    return Optional.ofNullable(byHash.get(hash(token)));
  }

  /** The same invitation, as far as the view has read. */
  public Invitation latest(Invitation earlier) {
    return byHash.getOrDefault(earlier.tokenHash(), earlier);
  }

  @Override
  public void close() {
    view.close();
    writers.close();
    broker.close();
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
