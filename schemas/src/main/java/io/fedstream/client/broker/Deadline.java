package io.fedstream.client.broker;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import java.math.BigDecimal;
import java.time.Duration;

/** The time that one wait may take, counted from when this was made. */
public final class Deadline {
  private final Duration allowed;
  private final long startNanos = System.nanoTime();

  public Deadline(Duration allowed) {
    this.allowed = allowed;
  }

  public Duration remaining() {
    Duration remaining = allowed.minusNanos(System.nanoTime() - startNanos);
    return remaining.isNegative() ? Duration.ZERO : remaining;
  }

  public boolean passed() {
    return remaining().isZero();
  }

  /** {@code what} reads as in "the job did not answer". */
  public FedstreamException missed(String what) {
    String seconds = BigDecimal.valueOf(allowed.toMillis(), 3).stripTrailingZeros().toPlainString();
    return new FedstreamException(Code.DEADLINE_EXCEEDED, what + " within " + seconds + " s");
  }
}
