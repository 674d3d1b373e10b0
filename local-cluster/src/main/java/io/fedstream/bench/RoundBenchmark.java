package io.fedstream.bench;

import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.client.Round;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.format.Format;
import io.fedstream.proto.Compression;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Topic;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Times rounds on a cluster, beside their limit: the same records, from the same producer, through
 * the same broker, to consumers that drop them.
 */
public final class RoundBenchmark implements AutoCloseable {
  private static final String TASK = "benchmark";
  private static final int MAX_WARM_UP_SECONDS = 40;
  private static final int LATENCY_ROUNDS = 100;
  private static final int MAX_SIGNERS = 1_000;

  private final Connection connection;
  private final Format format;
  private final Turns turns;
  private final Coordinator coordinator;
  private final Traffic traffic;
  private long rounds;

  public RoundBenchmark(LocalCluster cluster, Format format, int runs) {
    this.connection = cluster.connection().withTimeout(Duration.ofMinutes(5));
    this.format = format;
    this.turns = new Turns(runs);
    this.coordinator = new Coordinator(connection);
    this.traffic = new Traffic(cluster);
  }

  /**
   * Runs tiny rounds until the JIT is nearly idle. A round of large updates makes so few requests
   * that Kafka's code would still be compiling, on one of the cores, many runs later.
   */
  public void warmUp() {
    Workload tiny = Workload.of("tiny", 200, Shapes.even(4, 1000), format);
    Jit.warmUp(MAX_WARM_UP_SECONDS, () -> sendOneByOne(tiny));
  }

  /** From the first byte sent until the result is read. */
  public List<Figure> round(Workload workload) {
    return beside("round", workload, () -> timeDropping(workload), () -> timeRound(workload));
  }

  /** From when all updates become readable until each has been judged. */
  public List<Figure> drain(Workload workload) {
    return beside(
        "drain", workload, () -> timeDroppingBacklog(workload), () -> timeBacklog(workload));
  }

  /**
   * Whole rounds in int8 and in float32, and the bytes that topK would send. Sites' work is not
   * timed.
   */
  public List<Figure> compression(Workload workload) {
    timeRound(workload); // Its result is the first base.
    Workload int8 =
        compressed(
            workload, Compression.newBuilder().setInt8(Compression.Int8.getDefaultInstance()));
    Workload topK =
        compressed(
            workload, Compression.newBuilder().setTopK(Compression.TopK.getDefaultInstance()));
    List<List<Cost>> costs =
        turns.of(List.of(() -> timeCompressed(int8), () -> timeRound(workload)));
    return List.of(
        Figure.of("compression", int8, "int8", costs.get(0)),
        Figure.of("compression", workload, "float32", costs.get(1)),
        Figure.of("bytes", topK, "topK at 0.01", List.of(new Cost(0, 0, 0))));
  }

  /** Whole rounds and drains of signed updates. A roster with keys cannot be very long. */
  public List<List<Figure>> signed(Workload workload, Path scratch) {
    Workload signed =
        workload
            .withClients(Math.min(workload.clients(), MAX_SIGNERS))
            .signed(scratch.resolve(UUID.randomUUID() + ".pem"));
    return List.of(
        beside("signed round", signed, () -> timeDropping(signed), () -> timeRound(signed)),
        beside(
            "signed drain", signed, () -> timeDroppingBacklog(signed), () -> timeBacklog(signed)));
  }

  /** From sending Complete until the result is read and its digest checked. */
  public Figure latency() {
    Workload workload = Workload.small(format).withClients(4);
    Supplier<Cost> completion =
        () -> {
          Round round = open(workload);
          traffic.send(updates(workload));
          return timeToResult(round, workload, () -> {});
        };
    return Figure.of(
        "latency",
        workload,
        Figure.FEDSTREAM,
        new Turns(LATENCY_ROUNDS).of(List.of(completion)).get(0));
  }

  /** Whole rounds, and the same at ten times the clients, tensors or model size. */
  public List<List<Figure>> scaling() {
    Workload small = Workload.small(format);
    return List.of(
        pair(small.withClients(small.clients() / 10), small),
        pair(
            Workload.of("1,000 tensors", 40, Shapes.even(1_000, 1_000_000), format),
            Workload.of("10,000 tensors", 40, Shapes.even(10_000, 10_000_000), format)),
        pair(
            Workload.of("4.5 MB", 40, Shapes.even(120, 4_500_000), format),
            Workload.of("45 MB", 40, Shapes.even(120, 45_000_000), format)));
  }

  /** The same round at two numbers of clients, of which the larger is ten times the other. */
  public List<List<Figure>> memory() {
    return Stream.of(
            Workload.of("2 MB", 1000, Shapes.even(4, 2_000_000), format), Workload.small(format))
        .map(many -> List.of(memory(many.withClients(many.clients() / 10)), memory(many)))
        .toList();
  }

  /**
   * Whole rounds here and on a cluster that flushes, in turn: a large one, many small updates in
   * batches and then one at a time, and a tiny one from its Start on.
   */
  public List<List<Figure>> besideFlushing(RoundBenchmark flushing) {
    Workload large = Workload.large(format).withClients(10);
    Workload small = Workload.small(format);
    Workload singles = small.withClients(1_000);
    Workload tiny = small.withClients(4);
    return List.of(
        besideFlushing(flushing, "flush", large, turns, on -> on.timeRound(large)),
        besideFlushing(flushing, "flush", small, turns, on -> on.timeRound(small)),
        besideFlushing(
            flushing, "flush, one by one", singles, turns, on -> on.timeOneByOne(singles)),
        besideFlushing(
            flushing,
            "latency",
            tiny,
            new Turns(LATENCY_ROUNDS),
            on -> Cost.of(() -> on.timeOneByOne(tiny))));
  }

  private List<Figure> besideFlushing(
      RoundBenchmark flushing,
      String measure,
      Workload workload,
      Turns order,
      Function<RoundBenchmark, Cost> round) {
    List<List<Cost>> costs =
        order.of(List.of(() -> round.apply(this), () -> round.apply(flushing)));
    return List.of(
        Figure.of(measure, workload, "temporary folder", costs.get(0)),
        Figure.of(measure, workload, "data folder", costs.get(1)));
  }

  private Cost timeOneByOne(Workload workload) {
    Round round = open(workload);
    var records = updates(workload);
    return timeToResult(
        round, workload, () -> records.forEach(record -> traffic.send(List.of(record))));
  }

  private Figure memory(Workload workload) {
    Round round = open(workload);
    traffic.settle();
    Cost cost =
        Cost.of(
            () -> {
              traffic.send(updates(workload));
              round.status();
            });
    ManagementFactory.getMemoryMXBean().gc();
    double live = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 1e6;
    Cost ending = timeToResult(round, workload, () -> {});
    Cost both =
        new Cost(
            cost.seconds() + ending.seconds(),
            cost.cpuSeconds() + ending.cpuSeconds(),
            Math.max(cost.peakMegabytes(), ending.peakMegabytes()));
    return Figure.of("memory", workload, Figure.FEDSTREAM, List.of(both)).withLive(live);
  }

  private List<Figure> pair(Workload once, Workload tenfold) {
    List<List<Cost>> costs = turns.of(List.of(() -> timeRound(once), () -> timeRound(tenfold)));
    return List.of(
        Figure.of("scaling", once, Figure.FEDSTREAM, costs.get(0)),
        Figure.of("scaling", tenfold, Figure.FEDSTREAM, costs.get(1)));
  }

  private List<Figure> beside(
      String measure, Workload workload, Supplier<Cost> limit, Supplier<Cost> job) {
    List<List<Cost>> costs = turns.of(List.of(limit, job));
    return List.of(
        Figure.of(measure, workload, Figure.FEDSTREAM, costs.get(1)),
        Figure.of(measure, workload, Figure.DROPPER, costs.get(0)));
  }

  /** Leaves the broker as it would be with no earlier run. */
  void settle() {
    traffic.settle();
  }

  private void sendOneByOne(Workload workload) {
    Round round = open(workload);
    var plain = plain(workload);
    traffic.timeDropping(
        plain.size(), () -> plain.forEach(record -> traffic.send(List.of(record))));
    updates(workload).forEach(record -> traffic.send(List.of(record)));
    round.complete();
  }

  private Cost timeDropping(Workload workload) {
    var records = plain(workload);
    traffic.settle();
    return traffic.timeDropping(records.size(), () -> traffic.send(records));
  }

  private Cost timeRound(Workload workload) {
    Round round = open(workload);
    var records = updates(workload);
    traffic.settle();
    return timeToResult(round, workload, () -> traffic.send(records));
  }

  private Workload compressed(Workload workload, Compression.Builder compression) {
    Workload asking = workload.with(Start.newBuilder().setCompression(compression));
    Round round = open(asking);
    Start open = coordinator.state(TASK).getOpen().getStart();
    round.abort("");
    return asking.compressedFor(open);
  }

  private Cost timeCompressed(Workload workload) {
    try (Result base = coordinator.newestResult(TASK).orElseThrow()) {
      Round round = open(workload);
      var records = updates(workload);
      traffic.settle();
      return timeToResult(round, workload, base.tensors(), () -> traffic.send(records));
    }
  }

  private Cost timeDroppingBacklog(Workload workload) {
    var records = plain(workload);
    traffic.settle();
    traffic.withhold(records);
    return traffic.timeDropping(records.size(), traffic::release);
  }

  private Cost timeBacklog(Workload workload) {
    Round round = open(workload);
    traffic.settle();
    traffic.withhold(updates(workload));
    Cost cost =
        Cost.of(
            () -> {
              traffic.release();
              workload.checkCount(round.status().getNumInputsAggregatedAndIncluded());
            });
    timeToResult(round, workload, () -> {});
    return cost;
  }

  static Cost timeToResult(Round round, Workload workload, Runnable first) {
    return timeToResult(round, workload, Map.of(), first);
  }

  private static Cost timeToResult(
      Round round, Workload workload, Map<String, Tensor> base, Runnable first) {
    List<Result> read = new ArrayList<>();
    Cost cost =
        Cost.of(
            () -> {
              first.run();
              read.add(round.complete());
            });
    try (Result result = read.get(0)) {
      workload.check(result.tensors(), round.awaitManifest().getMembersCount(), base);
    }
    return cost;
  }

  private Round open(Workload workload) {
    return coordinator.start(TASK, ++rounds, workload.start());
  }

  private List<ProducerRecord<byte[], byte[]>> updates(Workload workload) {
    return workload.records(connection, Topic.UPDATES.named(connection.prefix()), TASK, rounds);
  }

  private List<ProducerRecord<byte[], byte[]>> plain(Workload workload) {
    return workload.records(connection, Traffic.PLAIN_TOPIC, TASK, rounds);
  }

  @Override
  public void close() {
    traffic.close();
    coordinator.close();
  }
}
