package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Async;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Resolved;
import io.fedstream.proto.Start;
import io.fedstream.wire.Metrics;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;

/** Says when a task's next round opens, and with which Start. */
public sealed interface Schedule {
  /** As the oldest base that a round takes over: above all, so that nothing is taken over. */
  long NO_BASE = Long.MAX_VALUE;

  /** Throws a {@link FedstreamException} that names what is wrong. */
  static Schedule of(Start start) {
    if (start.hasRepeat()) {
      return Study.of(start);
    }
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

  /** Each round opens once the one before has ended, and starts from its result. */
  record Study(Repeat settings, Resolved resolved) implements Schedule {
    public static final String MAX = "max";
    public static final String MIN = "min";

    static Study of(Start start) {
      Repeat given = start.getRepeat();
      if (start.hasAsync()) {
        throw invalid("a Start takes either repeat or async, but not both");
      }
      if (!given.hasLastRound() || given.getLastRound() == Long.MAX_VALUE) {
        throw invalid("repeat needs a lastRound: the number of the last round that trains");
      }
      Metrics.checkName(given.getMetricBytes().size());
      if (!Set.of("", MAX, MIN).contains(given.getMode().strip().toLowerCase(Locale.ROOT))) {
        throw invalid("repeat.mode must be max or min, but is " + Text.quote(given.getMode()));
      }
      if (given.getMetric().isEmpty() && given.hasPatience()) {
        throw invalid(
            "repeat.patience needs a repeat.metric: the score that says which result is best");
      }
      if (given.hasPatience() && given.getPatience() < 1) {
        throw invalid("repeat.patience must be 1 or more, but is " + given.getPatience());
      }
      return new Study(given, start.getResolved());
    }

    @Override
    public void checkOpens(long round) {
      if (round > settings.getLastRound()) {
        throw invalid("repeat.lastRound must not be below the round's own number, " + round);
      }
    }

    @Override
    public OptionalLong firstRound(long round) {
      return OptionalLong.of(resolved.hasFirstRound() ? resolved.getFirstRound() : round);
    }

    public boolean beats(double value, double best) {
      return settings.getMode().equals(MIN) ? value < best : value > best;
    }
  }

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
