package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.jspecify.annotations.Nullable;

/** Writes updates to their topic, and finds their receipts. */
final class KafkaDelivery implements Delivery {

  private final Connection connection;
  private final Consumer<String> notes;
  private final Broker broker;
  private final BulkWriter writer;
  private final Pool<TopicReader> receipts;
  private final AtomicReference<@Nullable Exception> unreported = new AtomicReference<>();

  KafkaDelivery(Connection connection, Consumer<String> notes) {
    this.notes = notes;
    this.connection = connection;
    this.broker = new Broker(connection);
    try {
      broker.requireTopic(Topic.UPDATES);
      writer = new BulkWriter(broker);
    } catch (FedstreamException e) {
      broker.close();
      throw e;
    }
    receipts = new Pool<>(() -> TopicReader.following(broker, Topic.RECEIPTS), TopicReader::close);
  }

  @Override
  public void send(Update update, Progress progress) {
    UpdateRecords records = new UpdateRecords(connection, update);
    write(records, journalOf(records), progress);
  }

  @Override
  public void flush() {
    writer.flush();
    throwUnreported();
  }

  @Override
  public void close() {
    writer.close();
    receipts.close();
    broker.close();
  }

  @Override
  public Optional<Receipt> exchange(
      Update update, Progress progress, Duration patience, boolean expectsReceipt) {
    UpdateRecords records = new UpdateRecords(connection, update);
    Journal journal = journalOf(records);
    boolean resumes = !journal.acknowledged().isEmpty();
    return receipts.use(
        reader -> {
          reader.seekToEnd();
          ReceiptSearch search = new ReceiptSearch(update);
          search.add(records.uploadId(), positions(write(records, journal, progress)));
          Optional<Receipt> receipt = reader.await(search, new Deadline(patience));
          if (resumes && receipt.map(KafkaDelivery::lostChunks).orElse(expectsReceipt)) {
            notes.accept("the job may lack the skipped chunks, so all are sent again");
            // After silence, a late receipt for the first attempt will do.
            ReceiptSearch again = receipt.isEmpty() ? search : new ReceiptSearch(update);
            receipt = reader.await(resend(again, progress), new Deadline(patience));
          }
          if (receipt.filter(Delivery::spentUploadId).isPresent()) {
            notes.accept("other bytes came under this upload id, so all are sent under a new one");
            receipt =
                reader.await(resend(new ReceiptSearch(update), progress), new Deadline(patience));
          }
          return receipt;
        });
  }

  /**
   * The job ignores an upload id once it has seen a conflict, which anyone who reads the topic can
   * cause. The new one is random, so that it cannot be spoilt in advance.
   */
  private ReceiptSearch resend(ReceiptSearch search, Progress progress) {
    var salted = new UpdateRecords(connection, search.update(), UUID.randomUUID().toString());
    search.add(
        salted.uploadId(), positions(write(salted, Journal.unsaved(salted.size()), progress)));
    return search;
  }

  private static boolean lostChunks(Receipt receipt) {
    return receipt.getCause() == Cause.EVICTED || receipt.getCause() == Cause.INCOMPLETE;
  }

  private Journal journalOf(UpdateRecords records) {
    return connection
        .journalFolder()
        .filter(folder -> records.size() > 1)
        .map(
            folder ->
                Journal.open(
                    folder, records.identity(broker.topicId(Topic.UPDATES)), records.size()))
        .orElseGet(() -> Journal.unsaved(records.size()));
  }

  private List<Future<RecordMetadata>> write(
      UpdateRecords records, Journal journal, Progress progress) {
    int count = records.size();
    BitSet skipped = journal.acknowledged();
    if (!skipped.isEmpty()) {
      notes.accept(
          "resuming: skipped "
              + skipped.cardinality()
              + " of "
              + count
              + " chunks, which Kafka has");
    }
    List<Future<RecordMetadata>> writes = new ArrayList<>(count);
    for (int next = skipped.nextClearBit(0); next < count; next = skipped.nextClearBit(next + 1)) {
      throwUnreported();
      int index = next;
      var record = records.get(index);
      Callback callback =
          onAcknowledged(
              () -> {
                journal.add(index);
                progress.report(records.bytesIn(index + 1), records.bytesIn(count));
              });
      writes.add(writer.send(record, callback));
    }
    return writes;
  }

  private Callback onAcknowledged(Runnable action) {
    return (metadata, failure) -> {
      if (failure == null) {
        action.run();
      } else {
        unreported.compareAndSet(null, failure);
      }
    };
  }

  private void throwUnreported() {
    Exception failure = unreported.getAndSet(null);
    if (failure != null) {
      throw broker.explain(failure);
    }
  }

  private Set<Position> positions(List<Future<RecordMetadata>> writes) {
    Set<Position> positions = new HashSet<>();
    for (Future<RecordMetadata> write : writes) {
      RecordMetadata written = broker.await(write);
      positions.add(
          Position.newBuilder()
              .setPartition(written.partition())
              .setOffset(written.offset())
              .build());
    }
    return positions;
  }
}
