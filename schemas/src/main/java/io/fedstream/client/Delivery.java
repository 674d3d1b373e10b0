package io.fedstream.client;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Receipt;
import java.time.Duration;
import java.util.Optional;

/** How a {@link Sender}'s updates reach the job: through Kafka, or through a gateway. */
interface Delivery extends AutoCloseable {
  /** May return before Kafka has the update. */
  void send(Update update, Progress progress);

  void flush();

  /** Empty if no receipt comes within {@code patience} of Kafka's acknowledgement. */
  Optional<Receipt> exchange(
      Update update, Progress progress, Duration patience, boolean expectsReceipt);

  /** Drops what is queued. */
  @Override
  void close();

  static boolean lostChunks(Receipt receipt) {
    return receipt.getCause() == Cause.EVICTED || receipt.getCause() == Cause.INCOMPLETE;
  }

  static boolean spentUploadId(Receipt receipt) {
    return receipt.getCause() == Cause.CHUNK_CONFLICT && !receipt.getClosesClient();
  }
}
