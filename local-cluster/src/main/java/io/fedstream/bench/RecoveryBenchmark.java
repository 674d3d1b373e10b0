package io.fedstream.bench;

import io.fedstream.FedstreamException;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import io.fedstream.client.Update;
import io.fedstream.proto.Code;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.util.FileUtils;

/**
 * Times {@code up}, broker included, from its launch until it accepts an update: on an empty
 * folder, and after SIGKILL in the middle of a round.
 */
public final class RecoveryBenchmark implements AutoCloseable {
  private static final String TASK = "benchmark";
  private static final Pattern READY = Pattern.compile("ready: bootstrap (\\S+) .*");

  private final Workload workload;
  private final Path folder;
  private final Deque<Process> started = new ArrayDeque<>();
  private Connection connection = Connection.to("");

  private RecoveryBenchmark(Workload workload) throws IOException {
    this.workload = workload;
    this.folder = Files.createTempDirectory("fedstream-");
  }

  /** CPU time and memory are left at 0, since they are another process's. */
  public static List<Figure> run(Workload workload, int runs) {
    List<Cost> cold = new ArrayList<>();
    List<Cost> killed = new ArrayList<>();
    for (int run = 0; run < runs; run++) {
      try (RecoveryBenchmark benchmark = new RecoveryBenchmark(workload)) {
        cold.add(benchmark.timeUntilAccepted(0));
        benchmark.sendUntilMidRound();
        benchmark.kill();
        killed.add(benchmark.timeUntilAccepted(workload.clients()));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return List.of(
        Figure.of("recovery", workload, "cold start", cold),
        Figure.of("recovery", workload, "after kill -9", killed));
  }

  private Cost timeUntilAccepted(int client) throws IOException {
    long start = System.nanoTime();
    launch();
    try (Coordinator coordinator = new Coordinator(connection);
        Sender sender = new Sender(connection)) {
      coordinator.start(TASK, 1, workload.start());
      if (!sender.deliver(update(client)).getAccepted()) {
        throw new IllegalStateException("the update was rejected");
      }
      return new Cost((System.nanoTime() - start) / 1e9, 0, 0);
    }
  }

  /** Half of the round is then in a checkpoint, and another quarter has to be read again. */
  private void sendUntilMidRound() {
    try (Coordinator coordinator = new Coordinator(connection);
        Sender sender = new Sender(connection)) {
      IntStream.range(1, workload.clients() / 2).forEach(client -> sender.send(update(client)));
      sender.flush();
      coordinator.round(TASK, 1).status();
      for (long before = newestCheckpointMs(); newestCheckpointMs() <= before; ) {
        if (Thread.interrupted() || !started.element().isAlive()) {
          throw new FedstreamException(Code.CANCELLED, "the benchmark was stopped");
        }
        LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
      }
      IntStream.range(workload.clients() / 2, workload.clients() * 3 / 4)
          .forEach(client -> sender.send(update(client)));
    }
  }

  private long newestCheckpointMs() {
    return inside(folder.resolve("checkpoints").toFile())
        .flatMap(RecoveryBenchmark::inside)
        .mapToLong(checkpoint -> new File(checkpoint, "_metadata").lastModified())
        .max()
        .orElse(0);
  }

  private static Stream<File> inside(File parent) {
    return Stream.ofNullable(parent.listFiles()).flatMap(Stream::of);
  }

  private Update update(int client) {
    return Update.of(
        TASK, 1, "client-" + client, workload.files().get(client % workload.files().size()));
  }

  private void launch() {
    Process process =
        ChildJvm.start(
            ManagementFactory.getRuntimeMXBean().getInputArguments(),
            List.of("up", "--kafka-port=0", "--web-port=0", "--data-dir=" + folder));
    started.push(process);
    String bootstrap = ChildJvm.awaitReady(process, READY);
    connection = Connection.to(bootstrap).withTimeout(Duration.ofMinutes(5));
  }

  private void kill() {
    started.forEach(process -> process.destroyForcibly().onExit().join());
  }

  @Override
  public void close() throws IOException {
    kill();
    FileUtils.deleteDirectory(folder.toFile());
  }
}
