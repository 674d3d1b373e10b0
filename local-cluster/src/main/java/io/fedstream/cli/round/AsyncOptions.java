package io.fedstream.cli.round;

import io.fedstream.proto.Async;
import io.fedstream.proto.Start;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Any of these makes the task asynchronous. */
final class AsyncOptions {
  @Option(names = "--async", description = "Open the next round whenever the goal is reached.")
  boolean isAsync;

  @Option(
      names = "--max-staleness",
      paramLabel = "N",
      description = "Reject updates whose base is more rounds behind. Default: 10.")
  @Nullable Long maxStaleness;

  @Option(
      names = "--staleness-exponent",
      paramLabel = "A",
      description = "An update counts (1 + staleness)^-A. Default: 0.5.")
  @Nullable Double exponent;

  @Option(names = "--last-round", paramLabel = "N", description = "End the run with this round.")
  @Nullable Long lastRound;

  void applyTo(Start.Builder start) {
    if (isAsync) {
      start.mergeAsync(Async.getDefaultInstance());
    }
    Optional.ofNullable(maxStaleness).ifPresent(n -> start.getAsyncBuilder().setMaxStaleness(n));
    Optional.ofNullable(exponent).ifPresent(a -> start.getAsyncBuilder().setStalenessExponent(a));
    Optional.ofNullable(lastRound).ifPresent(n -> start.getAsyncBuilder().setLastRound(n));
  }
}
