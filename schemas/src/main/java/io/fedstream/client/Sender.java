package io.fedstream.client;

import io.fedstream.PublicApi;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.proto.Receipt;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends updates and scores to Kafka or a gateway, in chunks where needed. Safe for many threads and
 * clients. Sending an update again is harmless: it resumes an unfinished upload, and a client
 * counts once. With {@link Connection#withJournal} it also skips the chunks that Kafka has
 * acknowledged. If the open round asks for compression, it compresses a whole model. With {@link
 * Connection#withPolicy} it waits for the round and its holders, and masks all.
 */
@PublicApi
public final class Sender implements AutoCloseable {
  private final Connection connection;
  private final Delivery delivery;
  private final Consumer<String> notes;
  private final Compressor compressor;
  private @Nullable SiteLink reader;
  private boolean isClosed;

  public Sender(Connection connection) {
    this(connection, note -> {});
  }

  /**
   * {@code notes} gets a sentence whenever chunks are skipped or sent again, or an update cannot be
   * compressed.
   */
  public Sender(Connection connection, Consumer<String> notes) {
    this.connection = connection;
    this.delivery = Delivery.open(connection, notes);
    this.notes = notes;
    this.compressor = new Compressor(this::reader, notes);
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
    Compressor.Prepared prepared = prepare(update);
    delivery.send(prepared.update(), progress);
    prepared.onSent().run();
  }

  /** Waits until Kafka has acknowledged every update that was queued. */
  public void flush() {
    delivery.flush();
  }

  /** Sends an update, and waits for the job's verdict. A rejection is a receipt too. */
  public Receipt deliver(Update update) {
    return deliver(update, Progress.NONE, connection.timeout())
        .orElseThrow(
            () ->
                OpenTransactions.explain(
                    connection,
                    new Deadline(connection.timeout())
                        .missed("Kafka has " + update.subject() + ", but no receipt came")));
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

  private Optional<Receipt> exchange(
      Update update, Progress progress, Duration patience, boolean expectsReceipt) {
    Compressor.Prepared prepared = prepare(update);
    Optional<Receipt> receipt =
        delivery.exchange(prepared.update(), progress, patience, expectsReceipt);
    prepared.onSent().run();
    receipt.ifPresent(prepared.onReceipt());
    return receipt;
  }

  private Compressor.Prepared prepare(Update update) {
    return connection
        .policy()
        .map(policy -> new Masking(policy, this::reader).mask(update))
        .orElseGet(() -> compressor.prepare(update));
  }

  private synchronized SiteLink reader() {
    if (isClosed) {
      throw new IllegalStateException("the sender is closed");
    }
    if (reader == null) {
      reader = new SiteLink(connection, notes);
    }
    return reader;
  }

  private synchronized void closeReader() {
    isClosed = true;
    if (reader != null) {
      reader.close();
    }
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
      delivery.close();
      closeReader();
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
