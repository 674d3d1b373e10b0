package io.fedstream.round.lane;

import io.fedstream.round.machine.LogRecord;
import org.jspecify.annotations.Nullable;

/**
 * Reads the updates topic again. Any failure but {@link Deleted} must fail the caller's task: it
 * says nothing about the log, so it may not change a decision.
 */
public interface UpdateLog {
  /** The first record from {@code from} to {@code last}, or null. Offsets may have gaps. */
  @Nullable LogRecord next(int partition, long from, long last);

  /** A record that was there. */
  default LogRecord require(int partition, long offset) {
    LogRecord record = next(partition, offset, offset);
    if (record == null) {
      throw new Deleted(partition, offset);
    }
    return record;
  }

  default byte[] value(int partition, long offset) {
    return require(partition, offset).value();
  }

  /** The first offset with this timestamp or a later one; past the end if there is none. */
  long offsetAt(int partition, long timestampMs);

  /** The first offset that has not been deleted. */
  long startOffset(int partition);

  /** Retention has deleted a record that is needed. */
  final class Deleted extends RuntimeException {
    private static final long serialVersionUID = 1L;

    public Deleted(int partition, long offset) {
      super(
          "offset "
              + offset
              + " of partition "
              + partition
              + " was deleted while it was still needed: raise the updates topic's retention");
    }

    @Override
    public String getMessage() {
      return String.valueOf(super.getMessage());
    }
  }
}
