package io.fedstream.endtoend;

import static org.apache.kafka.common.record.CompressionType.GZIP;
import static org.apache.kafka.common.record.CompressionType.LZ4;
import static org.apache.kafka.common.record.CompressionType.SNAPPY;
import static org.apache.kafka.common.record.CompressionType.ZSTD;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.cluster.Child;
import io.fedstream.endtoend.PaddedRecord.Field;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Receipt;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;

/**
 * No writer stops the job for the others, while broker and job share a heap of 1 GB. The tests
 * share that process and its data folder, and after each another task's round must end.
 */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class SmallHeapInterop {
  private static final int MB = 1_000_000;
  private static final int ELEMENTS = 5 * MB;
  private static final Model SMALL = Model.of(3);

  private Path folder;
  private Path temporary;
  private Child up;
  private String bootstrap;
  private Wire wire;
  private KafkaProducer<String, byte[]> zstd;
  private int bystanders;

  @BeforeAll
  void start(@TempDir Path folder) throws IOException {
    this.folder = folder;
    temporary = Files.createDirectory(folder.resolve("tmp"));
    startUp("--max-compared-size", "2g");
  }

  @AfterEach
  void anotherTasksRoundEnds() throws IOException {
    PlainRound round = round("bystander-" + ++bystanders).start(SMALL);
    round.send(0, "a", SMALL);
    assertThat(round.complete().awaitResult().floats("w")).containsExactly(3);
    up.requireAlive();
    assertThat(Files.readString(folder.resolve("up.log")))
        .doesNotContain("OutOfMemoryError", "to FAILED");
  }

  @AfterAll
  void kill() {
    up.kill();
    zstd.close(Duration.ZERO);
    wire.close();
  }

  @Test
  @Order(1)
  void aMedianOfSparseUpdatesFromACompressingProducer() {
    PlainRound round = sparseMedian("sparse", 60);

    assertThat(round.complete().awaitResult().floats("w")).isEqualTo(sparse(30.5f));
  }

  @Test
  @Order(2)
  void updatesThatExpandPastTheHeapGetReceipts() throws IOException {
    PlainRound round = round("expanding");
    pad(round, "early", Field.VALUE, 500 * MB).send(bootstrap, ZSTD, 1);
    round.start(SMALL);
    pad(round, "value", Field.VALUE, 2000 * MB).send(bootstrap, ZSTD, 1);
    pad(round, "gzip", Field.VALUE, 100 * MB).send(bootstrap, GZIP, 1);
    pad(round, "lz4", Field.VALUE, 150 * MB).send(bootstrap, LZ4, 1);
    pad(round, "snappy", Field.ONE_HEADER, 18 * MB).send(bootstrap, SNAPPY, 1);
    pad(round, "key", Field.KEY, 1000 * MB).send(bootstrap, ZSTD, 1);
    pad(round, "header", Field.ONE_HEADER, 1000 * MB).send(bootstrap, ZSTD, 1);
    pad(round, "headers", Field.MANY_HEADERS, 60 * MB).send(bootstrap, ZSTD, 1);
    pad(round, "batch", Field.VALUE, 60 * MB).send(bootstrap, ZSTD, 20);
    pad(round, "liar", Field.CLAIMED_LENGTH, 2000 * MB).send(bootstrap, ZSTD, 1);

    assertThat(round.complete().awaitMembers()).containsExactly("liar");
    assertThat(round.awaitReceipts(29))
        .filteredOn(receipt -> receipt.getCause() == Cause.OVER_LIMIT)
        .extracting(Receipt::getClient)
        .containsExactlyInAnyOrder(
            "early", "value", "gzip", "lz4", "snappy", "", "header", "headers");
    List<String> heap = List.of("-Xmx256m", "-XX:TieredStopAtLevel=1");
    try (Child verify =
        Child.fedstream(
            folder.resolve("verify"),
            heap,
            "verify",
            "--bootstrap",
            bootstrap,
            "--task",
            round.task())) {
      assertThat(verify.awaitExit()).as(verify::output).isZero();
    }
  }

  /** To find a base, the job searches the results by time, and the broker must not expand them. */
  @Test
  @Order(0)
  void commandsAndResultsThatExpandPastTheHeapArePassedOver() throws IOException {
    PlainRound round = round("based");
    var stray = new ProducerRecord<>(wire.topic("results"), "stray", new byte[0]);
    new PaddedRecord(stray, Field.VALUE, 2000 * MB).send(bootstrap, ZSTD, 1);
    new PaddedRecord(round.command("\"abort\": {}"), Field.VALUE, 1000 * MB)
        .send(bootstrap, ZSTD, 1);
    new PaddedRecord(round.command("\"abort\": {}"), Field.VALUE, 60 * MB).send(bootstrap, ZSTD, 3);
    var posing = round.command("\"abort\": {}");
    posing.headers().add("fedstream-mac", new byte[1]); // The restart below scans these.
    new PaddedRecord(posing, Field.VALUE, 30 * MB).send(bootstrap, ZSTD, 40);
    Path base = Files.write(folder.resolve("base.safetensors"), Model.of(1).bytes());
    Run.fedstream(
            "round",
            "start",
            "--bootstrap",
            bootstrap,
            "--task",
            round.task(),
            "--base",
            base,
            "--rule",
            "fedAvgM")
        .assertSucceeded();
    round.send(0, "a", SMALL);

    Path result = folder.resolve("result.safetensors");
    Run.fedstream("round", "complete", "--bootstrap", bootstrap, "--task", round.task())
        .assertSucceeded();
    Run.fedstream(
            "result", "--latest", "--bootstrap", bootstrap, "--task", round.task(), "-o", result)
        .assertSucceeded();
    assertThat(Model.read(Files.readAllBytes(result)).floats("w")).containsExactly(3);
  }

  @Test
  @Order(3)
  void unfinishedUploadsWithLargeMetricsInSevenTasks() {
    String metrics =
        IntStream.range(0, 60)
            .mapToObj(i -> "\"" + "m".repeat(240) + i + "\": 1")
            .collect(Collectors.joining(", ", "{", "}"));
    for (int task = 0; task < 7; task++) {
      PlainRound round = round("unfinished-" + task).start(SMALL);
      for (int i = 0; i < 8000; i++) {
        var unused =
            zstd.send(
                round.update(
                    i % 2,
                    "c" + i,
                    new byte[1],
                    "chunk",
                    "0/2",
                    "upload",
                    "u",
                    "metrics",
                    metrics));
      }
      zstd.flush();
      round.status();
    }
  }

  /** All that the other tests wrote is in the log, and some of it is read again. */
  @Test
  @Order(4)
  @Tag("long")
  void afterARestartFourMediansThatCompleteTogetherTakeTurns() {
    kill();
    startUp("--max-compared-size", "300m");
    List<PlainRound> rounds =
        IntStream.range(0, 4).mapToObj(task -> sparseMedian("turn-" + task, 12)).toList();

    rounds.forEach(PlainRound::complete);

    long[] peak = {0};
    wire.readUntil(
        "four manifests",
        () -> {
          peak[0] = Math.max(peak[0], spooledBytes());
          return rounds.stream().allMatch(round -> !round.seen("manifests").isEmpty());
        },
        ended -> ended);
    assertThat(peak[0]).isLessThanOrEqualTo(600L * MB);
    rounds.forEach(round -> assertThat(round.awaitResult().floats("w")).isEqualTo(sparse(6.5f)));
  }

  @Test
  @Order(5)
  void aMedianEndsAlthoughNoTemporaryFileCanBeWritten() throws IOException {
    PlainRound round = sparseMedian("no-room", 12);
    Files.move(temporary, folder.resolve("moved"));
    Files.createFile(temporary); // Permissions would not stop root.

    assertThat(round.complete().awaitEnd().getType()).isIn("completed", "aborted");
  }

  private void startUp(String... options) {
    List<String> args =
        new ArrayList<>(
            List.of("up", "--kafka-port", "0", "--web-port", "0", "--gateway-port", "0"));
    args.addAll(List.of("--data-dir", folder.resolve("data").toString()));
    args.addAll(List.of(options));
    List<String> jvm = new ArrayList<>(Child.FEW_HOT_LOOPS);
    jvm.addAll(List.of("-Xmx1g", "-Djava.io.tmpdir=" + temporary, "-Dfedstream.log.level=info"));
    up = Child.fedstream(folder.resolve("up"), jvm, args.toArray(String[]::new));
    bootstrap = up.awaitReady();
    wire = new Wire(bootstrap, "fedstream");
    zstd = wire.producer(Map.of("compression.type", "zstd", "batch.size", 500_000));
  }

  private PlainRound round(String task) {
    return new PlainRound(wire, task, 1);
  }

  private static PaddedRecord pad(PlainRound round, String client, Field field, int zeros) {
    return new PaddedRecord(round.update(0, client, SMALL.bytes()), field, zeros);
  }

  /** Opens a round and sends it updates of 20 MB, whose values are 1, 2 and so on. */
  private PlainRound sparseMedian(String task, int clients) {
    PlainRound round = round(task);
    String tensors = Model.of(sparse(0)).declaration();
    wire.send(
        round.command(
            "\"start\": {\"rule\": {\"median\": {}}, \"outputFormat\": \"safetensors\","
                + " \"tensors\": "
                + tensors
                + "}"));
    round.awaitEvent("started");
    for (int client = 1; client <= clients; client++) {
      for (var chunk : round.chunks(client % 2, "c" + client, "u", Model.of(sparse(client)), 23)) {
        var unused = zstd.send(chunk);
      }
    }
    zstd.flush();
    assertThat(round.awaitReceipts(clients)).allMatch(Receipt::getAccepted);
    return round;
  }

  private static float[] sparse(float value) {
    float[] values = new float[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i += 1000) {
      values[i] = value;
    }
    return values;
  }

  /** The files have no names, so only Linux shows them. Elsewhere this is 0. */
  private long spooledBytes() {
    File[] open = new File("/proc/" + up.pid() + "/fd").listFiles();
    return open == null
        ? 0
        : Arrays.stream(open).filter(SmallHeapInterop::isSpool).mapToLong(File::length).sum();
  }

  private static boolean isSpool(File descriptor) {
    try {
      return Files.readSymbolicLink(descriptor.toPath()).toString().contains(".spool");
    } catch (IOException closedMeanwhile) {
      return false;
    }
  }
}
