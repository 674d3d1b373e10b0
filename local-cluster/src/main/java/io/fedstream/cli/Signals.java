package io.fedstream.cli;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * While one is open, Ctrl-C, SIGTERM and SIGHUP ask the command to stop, and do not end the JVM. A
 * shutdown hook would not do: Flink's own hooks would run beside it, and Kafka cannot finish
 * starting once the JVM is exiting.
 *
 * <p>The JDK exports {@code sun.misc.Signal} for this. It is reached by reflection because javac
 * warns of any direct use, and that warning cannot be suppressed.
 */
public final class Signals implements AutoCloseable {
  private static final Map<String, Integer> EXIT_CODES =
      Map.of("HUP", 129, "INT", 130, "TERM", 143);
  private static final long CLEAN_UP_SECONDS = 60;
  private static final Class<?> SIGNAL = jdkClass("sun.misc.Signal");
  private static final Class<?> HANDLER = jdkClass("sun.misc.SignalHandler");
  private static final AtomicInteger EXIT_CODE = new AtomicInteger();

  private final Map<String, Object> replaced = new HashMap<>();

  /** {@code stop} runs on another thread, and must make the command's thread finish. */
  public Signals(Runnable stop) {
    EXIT_CODES.forEach(
        (name, exitCode) ->
            replaced.put(name, install(name, handler(() -> handle(exitCode, stop)))));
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
    replaced.forEach(Signals::install);
  }

  // A repeat changes nothing, since wrappers such as timeout deliver one signal twice.
  private static void handle(int exitCode, Runnable stop) {
    if (EXIT_CODE.compareAndSet(0, exitCode)) {
      CompletableFuture.delayedExecutor(CLEAN_UP_SECONDS, SECONDS)
          .execute(() -> Runtime.getRuntime().halt(exitCode));
      stop.run();
    }
  }

  /** Returns the handler that was there before. */
  private static Object install(String name, Object handler) {
    try {
      Object signal = SIGNAL.getConstructor(String.class).newInstance(name);
      return SIGNAL.getMethod("handle", SIGNAL, HANDLER).invoke(null, signal, handler);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("this JVM does not let us handle SIG" + name, e);
    }
  }

  private static Object handler(Runnable action) {
    try {
      MethodHandle run =
          MethodHandles.publicLookup()
              .findVirtual(Runnable.class, "run", MethodType.methodType(void.class))
              .bindTo(action);
      return MethodHandleProxies.asInterfaceInstance(
          HANDLER, MethodHandles.dropArguments(run, 0, SIGNAL));
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("every Runnable can be run", e);
    }
  }

  private static Class<?> jdkClass(String name) {
    try {
      return Class.forName(name);
    } catch (ClassNotFoundException e) {
      throw new IllegalStateException("this Java lacks the module jdk.unsupported", e);
    }
  }
}
