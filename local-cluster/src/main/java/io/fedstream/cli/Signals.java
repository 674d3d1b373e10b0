package io.fedstream.cli;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.jline.utils.Signals.register;
import static org.jline.utils.Signals.unregister;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * While one is open, Ctrl-C, SIGTERM and SIGHUP ask the command to stop, and do not end the JVM. A
 * shutdown hook would not do: Flink's own hooks would run beside it, and Kafka cannot finish
 * starting once the JVM is exiting.
 */
public final class Signals implements AutoCloseable {
  private static final Map<String, Integer> EXIT_CODES =
      Map.of("HUP", 129, "INT", 130, "TERM", 143);
  private static final long CLEAN_UP_SECONDS = 60;

  private static final AtomicInteger EXIT_CODE = new AtomicInteger();

  private final Map<String, Object> replaced = new HashMap<>();

  /** {@code stop} runs on another thread, and must make the command's thread finish. */
  public Signals(Runnable stop) {
    EXIT_CODES.forEach(
        (name, exitCode) -> replaced.put(name, register(name, () -> handle(exitCode, stop))));
  }

  static boolean received() {
    return exitCode() != 0;
  }

  /** What a shell expects of a process that the signal ended, or 0 if none came. */
  static int exitCode() {
    return EXIT_CODE.get();
  }

  @Override
  public void close() {
    replaced.forEach((name, handler) -> unregister(name, handler));
  }

  // A repeat changes nothing, since wrappers such as timeout deliver one signal twice.
  private static void handle(int exitCode, Runnable stop) {
    if (EXIT_CODE.compareAndSet(0, exitCode)) {
      CompletableFuture.delayedExecutor(CLEAN_UP_SECONDS, SECONDS)
          .execute(() -> Runtime.getRuntime().halt(exitCode));
      stop.run();
    }
  }
}
