package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.OpenTransactions;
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

/**
 * Writes updates to Kafka, in chunks where needed. Safe for many threads and clients. Sending an
 * update again is harmless: it resumes an unfinished upload, and a client counts once. With {@link
 * Connection#withJournal} it also skips the chunks that Kafka has acknowledged.
 */
@PublicApi
public final class Sender implements AutoCloseable {
  private static final Set<Cause> CHUNKS_LOST = Set.of(Cause.EVICTED, Cause.INCOMPLETE);

  private final Connection connection;
  private final Consumer<String> notes;
  private final Broker broker;
  private final BulkWriter writer;
  private final Pool<TopicReader> receipts;
  private final AtomicReference<@Nullable Exception> unreported = new AtomicReference<>();

  public Sender(Connection connection) {
    this(connection, note -> {});
  }

  /** {@code notes} gets a sentence whenever chunks are skipped or sent again. */
  public Sender(Connection connection, Consumer<String> notes) {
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

  /**
   * Queues an update, and blocks only while the buffer is full. Call {@link #flush} before
   * completing the round. If Kafka fails to take an update, a later call throws.
   */
  public void send(Update update) {
    send(update, Progress.NONE);
  }

  /** {@code progress} hears of the bytes that Kafka has acknowledged. */
  public void send(Update update, Progress progress) {
    UpdateRecords records = new UpdateRecords(connection, update);
    write(records, journalOf(records), progress);
  }

  /** Waits until Kafka has acknowledged every update that was queued. */
  public void flush() {
    writer.flush();
    throwUnreported();
  }

  /** Sends an update, and waits for the job's verdict. A rejection is a receipt too. */
  public Receipt deliver(Update update) {
    return deliver(update, Progress.NONE, connection.timeout())
        .orElseThrow(
            () ->
                OpenTransactions.explain(
                    connection,
                    new Deadline(connection.timeout())
                        .missed(
                            "Kafka has the update of client "
                                + Text.quote(update.client())
                                + ", but no receipt came")));
  }

  /**
   * Empty if no receipt comes within {@code patience} of Kafka's acknowledgement: the round has not
   * started, it sends receipts only for rejections, or the job is behind.
   *
   * <p>All chunks are sent again, under a new upload id, after CHUNK_CONFLICT, and if some were
   * skipped and the job has dropped them or stays silent.
   */
  public Optional<Receipt> deliver(Update update, Progress progress, Duration patience) {
    return exchange(update, progress, patience, true);
  }

  /** As {@link #deliver}, where no receipt is due: silence is no reason to send again. */
  public Optional<Receipt> offer(Update update, Progress progress, Duration patience) {
    return exchange(update, progress, patience, false);
  }

  /** Flushes first. An interrupted thread drops what is queued instead. */
  @Override
  public void close() {
    boolean interrupted = Thread.interrupted();
    try {
      if (!interrupted) {
        flush();
      }
    } finally {
      interrupted |= Thread.interrupted();
      writer.close();
      receipts.close();
      broker.close();
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private Optional<Receipt> exchange(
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
          if (resumes && receipt.map(Sender::lostChunks).orElse(expectsReceipt)) {
            notes.accept("the job may lack the skipped chunks, so all are sent again");
            // After silence, a late receipt for the first attempt will do.
            ReceiptSearch again = receipt.isEmpty() ? search : new ReceiptSearch(update);
            receipt = reader.await(resend(again, progress), new Deadline(patience));
          }
          if (receipt.filter(Sender::spentUploadId).isPresent()) {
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
    return CHUNKS_LOST.contains(receipt.getCause());
  }

  private static boolean spentUploadId(Receipt receipt) {
    return receipt.getCause() == Cause.CHUNK_CONFLICT && !receipt.getClosesClient();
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
