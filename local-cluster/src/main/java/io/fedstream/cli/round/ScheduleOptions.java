package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Async;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Start;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that have the job open further rounds: as a study, or as an asynchronous run. */
final class ScheduleOptions {
  @Option(
      names = "--repeat",
      description = "Run a study. --metric, --mode and --patience imply this.")
  boolean repeats;

  @Option(
      names = "--last-round",
      paramLabel = "N",
      description = "The last round that a study trains in. Without a study, it implies --async.")
  @Nullable Long lastRound;

  @Option(
      names = "--metric",
      paramLabel = "NAME",
      description = "The score that says which of a study's results is best.")
  @Nullable String metric;

  @Option(
      names = "--mode",
      paramLabel = "max|min",
      description = "Default: min for a metric that is named as a loss or an error, else max.")
  @Nullable String mode;

  @Option(
      names = "--patience",
      paramLabel = "N",
      description = "End the study once N scored results in a row have not beaten the best.")
  @Nullable Long patience;

  @Option(
      names = "--sample",
      paramLabel = "K",
      description = "Draw K sites of the roster to train in each round.")
  @Nullable Long sample;

  @Option(
      names = "--publish-metrics",
      description = "Publish metrics and scores in spite of noise, which does not cover them.")
  boolean publishesMetrics;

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

  void applyTo(Start.Builder start) {
    if (isAsync) {
      start.mergeAsync(Async.getDefaultInstance());
    }
    Optional.ofNullable(maxStaleness).ifPresent(n -> start.getAsyncBuilder().setMaxStaleness(n));
    Optional.ofNullable(exponent).ifPresent(a -> start.getAsyncBuilder().setStalenessExponent(a));
    if (repeats || metric != null || mode != null || patience != null || start.hasRepeat()) {
      applyStudyTo(start);
    } else if (lastRound != null) {
      start.getAsyncBuilder().setLastRound(lastRound);
    }

    if (sample != null) {
      start.setSample(sample);
      if (start.hasRepeat()) {
        start.getRepeatBuilder().clearSample();
      }
    }
    start.setPublishMetrics(publishesMetrics || start.getPublishMetrics());
  }

  private void applyStudyTo(Start.Builder start) {
    if (start.hasAsync()) {
      throw FedstreamException.invalid("a study cannot be asynchronous");
    }
    if (lastRound == null && !start.hasRepeat()) {
      throw FedstreamException.invalid("a study needs its --last-round");
    }
    Repeat.Builder repeat = start.getRepeatBuilder();
    Optional.ofNullable(lastRound).ifPresent(repeat::setLastRound);
    Optional.ofNullable(metric).ifPresent(repeat::setMetric);
    Optional.ofNullable(mode).ifPresent(repeat::setMode);
    Optional.ofNullable(patience).ifPresent(repeat::setPatience);
  }
}
