package io.fedstream.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.utils.Exit;
import org.jspecify.annotations.Nullable;

/**
 * Sees to it that a process which runs a cluster neither ends nor hangs without a word. Kafka and
 * Flink end the JVM when they cannot go on, and a full heap can stop any orderly way out. So this
 * writes to stderr itself, from sentences that are made beforehand.
 */
final class ProcessGuard implements AutoCloseable {
  private static final long TICK_NANOS = Duration.ofMillis(250).toNanos();
  private static final long CLEAN_UP_NANOS = Duration.ofSeconds(20).toNanos();
  private static final long FULL_DISK_NANOS = Duration.ofSeconds(5).toNanos();

  /** For so long, a full disk or heap is taken to be the cause of a failure. */
  private static final long BLAME_NANOS = Duration.ofMinutes(3).toNanos();

  private final OutputStream stderr = new FileOutputStream(FileDescriptor.err);
  private final HeapPressure heap = new HeapPressure();
  private final String heapAdvice =
      "Java's heap of %d MB is full: give it more, as in JAVA_OPTS=-Xmx%dg, or use --state-backend rocksdb"
          .formatted(maxHeapBytes() >> 20, (maxHeapBytes() >> 29) + 1);
  private final byte[] heapWarning = line(heapAdvice);

  /** On a new line, since a thread that ran out of memory may have printed half of one. */
  private final byte[] heapError = line("\nfedstream: " + heapAdvice);

  private final Thread exitHook = new Thread(() -> halt(lastWords("Flink")), "fedstream-exit");
  private final DataFolder folder;
  private volatile long heapFullAt = System.nanoTime() - BLAME_NANOS;
  private volatile long diskFullAt = heapFullAt;
  private volatile long failedAt;
  private volatile byte @Nullable [] failure;
  private volatile boolean closed;

  ProcessGuard(DataFolder folder) {
    this.folder = folder;
    say(new byte[0]); // The first call loads classes, which takes memory.
    Exit.setHaltProcedure((code, message) -> halt(lastWords("Kafka")));
    Exit.setExitProcedure((code, message) -> halt(lastWords("Kafka")));
    Runtime.getRuntime().addShutdownHook(exitHook);
    Thread watcher = new Thread(this::watch, "fedstream-guard");
    watcher.setDaemon(true);
    watcher.start();
  }

  /** Returns what to report, and reports it itself unless the cluster is closed soon. */
  FedstreamException failed(FedstreamException symptom) {
    FedstreamException reason = explain(symptom);
    if (failure == null && reason.code() != Code.CANCELLED) {
      failedAt = System.nanoTime();
      failure =
          heapAdvice.equals(reason.getMessage())
              ? heapError
              : error(String.valueOf(reason.getMessage()));
    }
    return reason;
  }

  boolean wasHeapFull() {
    return System.nanoTime() - heapFullAt < BLAME_NANOS;
  }

  /** Closing the cluster in order would need memory, and could end this guard before its say. */
  void haltOfFullHeap() {
    halt(heapError);
  }

  @Override
  public void close() {
    closed = true;
    Exit.resetHaltProcedure();
    Exit.resetExitProcedure();
    try {
      Runtime.getRuntime().removeShutdownHook(exitHook);
    } catch (IllegalStateException exiting) {
      // The hook has its say.
    }
  }

  private FedstreamException explain(FedstreamException symptom) {
    if (symptom.code() != Code.INTERNAL && symptom.code() != Code.UNAVAILABLE) {
      return symptom;
    }
    if (System.nanoTime() - diskFullAt < BLAME_NANOS || folder.isFull()) {
      return folder.full();
    }
    return wasHeapFull()
        ? new FedstreamException(Code.RESOURCE_EXHAUSTED, heapAdvice, symptom)
        : symptom;
  }

  private byte[] lastWords(String part) {
    try {
      String log = System.getProperty("fedstream.log", "fedstream.log");
      var unused =
          failed(new FedstreamException(Code.INTERNAL, part + " cannot go on (see " + log + ")"));
    } catch (OutOfMemoryError e) {
      return heapError;
    }
    byte[] first = failure;
    return first == null ? heapError : first;
  }

  private void watch() {
    long roomAt = System.nanoTime();
    for (; !closed; LockSupport.parkNanos(TICK_NANOS)) {
      try {
        watchHeap();
        byte[] reason = failure;
        if (reason != null && System.nanoTime() - failedAt > CLEAN_UP_NANOS) {
          halt(reason);
        }
        if (!folder.isFull()) {
          roomAt = System.nanoTime();
          continue;
        }
        diskFullAt = System.nanoTime();
        // Kafka may outlive a full disk, and then fail every write.
        if (diskFullAt - roomAt > FULL_DISK_NANOS) {
          halt(lastWords("Kafka"));
        }
      } catch (OutOfMemoryError e) {
        heapIsFull();
      }
    }
  }

  private void watchHeap() {
    HeapPressure.Level level = heap.measure();
    if (level == HeapPressure.Level.HOPELESS) {
      halt(heapError);
    } else if (level == HeapPressure.Level.FULL) {
      heapIsFull();
    }
  }

  private void heapIsFull() {
    if (!wasHeapFull()) {
      say(heapWarning);
    }
    heapFullAt = System.nanoTime();
  }

  /** As after a kill, the next start resumes from the data folder. */
  private synchronized void halt(byte[] sentence) {
    try {
      say(sentence);
      folder.close();
    } finally {
      Runtime.getRuntime().halt(1);
    }
  }

  private void say(byte[] sentence) {
    try {
      stderr.write(sentence);
    } catch (IOException e) {
      // Nobody listens.
    }
  }

  private static long maxHeapBytes() {
    return Runtime.getRuntime().maxMemory();
  }

  private static byte[] error(String sentence) {
    return line("fedstream: " + Text.printable(sentence));
  }

  private static byte[] line(String text) {
    return (text + "\n").getBytes(UTF_8);
  }
}
