package io.fedstream.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.fedstream.cli.Run;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What {@code scripts/power-cut-test} runs. The data folder is on a loop device, whose image holds
 * only what the file system has written out. So a copy of the image is the disk after a power cut.
 */
public final class PowerCut {
  private static final int ELEMENTS = 500_000; // Three chunks, and sums that get their own files.

  private final Path folder;
  private final Path disk;
  private final String backend;
  private String bootstrap;
  private String url;

  private PowerCut(Path work, String backend) throws IOException {
    this.folder = Files.createDirectory(work.resolve(backend));
    this.disk = Files.createDirectory(folder.resolve("disk"));
    this.backend = backend;
  }

  /** Takes a folder to work in, and the state backends. */
  public static void main(String[] args) throws Exception {
    for (String backend : Arrays.copyOfRange(args, 1, args.length)) {
      new PowerCut(Path.of(args[0]), backend).run();
      System.out.println(backend + ": nothing that was acknowledged is lost");
    }
  }

  private void run() throws Exception {
    system("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", image(0), "256M");
    runUntilCut(0, this::acknowledgeEachKind);
    runUntilCut(1, this::goOnAndPrune);
    runUntilCut(2, this::goOnFromTheCheckpoint);
  }

  private void acknowledgeEachKind() throws IOException {
    invite("lead", "coordinator");
    for (String site : new String[] {"a", "b", "gone"}) {
      invite(site, "site");
    }
    start(1);
    send("a", 1, 2);
    as("lead", "round", "complete", "--round", 1).assertSucceeded();
    start(2);
    send("a", 2, 4);
    local("revoke", "--task", "t", "--client", "gone").assertSucceeded();
  }

  private void goOnAndPrune() throws IOException {
    assertResult(1, 2);
    as("gone", "result", "--round", 1).assertRefused("revoked");
    send("b", 2, 8);
    as("lead", "round", "complete", "--round", 2).assertSucceeded();
    assertResult(2, 6);
    start(3);
    send("a", 3, 1);
    // Kafka writes this once a minute. From then on the log alone is not enough.
    Path starts = disk.resolve("data/kafka/log-start-offset-checkpoint");
    await()
        .atMost(Duration.ofMinutes(3))
        .until(
            () -> {
              local("prune", "--commands");
              return Files.exists(starts) && Files.readString(starts).contains(".updates");
            });
  }

  private void goOnFromTheCheckpoint() throws IOException {
    assertResult(2, 6);
    send("b", 3, 5);
    as("lead", "round", "complete", "--round", 3).assertSucceeded();
    assertResult(3, 3);
  }

  private interface Work {
    void run() throws IOException;
  }

  private void runUntilCut(int life, Work work) throws Exception {
    // The journal must not be written by the clock, least of all while the image is copied.
    system("mount", "-o", "loop,commit=600", image(life), disk);
    try {
      try (Child up =
          Child.fedstream(
              folder.resolve("up-" + life),
              Child.QUICK_START,
              "up",
              "--data-dir=" + disk.resolve("data"),
              "--state-backend=" + backend,
              "-Dexecution.checkpointing.interval=1s",
              "--kafka-port=0",
              "--web-port=0",
              "--gateway-port=0")) {
        bootstrap = up.awaitReady();
        url = up.output().replaceFirst("(?s).*ready: [^\n]* gateway (\\S+).*", "$1");
        work.run();
      }
      system("cp", "--sparse=always", image(life), image(life + 1));
    } finally {
      system("umount", disk);
    }
  }

  private void invite(String client, String role) throws IOException {
    Run invite = local("invite", "--task", "t", "--client", client, "--role", role);
    Files.writeString(folder.resolve(client), invite.assertSucceeded().out());
  }

  private void start(int round) throws IOException {
    as("lead", "round", "start", "--round", round, "--like", file(0)).assertSucceeded();
  }

  private void send(String site, int round, float value) throws IOException {
    as(site, "send", "--round", round, "--client", site, file(value)).assertSucceeded();
  }

  private void assertResult(int round, float value) {
    Run result = as("a", "result", "--round", round).assertSucceeded();
    assertThat(Formats.SAFETENSORS.read(result.stdout())).isEqualTo(model(value));
  }

  private Path file(float value) throws IOException {
    return Files.write(
        folder.resolve("update.safetensors"), Formats.SAFETENSORS.toBytes(model(value)));
  }

  private static Map<String, Tensor> model(float value) {
    float[] values = new float[ELEMENTS];
    Arrays.fill(values, value);
    return Map.of("w", Tensor.ofFloats(Shape.of(ELEMENTS), values));
  }

  private Run local(Object... words) {
    return fedstream(words, "--bootstrap", bootstrap);
  }

  private Run as(String client, Object... words) {
    return fedstream(words, "--url", url, "--token-file", folder.resolve(client), "--task", "t");
  }

  private static Run fedstream(Object[] words, Object... where) {
    return Run.fedstream(Stream.concat(Stream.of(words), Stream.of(where)).toArray());
  }

  private Path image(int life) {
    return folder.resolve(life + ".img");
  }

  private static void system(Object... words) throws IOException, InterruptedException {
    var command = Stream.of(words).map(String::valueOf).toList();
    assertThat(new ProcessBuilder(command).inheritIO().start().waitFor())
        .as("%s", command)
        .isZero();
  }
}
