package io.fedstream.cli.render;

import io.fedstream.client.Progress;
import java.io.PrintWriter;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;

/** Shows a long transfer on one line, which it clears afterwards. */
public final class TransferBar implements Progress, AutoCloseable {
  private static final long MEGABYTE = 1_000_000;
  private static final long MIN_BYTES = 10 * MEGABYTE;
  private static final int WIDTH = 79;
  private static final int REDRAW_MS = 100;

  private final String label;
  private @Nullable PrintWriter screen;
  private @Nullable ProgressBar bar;

  /** Draws nothing if there is no screen. */
  TransferBar(String label, @Nullable PrintWriter screen) {
    this.label = label;
    this.screen = screen;
  }

  @Override
  public synchronized void report(long doneBytes, long totalBytes) {
    if (screen == null || totalBytes < MIN_BYTES) {
      return;
    }
    if (bar == null) {
      bar = newBar(screen, totalBytes);
    }
    bar.stepTo(doneBytes);
    if (doneBytes >= totalBytes) {
      close();
    }
  }

  @Override
  public synchronized void close() {
    if (bar != null && screen != null) {
      bar.close();
      draw(screen, " ".repeat(WIDTH) + "\r");
    }
    screen = null;
  }

  private ProgressBar newBar(PrintWriter screen, long totalBytes) {
    return new ProgressBarBuilder()
        .setTaskName(label)
        .setInitialMax(totalBytes)
        .setUnit(" MB", MEGABYTE)
        .setStyle(ProgressBarStyle.ASCII)
        .setUpdateIntervalMillis(REDRAW_MS)
        .setConsumer(new DelegatingProgressBarConsumer(line -> draw(screen, line), WIDTH))
        .build();
  }

  private static void draw(PrintWriter screen, String line) {
    screen.print("\r" + line);
    screen.flush();
  }
}
