package io.fedstream.bench;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;

/** On two cores, a compiler that is still at work takes one of them from what is being timed. */
final class Jit {
  private static final int SPAN_SECONDS = 4;
  private static final double IDLE_SHARE = 0.2;

  private Jit() {}

  /** Repeats the work until the JIT is nearly idle, or for about {@code maxSeconds}. */
  static void warmUp(int maxSeconds, Runnable work) {
    CompilationMXBean jit = ManagementFactory.getCompilationMXBean();
    double busyShare = 1;
    for (double spent = 0; spent < maxSeconds && busyShare > IDLE_SHARE; ) {
      long compiledMs = jit.getTotalCompilationTime();
      double seconds = 0;
      while (seconds < SPAN_SECONDS) {
        seconds += Cost.of(work).seconds();
      }
      spent += seconds;
      busyShare = (double) (jit.getTotalCompilationTime() - compiledMs) / 1000 / seconds;
    }
  }
}
