package io.fedstream.cli.local;

import static java.util.Objects.requireNonNullElse;

import com.google.gson.Gson;
import io.fedstream.FedstreamException;
import io.fedstream.bench.Figure;
import io.fedstream.bench.FoldBenchmark;
import io.fedstream.bench.GatewayBenchmark;
import io.fedstream.bench.HistoryBenchmark;
import io.fedstream.bench.RecoveryBenchmark;
import io.fedstream.bench.RoundBenchmark;
import io.fedstream.bench.SecureBenchmark;
import io.fedstream.bench.StudyBenchmark;
import io.fedstream.bench.Workload;
import io.fedstream.cli.Embedded;
import io.fedstream.cli.Interruptible;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.files.OutputFile;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.flink.JobSettings;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "bench",
    sortOptions = false,
    description = {
      "Measure the job beside its limits, on an embedded cluster.",
      "All of it takes about half an hour, and 4 GB of temporary disk."
    })
public final class BenchCommand extends Subcommand {
  enum Measure {
    FOLD,
    ROUND,
    DRAIN,
    SIGNED,
    COMPRESSION,
    SECURE,
    LATENCY,
    SCALING,
    MEMORY,
    GATEWAY,
    FLUSH,
    STUDY,
    HISTORY,
    RECOVERY
  }

  enum Size {
    LARGE,
    SMALL
  }

  private static final int MAX_CLIENTS = 1_000_000;

  @Parameters(
      paramLabel = "MEASURE",
      description =
          "fold, round, drain, signed, compression, secure, latency, scaling, memory, gateway,"
              + " flush, study, history or recovery. Default: all.")
  List<Measure> measures = List.of(Measure.values());

  @Option(
      names = "--workload",
      paramLabel = "large|small",
      description = "For the first five. Default: both.")
  List<Size> sizes = List.of(Size.values());

  @Option(
      names = "--clients",
      paramLabel = "N",
      description =
          "In place of the workload's 40 or 50,000, secure's 10, a study's 4 or a history's 100.")
  @Nullable Integer clients;

  @Option(
      names = "--rounds",
      paramLabel = "N",
      description = "In place of a study's 200 or a history's 2,000.")
  @Nullable Integer rounds;

  @Option(
      names = "--report-encoding",
      paramLabel = "protobuf|json",
      description = "The job's, for study and history. Default: ${DEFAULT-VALUE}.")
  String reportEncoding = "protobuf";

  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      description = "Keep the cluster of study and history there, for up or the next run.")
  @Nullable Path dataDir;

  @Option(
      names = "--runs",
      paramLabel = "N",
      description = "Timed runs of each, after two to warm up. Default: ${DEFAULT-VALUE}.")
  int runs = 3;

  @Option(
      names = "--format",
      paramLabel = "FORMAT",
      description = "Of the updates. Default: ${DEFAULT-VALUE}.")
  String formatName = "safetensors";

  @Option(
      names = "--no-digests",
      description = "Leave out the crc32 header, as a plain producer may.")
  boolean noDigests;

  @Option(names = "--json", description = "Print each figure as a line of JSON.")
  boolean json;

  @Option(
      names = "--save-updates",
      paramLabel = "DIR",
      description = "Only write the workloads' distinct updates there, for other aggregators.")
  @Nullable Path saveTo;

  @Override
  public void run() {
    if (runs < 1) {
      throw FedstreamException.invalid("--runs must be at least 1, but is " + runs);
    }
    if (clients != null && (clients < 1 || clients > MAX_CLIENTS)) {
      throw FedstreamException.invalid(
          "--clients must be from 1 to " + MAX_CLIENTS + ", but is " + clients);
    }
    if (rounds != null && rounds < 1) {
      throw FedstreamException.invalid("--rounds must be at least 1, but is " + rounds);
    }
    Format format = Formats.named(formatName);
    LocalCluster.Builder forStudies =
        LocalCluster.builder()
            .dataDir(dataDir)
            .settings(JobSettings.parse("--report-encoding", reportEncoding));
    if (saveTo != null) {
      save(saveTo, format);
      return;
    }
    if (measures.contains(Measure.FOLD)) {
      workloads(format).forEach(workload -> report(FoldBenchmark.run(workload, runs)));
    }
    if (!Set.of(Measure.FOLD, Measure.STUDY, Measure.HISTORY, Measure.RECOVERY)
        .containsAll(measures)) {
      Embedded.run(terminal, LocalCluster.builder(), cluster -> measureOn(cluster, format));
    }
    if (measures.contains(Measure.STUDY)) {
      report(Embedded.run(terminal, forStudies, cluster -> measureStudy(cluster, format)));
    }
    if (measures.contains(Measure.HISTORY)) {
      report(Embedded.run(terminal, forStudies, cluster -> measureHistory(cluster, format)));
    }
    if (measures.contains(Measure.RECOVERY)) {
      compareTime(
          Interruptible.untilSignal(() -> RecoveryBenchmark.run(Workload.large(format), runs)));
    }
  }

  private boolean measureOn(LocalCluster cluster, Format format) {
    try (RoundBenchmark benchmark = new RoundBenchmark(cluster, format, runs)) {
      terminal.note("warming up");
      benchmark.warmUp();
      for (Measure measure : measures) {
        switch (measure) {
          case ROUND -> workloads(format).map(benchmark::round).forEach(this::compareSpeed);
          case DRAIN -> workloads(format).map(benchmark::drain).forEach(this::compareSpeed);
          case SIGNED ->
              workloads(format)
                  .flatMap(workload -> benchmark.signed(workload, cluster.scratch()).stream())
                  .forEach(this::compareSpeed);
          case COMPRESSION ->
              workloads(format).map(benchmark::compression).forEach(this::compareTime);
          case SECURE ->
              compareTime(
                  new SecureBenchmark(cluster, benchmark, runs)
                      .round(
                          Workload.large(format)
                              .withClients(requireNonNullElse(clients, SecureBenchmark.SITES))));
          case LATENCY -> report(List.of(benchmark.latency()));
          case SCALING -> benchmark.scaling().forEach(this::compareTime);
          case MEMORY -> benchmark.memory().forEach(this::report);
          case GATEWAY -> measureGateway(cluster, benchmark, Workload.large(format));
          case FLUSH -> compareWithFlushing(benchmark, cluster.scratch(), format);
          case FOLD, STUDY, HISTORY, RECOVERY -> {}
        }
      }
    }
    return true;
  }

  private List<Figure> measureStudy(LocalCluster cluster, Format format) {
    return new StudyBenchmark(
            cluster,
            format,
            requireNonNullElse(clients, StudyBenchmark.SITES),
            requireNonNullElse(rounds, StudyBenchmark.ROUNDS))
        .run(StudyBenchmark.WARM_UP_SECONDS, runs, terminal::note);
  }

  private List<Figure> measureHistory(LocalCluster cluster, Format format) {
    try (HistoryBenchmark benchmark =
        new HistoryBenchmark(
            cluster,
            format,
            requireNonNullElse(clients, HistoryBenchmark.SITES),
            requireNonNullElse(rounds, HistoryBenchmark.ROUNDS))) {
      return benchmark.run(runs, terminal::note);
    }
  }

  private void measureGateway(LocalCluster cluster, RoundBenchmark rounds, Workload large) {
    try (GatewayBenchmark benchmark = new GatewayBenchmark(cluster, rounds, runs)) {
      compare(
          benchmark.round(clients == null ? large : large.withClients(clients)),
          "the gateway has %.2f of that speed");
      report(List.of(benchmark.waiting(large)));
    }
  }

  private void compareWithFlushing(RoundBenchmark plain, Path scratch, Format format) {
    try (LocalCluster kept = LocalCluster.builder().dataDir(scratch.resolve("kept")).start();
        RoundBenchmark flushing = new RoundBenchmark(kept, format, runs)) {
      plain.besideFlushing(flushing).forEach(this::compareTime);
    }
  }

  private Stream<Workload> workloads(Format format) {
    return sizes.stream()
        .map(size -> size == Size.LARGE ? Workload.large(format) : Workload.small(format))
        .map(workload -> clients == null ? workload : workload.withClients(clients))
        .map(workload -> noDigests ? workload.withoutDigests() : workload);
  }

  private void report(List<Figure> figures) {
    figures.forEach(figure -> terminal.print(json ? new Gson().toJson(figure) : figure.describe()));
  }

  private void compareSpeed(List<Figure> pair) {
    compare(pair, "the job has %.2f of that speed");
  }

  private void compareTime(List<Figure> pair) {
    compare(pair, "the second takes %.2f times as long");
  }

  private void compare(List<Figure> pair, String sentence) {
    report(pair);
    if (!json) {
      double ratio = pair.get(1).seconds().median() / pair.get(0).seconds().median();
      terminal.print("  " + sentence.formatted(ratio));
    }
  }

  private void save(Path folder, Format format) {
    folder.toFile().mkdirs(); // If that fails, the first file says why.
    workloads(format)
        .forEach(
            workload -> {
              for (int i = 0; i < workload.files().size(); i++) {
                new OutputFile(folder.resolve(workload.name() + "-" + i + "." + format.name()))
                    .write(workload.files().get(i)::writeTo);
              }
            });
  }
}
