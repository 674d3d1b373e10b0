package io.fedstream.client;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Receipt;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;

/** How a {@link Sender}'s updates reach the job: through Kafka, or through a gateway. */
interface Delivery extends AutoCloseable {
  static Delivery open(Connection connection, Consumer<String> notes) {
    return connection.gateway().isPresent()
        ? new GatewayDelivery(connection, notes)
        : new KafkaDelivery(connection, notes);
  }

  /** May return before Kafka has the update, but has then read all of it. */
  void send(Update update, Progress progress);

  void flush();

  /** Empty if no receipt comes within {@code patience} of Kafka's acknowledgement. */
  Optional<Receipt> exchange(
      Update update, Progress progress, Duration patience, boolean expectsReceipt);

  /**
   * As {@link #exchange}, in as few round trips as can be. A broken connection may then turn the
   * receipt of an update that counts into DUPLICATE.
   */
  default Optional<Receipt> exchangeQuickly(
      Update update, Duration patience, boolean expectsReceipt) {
    return exchange(update, Progress.NONE, patience, expectsReceipt);
  }

  /** Drops what is queued. */
  @Override
  void close();

  static boolean spentUploadId(Receipt receipt) {
    return receipt.getCause() == Cause.CHUNK_CONFLICT && !receipt.getClosesClient();
  }
}
