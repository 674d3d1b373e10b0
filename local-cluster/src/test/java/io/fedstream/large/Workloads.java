package io.fedstream.large;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.cluster.Child;
import io.fedstream.format.Formats;
import io.fedstream.interop.WorkShares;
import io.fedstream.proto.Manifest;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.util.FileUtils;

/**
 * Rounds in which the job and every command has its own process, and dies if its heap runs out.
 * {@code scripts/large-models} runs them at full size.
 */
public final class Workloads {
  private static final String TASK = "large";
  private static final int SENDING_THREADS = 16;
  private static final Model RESNET_SIZED = new Model(11_250_000);
  private static final Model FOUR_MEGABYTES = new Model(1_000_000);

  private final Path folder;
  private final String jobHeap;
  private final String commandHeap;

  Workloads(Path folder, String jobHeap, String commandHeap) {
    this.folder = folder;
    this.jobHeap = jobHeap;
    this.commandHeap = commandHeap;
  }

  /** Takes a folder to work in, and the names of workloads. */
  public static void main(String[] args) throws Exception {
    Model large = new Model(625_000_000);
    for (String name : List.of(args).subList(1, args.length)) {
      Path folder = Files.createDirectory(Path.of(args[0], name));
      switch (name) {
        case "clients" -> new Workloads(folder, "512m", "128m").manyClients(1000);
        case "updates" -> new Workloads(folder, "2g", "128m").largeUpdates(large, 3);
        case "median" -> new Workloads(folder, "1g", "256m").median(RESNET_SIZED, 40, 3);
        case "clipped" ->
            new Workloads(folder, "1g", "256m")
                .timed(RuleRounds.CLIPPED, RESNET_SIZED, 40, 3, result -> {});
        case "neighbours" -> new Workloads(folder, "1g", "256m").neighbours();
        case "shares" -> WorkShares.print(folder);
        case "aggregate" -> new Workloads(folder, "2g", "128m").aggregate(large, 3);
        default -> throw new IllegalArgumentException("no workload is named " + name);
      }
      FileUtils.deleteDirectory(folder.toFile());
    }
  }

  /** With the job's default settings, and many uploads under way at once. */
  void manyClients(int clients) {
    Measured.printHead(clients + " clients of 4 MB, with state on the heap");
    try (Child broker = broker();
        Cluster cluster = new Cluster(broker.awaitReady(), "heap");
        Coordinator coordinator = new Coordinator(cluster.connection())) {
      Round round = coordinator.start(TASK, 1, Starts.like(FOUR_MEGABYTES.update(0)).build());
      sendAtOnce(clients, round, cluster.connection());
      cluster.run("round complete", "--round", 1);
      assertThat(round.awaitManifest().getMembersCount()).isEqualTo(clients);
      FOUR_MEGABYTES.assertIsMean(clients, round.awaitResult().tensors());
      assertThat(cluster.run("verify")).contains("verified: " + clients + " member(s)");
    }
  }

  /** Through the command line, with sums in both lanes. */
  void largeUpdates(Model model, int clients) throws IOException {
    Measured.printHead(describe(model, clients) + ", with state in RocksDB");
    Path file = folder.resolve("model.safetensors");
    try (Child broker = broker();
        Cluster cluster = new Cluster(broker.awaitReady(), "rocksdb");
        Coordinator coordinator = new Coordinator(cluster.connection())) {
      Round round = coordinator.start(TASK, 1, Starts.like(model.update(0)).build());
      for (int client = 0; client < clients; client++) {
        model.write(client, file);
        cluster.run(
            "send", "--round", 1, "--client", id(client), "--weight", Model.weight(client), file);
      }
      Files.delete(file);
      cluster.run("round complete", "--round", 1);
      assertBothLanesCount(round.awaitManifest(), clients);
      cluster.run("result", "--round", 1, "-o", file);
      model.assertIsMean(clients, Formats.read(file));
      assertThat(cluster.run("verify")).contains("verified: " + clients + " member(s)");
    }
    assertThat(runAlone("inspect", commandHeap, List.of(file)))
        .contains(model.elements() + " values");
  }

  void median(Model model, int clients, int rounds) {
    timed(
        RuleRounds.MEDIAN, model, clients, rounds, result -> model.assertIsMedian(clients, result));
  }

  /**
   * Prints how long each round takes from Complete to its manifest. The job can make no temporary
   * file.
   */
  private void timed(
      String settings, Model model, int clients, int rounds, Consumer<Map<String, Tensor>> check) {
    Measured.printHead(describe(model, clients) + ", with " + settings);
    try (Child broker = broker();
        Cluster cluster = new Cluster(broker.awaitReady(), "heap");
        Coordinator coordinator = new Coordinator(cluster.connection());
        Sender sender = new Sender(cluster.connection())) {
      cluster.job.removeTemporaryFolder();
      RuleRounds play = new RuleRounds(coordinator, sender, TASK, model, clients, settings);
      for (int number = 1; number <= rounds; number++) {
        System.out.printf(
            Locale.ROOT,
            "round %d: %.1f s from Complete to result%n",
            number,
            play.finish(play.fill(number)));
      }
      check.accept(coordinator.round(TASK, rounds).awaitResult().tensors());
      assertThat(cluster.run("verify")).contains("verified: " + clients + " member(s)");
    }
  }

  /** Prints how long whole tiny rounds of other tasks take, while a slow round is computed. */
  private void neighbours() {
    Measured.printHead("tiny rounds of other tasks, from Start to manifest");
    try (Child broker = broker();
        Cluster cluster = new Cluster(broker.awaitReady(), "heap");
        Coordinator coordinator = new Coordinator(cluster.connection());
        Coordinator other = new Coordinator(cluster.connection());
        Sender sender = new Sender(cluster.connection())) {
      List<Double> afterComplete = new ArrayList<>();
      AtomicInteger played = new AtomicInteger();
      // Eight tasks reach every subtask, and each rule takes another way through the job.
      DoubleSupplier tiny =
          () -> {
            int turn = played.getAndIncrement();
            RuleRounds play =
                new RuleRounds(
                    other,
                    sender,
                    "tiny-" + turn % 8,
                    new Model(200),
                    1,
                    List.of("{}", RuleRounds.MEDIAN, RuleRounds.CLIPPED, RuleRounds.FED_ADAM)
                        .get(turn % 4));
            long began = System.nanoTime();
            afterComplete.add(play.finish(play.fill(1 + turn / 8)));
            return (System.nanoTime() - began) / 1e9;
          };
      DoubleStream.generate(tiny).limit(200).forEach(warmUp -> {});
      afterComplete.clear();
      printTimes("idle", DoubleStream.generate(tiny).limit(40), afterComplete);
      for (RuleRounds slow :
          List.of(
              new RuleRounds(
                  coordinator, sender, "median", new Model(5_000_000), 30, RuleRounds.MEDIAN),
              new RuleRounds(
                  coordinator, sender, "krum", new Model(5_000), 3_000, RuleRounds.KRUM))) {
        for (int number = 1; number <= 3; number++) {
          Round round = slow.fill(number);
          CompletableFuture<Double> seconds =
              CompletableFuture.supplyAsync(() -> slow.finish(round));
          DoubleStream.Builder times = DoubleStream.builder();
          while (!seconds.isDone()) {
            times.add(tiny.getAsDouble());
          }
          printTimes(
              String.format(Locale.ROOT, "%s, %.1f s", slow.task(), seconds.join()),
              times.build(),
              afterComplete);
        }
      }
    }
  }

  private static void printTimes(String during, DoubleStream seconds, List<Double> afterComplete) {
    DoubleSummaryStatistics times = seconds.summaryStatistics();
    System.out.printf(
        Locale.ROOT,
        "%-16s %4d rounds, mean %.3f s, slowest %.3f s; from Complete, slowest %.3f s%n",
        during,
        times.getCount(),
        times.getAverage(),
        times.getMax(),
        Collections.max(afterComplete));
    afterComplete.clear();
  }

  /** With broker, job and client in one heap. */
  void aggregate(Model model, int clients) {
    Measured.printHead(describe(model, clients) + ", in one aggregate command");
    Path mean = folder.resolve("mean.safetensors");
    String weights =
        IntStream.range(0, clients).mapToObj(i -> "" + Model.weight(i)).collect(joining(","));
    List<Object> args = new ArrayList<>(List.of("--weights", weights, "-o", mean));
    for (int client = 0; client < clients; client++) {
      args.add(model.write(client, folder.resolve(id(client) + ".safetensors")));
    }
    runAlone("aggregate", jobHeap, args);
    model.assertIsMean(clients, Formats.read(mean));
  }

  private static void sendAtOnce(int clients, Round round, Connection connection) {
    ExecutorService threads = Executors.newFixedThreadPool(SENDING_THREADS);
    try (Sender sender = new Sender(connection)) {
      List<CompletableFuture<Void>> sent = new ArrayList<>();
      for (int i = 0; i < clients; i++) {
        int client = i;
        Runnable send =
            () ->
                sender.send(
                    round
                        .update(id(client), FOUR_MEGABYTES.bytes(client))
                        .withWeight(Model.weight(client)));
        sent.add(CompletableFuture.runAsync(send, threads));
      }
      sent.forEach(CompletableFuture::join);
    } finally {
      threads.shutdownNow();
    }
  }

  private static void assertBothLanesCount(Manifest manifest, int clients) {
    assertThat(manifest.getMembersList())
        .hasSize(clients)
        .extracting(member -> member.getPosition().getPartition())
        .contains(0, 1);
  }

  private Child broker() {
    return Child.broker(folder.resolve("broker"), List.of("-Xmx512m"), folder.resolve("kafka"), 0);
  }

  private String runAlone(String command, String heap, List<?> args) {
    try (Measured process = new Measured(folder, command, heap, words(command, args))) {
      return process.awaitSuccess(() -> {});
    }
  }

  private static List<String> words(String command, List<?> args) {
    return Stream.concat(Stream.of(command.split(" ")), args.stream().map(String::valueOf))
        .toList();
  }

  /** The first two hash to different partitions. */
  private static String id(int client) {
    return "clinic-" + client;
  }

  private static String describe(Model model, int clients) {
    return String.format(
        Locale.ROOT, "%d update(s) of %,d MB", clients, model.elements() / 250_000);
  }

  /** The job, and commands that talk to it. */
  private final class Cluster implements AutoCloseable {
    private final String bootstrap;
    private final Measured job;

    Cluster(String bootstrap, String backend) {
      this.bootstrap = bootstrap;
      List<Object> args =
          new ArrayList<>(List.of("--bootstrap", bootstrap, "--web-port", 0, "--gateway-port", 0));
      args.addAll(List.of("--data-dir", folder.resolve("data"), "--state-backend", backend));
      this.job = new Measured(folder, "job", jobHeap, words("up", args));
      job.child().awaitReady();
    }

    Connection connection() {
      return Connection.to(bootstrap).withTimeout(Measured.PATIENCE);
    }

    String run(String command, Object... args) {
      List<Object> all = new ArrayList<>(List.of(args));
      all.addAll(List.of("--bootstrap", bootstrap, "--task", TASK, "--timeout", "1h"));
      try (Measured process = new Measured(folder, command, commandHeap, words(command, all))) {
        return process.awaitSuccess(job.child()::requireAlive);
      }
    }

    @Override
    public void close() {
      job.close();
    }
  }
}
