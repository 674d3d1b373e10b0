package io.fedstream.cluster;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.SoftReference;

/**
 * Tells when the heap is full. Kafka and Flink catch an {@link OutOfMemoryError} and go on, and a
 * collector can run for hours without throwing one. For one thread, which must ask often.
 */
final class HeapPressure {
  enum Level {
    NORMAL,
    /** An allocation has failed or nearly so, or the collector takes half of the time. */
    FULL,
    /** Little but the collector runs. */
    HOPELESS
  }

  private static final long WINDOW_MS = 15_000;
  private static final int RESERVE_BYTES = 1 << 20;

  /** Those that count the time of concurrent work would overstate the pauses. */
  private final GarbageCollectorMXBean[] collectors =
      ManagementFactory.getGarbageCollectorMXBeans().stream()
          .filter(collector -> !collector.getName().matches(".*(Cycles|Concurrent).*"))
          .toArray(GarbageCollectorMXBean[]::new);

  /** Java clears this before it throws, and otherwise keeps it while it is in use. */
  private SoftReference<byte[]> reserve = new SoftReference<>(new byte[RESERVE_BYTES]);

  private boolean reportedLoss;
  private boolean wasStarved;
  private long windowStartMs = nowMs();
  private long pausedAtStartMs = pausedMs();

  HeapPressure() {
    var unused = Level.values(); // Loading a class takes memory.
  }

  /** Needs no memory to answer. */
  Level measure() {
    Level level = collectorLevel();
    if (reserve.get() == null) {
      if (!reportedLoss) {
        reportedLoss = true;
        return level == Level.NORMAL ? Level.FULL : level;
      }
      if (!isMostlyUsed()) {
        reserve = new SoftReference<>(new byte[RESERVE_BYTES]);
        reportedLoss = false;
      }
    }
    return level;
  }

  private Level collectorLevel() {
    long elapsedMs = nowMs() - windowStartMs;
    if (elapsedMs < WINDOW_MS) {
      return Level.NORMAL;
    }
    double share = (double) (pausedMs() - pausedAtStartMs) / elapsedMs;
    windowStartMs = nowMs();
    pausedAtStartMs = pausedMs();
    boolean isFull = share >= 0.5 && isMostlyUsed();
    // One collection of a large heap can fill a window by itself.
    boolean isHopeless = wasStarved && isFull && share >= 0.9;
    wasStarved = isFull && share >= 0.9;
    return isHopeless ? Level.HOPELESS : isFull ? Level.FULL : Level.NORMAL;
  }

  private static boolean isMostlyUsed() {
    Runtime runtime = Runtime.getRuntime();
    return runtime.totalMemory() - runtime.freeMemory() > runtime.maxMemory() / 4 * 3;
  }

  private long pausedMs() {
    long total = 0;
    for (GarbageCollectorMXBean collector : collectors) {
      total += collector.getCollectionTime();
    }
    return total;
  }

  private static long nowMs() {
    return System.nanoTime() / 1_000_000;
  }
}
