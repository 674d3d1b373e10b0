package io.fedstream.client.rounds;

import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.client.broker.TopicView;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Ids;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * The receipts topic, by task and client. It keeps the newest receipts that fit a sixteenth of the
 * heap, and reads the topic again only for a round of which it has dropped some. Safe for many
 * threads.
 */
public final class ReceiptTable {
  private static final int MAX_PER_CLIENT = 32;
  private static final int ENTRY_BYTES = 400;

  private record Owner(String task, String client) {}

  /** A second receipt for one record corrects the first. */
  private record Subject(Owner owner, long round, Position position) {
    static Subject of(Receipt receipt) {
      return new Subject(
          new Owner(receipt.getTask(), receipt.getClient()),
          receipt.getRound(),
          receipt.getPosition());
    }
  }

  private final Broker broker;
  private final TopicView view;
  private final long maxBytes;
  private final Object scanning = new Object();

  private final Map<Subject, Receipt> oldestFirst = new LinkedHashMap<>();
  private final Map<Owner, List<Receipt>> byOwner = new HashMap<>();
  private final Set<RoundId> incomplete = new HashSet<>();
  private long bytes;

  ReceiptTable(Broker broker) {
    this(broker, Runtime.getRuntime().maxMemory() / 16);
  }

  public ReceiptTable(Broker broker, long maxBytes) {
    this.broker = broker;
    this.maxBytes = maxBytes;
    this.view = TopicView.fromStart(broker, Topic.RECEIPTS);
    view.listen(record -> decode(record).ifPresent(this::add));
  }

  public TopicView view() {
    return view;
  }

  /** The client's newest, in any round, as far as the view has read. */
  public synchronized List<Receipt> known(String task, String client) {
    return List.copyOf(byOwner.getOrDefault(new Owner(task, client), List.of()));
  }

  /** Oldest first. Covers every receipt that was written before the call. */
  public List<Receipt> of(RoundId round, String client) {
    view.catchUp();
    synchronized (this) {
      List<Receipt> held =
          known(round.task(), client).stream().filter(r -> isIn(round, r)).toList();
      if (!incomplete.contains(round)
          || held.stream().anyMatch(r -> r.getAccepted() && !r.getScore())) {
        return held;
      }
    }
    return scan(round, client);
  }

  private List<Receipt> scan(RoundId round, String client) {
    Map<Position, Receipt> byRecord = new LinkedHashMap<>();
    synchronized (scanning) {
      try (TopicReader reader = TopicReader.seeking(broker, Topic.RECEIPTS)) {
        reader.forEach(
            record ->
                Optional.of(record)
                    .filter(candidate -> Records.hasKey(candidate, client))
                    .flatMap(ReceiptTable::decode)
                    .filter(r -> isIn(round, r))
                    .ifPresent(receipt -> byRecord.put(receipt.getPosition(), receipt)));
      }
    }
    return List.copyOf(byRecord.values());
  }

  /** An update for the current round has none in its receipt, if no round was open. */
  private static boolean isIn(RoundId round, Receipt receipt) {
    return receipt.getTask().equals(round.task())
        && receipt.hasRound()
        && receipt.getRound() == round.number();
  }

  private static Optional<Receipt> decode(ConsumerRecord<byte[], byte[]> record) {
    return Records.decode(record, Receipt.getDefaultInstance())
        .filter(
            r ->
                r.getRound() >= 0
                    && !r.getTask().isEmpty()
                    && r.getTaskBytes().size() <= Ids.MAX_BYTES);
  }

  private synchronized void add(Receipt receipt) {
    Subject subject = Subject.of(receipt);
    Optional.ofNullable(oldestFirst.get(subject)).ifPresent(this::remove);
    oldestFirst.put(subject, receipt);
    bytes += size(receipt);
    List<Receipt> own = byOwner.computeIfAbsent(subject.owner(), unused -> new ArrayList<>(1));
    own.add(receipt);
    if (own.size() > MAX_PER_CLIENT) {
      // One site's many rejections must not send the others' questions to the topic.
      own.stream()
          .filter(old -> isOutdated(old, own))
          .findFirst()
          .ifPresentOrElse(this::remove, () -> forget(own.get(0)));
    }
    while (bytes > maxBytes) {
      forget(oldestFirst.values().iterator().next());
    }
  }

  private static boolean isOutdated(Receipt receipt, List<Receipt> own) {
    return !receipt.getClosesClient()
        && own.subList(own.indexOf(receipt) + 1, own.size()).stream()
            .anyMatch(
                later ->
                    later.getRound() == receipt.getRound()
                        && later.getScore() == receipt.getScore());
  }

  private void forget(Receipt receipt) {
    if (receipt.hasRound()) {
      incomplete.add(new RoundId(receipt.getTask(), receipt.getRound()));
    }
    remove(receipt);
  }

  private void remove(Receipt receipt) {
    Subject subject = Subject.of(receipt);
    oldestFirst.remove(subject);
    bytes -= size(receipt);
    byOwner.computeIfPresent(
        subject.owner(), (owner, own) -> own.remove(receipt) && own.isEmpty() ? null : own);
  }

  private static long size(Receipt receipt) {
    return ENTRY_BYTES + 2L * receipt.getSerializedSize();
  }
}
