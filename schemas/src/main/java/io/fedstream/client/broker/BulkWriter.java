package io.fedstream.client.broker;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.TimeoutException;

/**
 * A producer that gives up only when Kafka acknowledges nothing for too long. Kafka's own delivery
 * timeout also counts the time that a record waits behind others, which a slow link or a quota
 * makes as long as the whole transfer. Safe for many threads, and usable again after a stall.
 */
public final class BulkWriter implements AutoCloseable {
  private static final long CHECK_INTERVAL_MS = 250;

  private final Broker broker;
  private final Map<String, Object> settings;
  private final Duration patience;
  private Watched current;

  public BulkWriter(Broker broker) {
    this.broker = broker;
    this.settings = broker.call(() -> KafkaSettings.updateProducer(broker.connection()));
    this.patience = KafkaSettings.stall(broker.connection());
    KafkaTimeouts.put(settings, KafkaTimeouts.DELIVERY, Integer.MAX_VALUE);
    this.current = new Watched();
  }

  /** Blocks only while the buffer is full. The callback hears of a failure before the future. */
  public Future<RecordMetadata> send(ProducerRecord<byte[], byte[]> record, Callback callback) {
    return broker.call(() -> usable().send(record, callback));
  }

  public Future<RecordMetadata> send(ProducerRecord<byte[], byte[]> record) {
    return send(record, (written, failure) -> {});
  }

  public void flush() {
    broker.call(
        () -> {
          Watched watched = latest();
          watched.producer.flush();
          return watched;
        });
  }

  /** Drops what is queued. */
  @Override
  public synchronized void close() {
    current.close();
  }

  private synchronized Watched latest() {
    return current;
  }

  private synchronized Watched usable() {
    if (current.stalled && !current.closed) {
      current = new Watched();
    }
    return current;
  }

  /** One producer. Closing it is the only way to fail the records that it holds. */
  private final class Watched {
    final Producer<byte[], byte[]> producer = broker.call(() -> new KafkaProducer<>(settings));
    final AtomicInteger unanswered = new AtomicInteger();
    volatile Deadline progress = new Deadline(patience);
    volatile boolean stalled;
    volatile boolean closed;

    Watched() {
      checkLater();
    }

    Future<RecordMetadata> send(ProducerRecord<byte[], byte[]> record, Callback callback) {
      if (unanswered.get() == 0) {
        progress = new Deadline(patience);
      }
      unanswered.incrementAndGet();
      CompletableFuture<RecordMetadata> written = new CompletableFuture<>();
      try {
        var unused =
            producer.send(
                record,
                (metadata, failure) -> {
                  progress = new Deadline(patience);
                  unanswered.decrementAndGet();
                  Exception cause = failure != null && stalled ? stall() : failure;
                  try {
                    callback.onCompletion(metadata, cause);
                  } finally {
                    var unusedFirst =
                        cause == null
                            ? written.complete(metadata)
                            : written.completeExceptionally(cause);
                  }
                });
      } catch (KafkaException | IllegalStateException e) {
        unanswered.decrementAndGet();
        throw stalled ? stall() : e;
      }
      return written;
    }

    void close() {
      closed = true;
      producer.close(Duration.ZERO);
    }

    private void checkLater() {
      CompletableFuture.delayedExecutor(CHECK_INTERVAL_MS, MILLISECONDS, Runnable::run)
          .execute(this::check);
    }

    private void check() {
      if (unanswered.get() > 0 && progress.passed()) {
        stalled = true;
        new Thread(() -> producer.close(Duration.ZERO), "fedstream-stalled-writer").start();
      } else if (!closed) {
        checkLater();
      }
    }

    private TimeoutException stall() {
      return new TimeoutException("nothing was acknowledged for " + patience.toSeconds() + " s");
    }
  }
}
