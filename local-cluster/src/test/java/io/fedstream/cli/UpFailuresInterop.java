package io.fedstream.cli;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.fedstream.cluster.Child;
import io.fedstream.cluster.ChildMain;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** {@code up} in a process of its own names the cause when its disk or its heap fills. */
@Timeout(value = 8, unit = MINUTES)
class UpFailuresInterop {
  private static final List<String> QUICK = List.of("-XX:TieredStopAtLevel=1");

  @TempDir Path folder;

  @Test
  void aFullDiskIsNamedWhileRunningAndAtTheStartAndNothingIsLost() throws Exception {
    Path disk = Files.createDirectory(folder.resolve("disk"));
    assumeTrue(succeeds("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk), "cannot mount");
    Path model = Models.write(folder.resolve("a.safetensors"), Models.model(3));
    String[] up = {
      "up",
      "--kafka-port=0",
      "--web-port=0",
      "--gateway-port=0",
      "--data-dir=" + disk.resolve("data")
    };
    try {
      try (Child running = Child.fedstream(folder.resolve("running"), QUICK, up)) {
        String bootstrap = running.awaitReady();
        run(bootstrap, "round", "start", "--like", model);
        run(bootstrap, "send", model);
        fill(disk.resolve("ballast"));
        assertEndsOfAFullDisk(running);
      }
      fill(disk.resolve("more ballast"));
      try (Child starting = Child.fedstream(folder.resolve("starting"), QUICK, up)) {
        assertEndsOfAFullDisk(starting);
      }
      Files.delete(disk.resolve("ballast"));
      Files.delete(disk.resolve("more ballast"));
      try (Child again = Child.fedstream(folder.resolve("again"), QUICK, up)) {
        assertThat(run(again.awaitReady(), "round", "status").out()).contains("1 included");
      }
    } finally {
      assertThat(succeeds("umount", disk)).isTrue();
    }
  }

  @Test
  @Tag("long")
  void aFullHeapIsNamedAndEndsTheProcess() {
    List<String> options = List.of(QUICK.get(0), "-XX:+UseParallelGC", "-Xmx256m");
    Path trigger = folder.resolve("trigger");
    try (Child up = Child.java(folder.resolve("up"), options, Leaking.class, trigger.toString())) {
      up.awaitReady();
      assertThat(trigger.toFile().mkdir()).isTrue();

      assertEndsWith(up, "JAVA_OPTS=-Xmx");
    }
  }

  /** Runs {@code up} beside a thread that, once a file exists, takes and keeps all memory. */
  static final class Leaking {
    private static final List<long[]> KEPT = new ArrayList<>(1 << 20);

    public static void main(String[] args) {
      System.setProperty("java.io.tmpdir", Path.of(args[0]).getParent().toString());
      Thread leak =
          new Thread(
              () -> {
                await()
                    .dontCatchUncaughtExceptions()
                    .forever()
                    .until(() -> Files.exists(Path.of(args[0])));
                while (true) {
                  try {
                    KEPT.add(new long[128]);
                  } catch (OutOfMemoryError swallowed) {
                    // As Kafka's threads do.
                  }
                }
              });
      leak.setDaemon(true);
      leak.start();
      ChildMain.main(new String[] {"up", "--kafka-port=0", "--web-port=0", "--gateway-port=0"});
    }
  }

  private static void assertEndsWith(Child up, String... words) {
    int exitCode = up.awaitExit();
    String output = up.output();
    assertThat(exitCode).as("the exit code after:%n%s", output).isOne();
    assertThat(output.lines().filter(line -> line.startsWith("fedstream: ")))
        .as("the errors in:%n%s", output)
        .singleElement()
        .asString()
        .contains(words);
  }

  private static void assertEndsOfAFullDisk(Child up) {
    assertEndsWith(up, "the disk of the data folder", "is full");
    assertThat(up.output()).doesNotContain("\tat ");
  }

  private static Run run(String bootstrap, Object... words) {
    List<Object> all = new ArrayList<>(List.of(words));
    all.addAll(List.of("--bootstrap", bootstrap, "--task", "t", "--round", 1));
    return Run.fedstream(all.toArray()).assertSucceeded();
  }

  private static void fill(Path file) {
    try (OutputStream out = Files.newOutputStream(file)) {
      while (true) {
        out.write(new byte[4096]);
      }
    } catch (IOException full) {
      assertThat(file.getParent().toFile().getUsableSpace()).isLessThan(1 << 20);
    }
  }

  private static boolean succeeds(Object... command) throws InterruptedException {
    try {
      return new ProcessBuilder(List.of(command).stream().map(String::valueOf).toList())
              .start()
              .waitFor()
          == 0;
    } catch (IOException noSuchProgram) {
      return false;
    }
  }
}
