package io.fedstream.large;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.fedstream.cluster.Child;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** A fedstream command with a capped heap, which reports its peak memory and time when it ends. */
final class Measured implements AutoCloseable {
  static final Duration PATIENCE = Duration.ofHours(1);

  private static final String ROW = "%-16s %10s %14s %10s %8s%n";
  private static final Pattern AFTER_COLLECTION =
      Pattern.compile("Pause (?:Young|Full).*->(\\d+)M");
  private static final Pattern PEAK_RESIDENT = Pattern.compile("VmHWM:\\s*(\\d+) kB");

  private final long started = System.nanoTime();
  private final String name;
  private final String heap;
  private final Path collections;
  private final Path temporary;
  private final Child child;
  private long residentKib;

  Measured(Path folder, String name, String heap, List<String> args) {
    this.name = name;
    this.heap = heap;
    Path output = folder.resolve(name.replace(' ', '-'));
    this.collections = Path.of(output + ".gc");
    this.temporary = Path.of(output + ".tmp");
    temporary.toFile().mkdir();
    List<String> options =
        List.of(
            "-Xmx" + heap,
            // These three are the launcher's.
            "-XX:+UseParallelGC",
            "-XX:NewRatio=7",
            "-XX:+UseTransparentHugePages",
            "-XX:+IgnoreUnrecognizedVMOptions",
            "-XX:+ExitOnOutOfMemoryError",
            "-Xlog:gc:file=\"" + collections + "\"",
            "-Djava.io.tmpdir=" + temporary);
    this.child = Child.fedstream(output, options, args.toArray(String[]::new));
  }

  static void printHead(String title) {
    System.out.printf("%n%s%n", title);
    System.out.printf(ROW, "process", "max heap", "heap after GC", "resident", "time");
  }

  /** From now on, making a temporary file fails. */
  void removeTemporaryFolder() {
    assertThat(temporary.toFile().renameTo(new File(temporary + ".removed"))).isTrue();
  }

  Child child() {
    return child;
  }

  /** Returns what it printed. Fails as soon as the job that it may be waiting for has ended. */
  String awaitSuccess(Runnable requireJob) {
    await()
        .atMost(PATIENCE)
        .pollInterval(Duration.ofMillis(20))
        .until(
            () -> {
              requireJob.run();
              noteResident();
              return ProcessHandle.of(child.pid()).isEmpty();
            });
    assertThat(child.awaitExit()).as("exit of %s: %s", name, child.output()).isZero();
    return child.output();
  }

  @Override
  public void close() {
    noteResident();
    child.kill();
    System.out.printf(
        ROW,
        name,
        heap,
        mebibytes(peak(AFTER_COLLECTION, collections)),
        mebibytes(residentKib >> 10),
        String.format(Locale.ROOT, "%.0f s", (System.nanoTime() - started) / 1e9));
  }

  private void noteResident() {
    try {
      Path status = Path.of("/proc", Long.toString(child.pid()), "status");
      residentKib = Math.max(residentKib, peak(PEAK_RESIDENT, status));
    } catch (UncheckedIOException e) {
      // The process has ended, or this is not Linux.
    }
  }

  private static long peak(Pattern figure, Path file) {
    try {
      return figure
          .matcher(Files.readString(file))
          .results()
          .mapToLong(found -> Long.parseLong(found.group(1)))
          .max()
          .orElse(0);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String mebibytes(long count) {
    return count == 0 ? "-" : count + " MiB";
  }
}
