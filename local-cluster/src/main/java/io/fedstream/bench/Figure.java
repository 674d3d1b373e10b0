package io.fedstream.bench;

import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;

/**
 * The runs of one subject on one workload. Its JSON is read by scripts.
 *
 * @param liveMegabytes the heap after a full collection, just before Complete
 * @param rounds of a study or a history
 */
public record Figure(
    String measure,
    String workload,
    String subject,
    int clients,
    long bytes,
    Spread seconds,
    Spread cpuSeconds,
    long peakMegabytes,
    @Nullable Double liveMegabytes,
    @Nullable Integer rounds) {
  static final String FEDSTREAM = "fedstream";
  static final String DROPPER = "dropping consumer";

  public record Spread(double median, double min, double max) {
    static Spread of(DoubleStream values) {
      double[] sorted = values.sorted().toArray();
      return new Spread(
          (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2,
          sorted[0],
          sorted[sorted.length - 1]);
    }

    @Override
    public String toString() {
      return String.format(Locale.ROOT, "%.3f s (%.3f to %.3f)", median, min, max);
    }
  }

  static Figure of(String measure, Workload workload, String subject, List<Cost> runs) {
    return new Figure(
        measure,
        workload.name(),
        subject,
        workload.clients(),
        workload.bytes(),
        Spread.of(runs.stream().mapToDouble(Cost::seconds)),
        Spread.of(runs.stream().mapToDouble(Cost::cpuSeconds)),
        runs.stream().mapToLong(Cost::peakMegabytes).max().orElse(0),
        null,
        null);
  }

  Figure withLive(double megabytes) {
    return new Figure(
        measure,
        workload,
        subject,
        clients,
        bytes,
        seconds,
        cpuSeconds,
        peakMegabytes,
        megabytes,
        rounds);
  }

  Figure withRounds(int count) {
    return new Figure(
        measure,
        workload,
        subject,
        clients,
        bytes,
        seconds,
        cpuSeconds,
        peakMegabytes,
        liveMegabytes,
        count);
  }

  public String describe() {
    String line =
        String.format(
            Locale.ROOT,
            "%s, %s, %,d clients, %s: %s",
            measure,
            workload,
            clients,
            subject,
            seconds);
    if (measure.equals("bytes")) {
      return String.format(
          Locale.ROOT, "%s, %s: %,d bytes a site", workload, subject, bytes / clients);
    }
    if (rounds != null) {
      line +=
          String.format(
              Locale.ROOT, " for %,d rounds, %,.1f a second", rounds, rounds / seconds.median());
    } else if (!Set.of("latency", "recovery", "waiting").contains(measure)) {
      double speed = bytes / 1e6 / seconds.median();
      line +=
          String.format(
              Locale.ROOT,
              ", %,d bytes a site, %.0f MB/s; CPU %s; peak %d MB",
              bytes / clients,
              speed,
              cpuSeconds,
              peakMegabytes);
    }
    return liveMegabytes == null
        ? line
        : line + String.format(Locale.ROOT, ", live heap %.1f MB", liveMegabytes);
  }
}
