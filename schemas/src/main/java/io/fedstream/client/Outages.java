package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.client.gateway.GatewayHttp;
import io.fedstream.proto.Code;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.common.errors.RetriableException;

/** Repeats a call for as long as the broker or the gateway is away. */
record Outages(Consumer<String> notes) {
  private static final Duration PAUSE = Duration.ofSeconds(1);

  /** {@code call} must be safe to repeat. */
  <T> T waitOut(Supplier<T> call) {
    for (boolean hasBegun = false; ; hasBegun = true) {
      if (Thread.currentThread().isInterrupted()) {
        throw new FedstreamException(Code.CANCELLED, "the wait was interrupted");
      }
      try {
        return call.get();
      } catch (FedstreamException e) {
        if (!mayPass(e)) {
          throw e;
        }
        if (!hasBegun) {
          notes.accept(e.getMessage() + "; trying again until it works");
        }
      }
      // Spread out, so that sites do not return all at once.
      LockSupport.parkNanos(
          (long) (PAUSE.toNanos() * ThreadLocalRandom.current().nextDouble(0.5, 1.5)));
    }
  }

  private static boolean mayPass(FedstreamException failure) {
    return switch (failure.code()) {
      case UNAVAILABLE, DEADLINE_EXCEEDED -> true;
      case UNKNOWN ->
          Stream.<Throwable>iterate(failure, cause -> cause != null, Throwable::getCause)
              .anyMatch(RetriableException.class::isInstance);
      default -> GatewayHttp.wasPutOff(failure);
    };
  }
}
