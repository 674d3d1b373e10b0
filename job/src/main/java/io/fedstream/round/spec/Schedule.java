package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Async;
import io.fedstream.proto.Start;
import java.util.Optional;
import java.util.OptionalLong;

/** Says when a task's next round opens, and with which Start. */
public sealed interface Schedule {
  /** As the oldest base that a round takes over: above all, so that nothing is taken over. */
  long NO_BASE = Long.MAX_VALUE;

  /** Throws a {@link FedstreamException} that names what is wrong. */
  static Schedule of(Start start) {
    return start.hasAsync()
        ? new Asynchronous(start.getAsync(), Staleness.of(start))
        : new Single();
  }

  /** Throws if a coordinator's Start may not open this round. */
  default void checkOpens(long round) {}

  /** Where the run of this round began. Empty unless the job opens further rounds itself. */
  default OptionalLong firstRound(long round) {
    return OptionalLong.empty();
  }

  /**
   * What the Complete of {@code round} opens, in a run that {@code first} began at {@code
   * firstRound}.
   */
  default Optional<Start> next(Start first, long firstRound, long round) {
    return Optional.empty();
  }

  /** Whether an update may leave its round to the lane, with {@code round=current}. */
  default boolean takesCurrent() {
    return false;
  }

  /** The oldest base for which uploads and spent turns go on into the round after this one. */
  default long oldestBaseAfter(long round) {
    return NO_BASE;
  }

  /** Each round waits for a Start of its own. */
  record Single() implements Schedule {}

  /** The cut of one round opens the next, so that some round is always open. */
  record Asynchronous(Async settings, Staleness staleness) implements Schedule {
    @Override
    public void checkOpens(long round) {
      if (settings.hasFirstRound()) {
        throw invalid("async.firstRound is set by the job, so leave it out");
      }
      if (round > lastRound()) {
        throw invalid("async.lastRound must not be below the round's own number, " + round);
      }
    }

    @Override
    public OptionalLong firstRound(long round) {
      return OptionalLong.of(staleness.firstRound().orElse(round));
    }

    @Override
    public Optional<Start> next(Start first, long firstRound, long round) {
      return round >= lastRound()
          ? Optional.empty()
          : Optional.of(
              first.toBuilder().setAsync(settings.toBuilder().setFirstRound(firstRound)).build());
    }

    @Override
    public boolean takesCurrent() {
      return true;
    }

    @Override
    public long oldestBaseAfter(long round) {
      return staleness.oldestBaseAfter(round);
    }

    private long lastRound() {
      return settings.hasLastRound() ? settings.getLastRound() : Long.MAX_VALUE;
    }
  }
}
