package io.fedstream.aggregate;

import io.fedstream.tensor.Bytes;
import java.util.function.Consumer;

/** Reduces updates that are handed over one at a time, when a round closes. */
public interface Gathering {
  /** The arrays are indexed by the plan's outputs. A mean divides by the total of the divisors. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Update(String client, Bytes[] contents, double[] weights, double[] divisors) {}

  /** How much of the updates may be kept, and how to have each of them added once more. */
  record Room(long bytes, Runnable addAllAgain) {
    public static final int LEAST_BYTES_EACH = 1 << 18;
  }

  /** The update is not read after this returns. */
  void add(Update update);

  /** Queues the steps that are left. */
  void finish(Work work, Consumer<Reduced> receiver);
}
