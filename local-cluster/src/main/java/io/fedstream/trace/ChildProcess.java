package io.fedstream.trace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.fedstream.Text;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;

/**
 * Runs a program and talks to it. However the call ends, the program and its children have ended.
 *
 * <p>It runs under coreutils' {@code timeout}, which gives it a process group, and ends it even if
 * this JVM is killed. A clang that has lost its peer would otherwise spin for ever.
 */
final class ChildProcess {
  @FunctionalInterface
  interface Dialogue<T> {
    T hold(InputStream stdout, OutputStream stdin) throws IOException;
  }

  private static final Duration BACKSTOP_MARGIN = Duration.ofSeconds(2);
  private static final int MAX_STDERR_BYTES = 1 << 16;

  private ChildProcess() {}

  /** Throws unless the program exits 0 in time. Its stderr goes to the file {@code errors}. */
  static <T> T run(List<String> command, Path errors, Duration limit, Dialogue<T> dialogue)
      throws IOException, InterruptedException {
    List<String> guarded = new ArrayList<>(List.of("timeout", "--signal=KILL", "--kill-after=1"));
    guarded.add(seconds(limit.plus(BACKSTOP_MARGIN)));
    guarded.addAll(command);
    Process process = new ProcessBuilder(guarded).redirectError(errors.toFile()).start();
    try {
      // On a thread of its own, because reading a pipe heeds neither a deadline nor an interrupt.
      FutureTask<T> talk = new FutureTask<>(() -> talk(process, errors, dialogue));
      Thread thread = new Thread(talk, "trace-child-" + process.pid());
      thread.setDaemon(true);
      thread.start();
      return talk.get(limit.toNanos(), NANOSECONDS);
    } catch (TimeoutException e) {
      throw new IOException("timed out after " + seconds(limit) + " s", e);
    } catch (ExecutionException e) {
      throw e.getCause() instanceof IOException known ? known : new IOException(e.getCause());
    } finally {
      end(process);
    }
  }

  private static <T> T talk(Process process, Path errors, Dialogue<T> dialogue)
      throws IOException, InterruptedException {
    try (InputStream stdout = process.getInputStream()) {
      T result = dialogue.hold(stdout, process.getOutputStream());
      requireSuccess(process, errors);
      return result;
    } catch (EOFException e) {
      requireSuccess(process, errors); // A crash explains more than the output that it cut off.
      throw e;
    }
  }

  private static void requireSuccess(Process process, Path errors)
      throws IOException, InterruptedException {
    int exitCode = process.waitFor();
    if (exitCode == 0) {
      return;
    }
    try (InputStream in = Files.newInputStream(errors)) {
      List<String> lines = new String(in.readNBytes(MAX_STDERR_BYTES), UTF_8).lines().toList();
      throw new IOException(
          "exit code "
              + exitCode
              + lines.stream()
                  .filter(line -> line.contains("error"))
                  .findFirst()
                  .or(() -> lines.stream().findFirst())
                  .map(line -> ": " + Text.printable(line))
                  .orElse(""));
    }
  }

  private static void end(Process process) {
    if (process.isAlive()) {
      List<ProcessHandle> family = process.descendants().toList();
      // timeout passes this on to its whole group, and so to children that the list has missed.
      process.toHandle().destroy();
      family.forEach(ProcessHandle::destroyForcibly);
      process.onExit().join();
    }
  }

  private static String seconds(Duration time) {
    return BigDecimal.valueOf(time.toMillis(), 3).stripTrailingZeros().toPlainString();
  }
}
