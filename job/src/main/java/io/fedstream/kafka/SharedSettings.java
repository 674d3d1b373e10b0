package io.fedstream.kafka;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Holds a submission's logged settings for all its subtasks in this process. One of them searches
 * the log, and the others wait.
 */
final class SharedSettings {
  private static final Duration POLL = Duration.ofMillis(250);
  private static final Duration PATIENCE = Duration.ofMinutes(5);
  private static final Map<String, SharedSettings> BY_SUBMISSION = new WeakHashMap<>();

  private final AtomicBoolean searching = new AtomicBoolean();
  private final CountDownLatch found = new CountDownLatch(1);
  private volatile SettingsLog.@Nullable Entry entry;

  static synchronized SharedSettings of(Submission submission) {
    return BY_SUBMISSION.computeIfAbsent(submission.id(), unused -> new SharedSettings());
  }

  boolean isKnown() {
    return entry != null;
  }

  void set(SettingsLog.Entry logged) {
    entry = logged;
    found.countDown();
  }

  SettingsLog.Entry await(Submission submission) {
    try {
      while (entry == null && !found.await(POLL.toMillis(), MILLISECONDS)) {
        if (searching.compareAndSet(false, true)) {
          search(submission);
        }
      }
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
    return Objects.requireNonNull(entry);
  }

  private void search(Submission submission) throws InterruptedException {
    long giveUp = System.nanoTime() + PATIENCE.toNanos();
    try (SettingsLog log = new SettingsLog(submission)) {
      do {
        if (System.nanoTime() - giveUp > 0) {
          throw new TimeoutException(
              "the job's settings are not in "
                  + submission.kafka().name(Topic.COMMANDS)
                  + ": see whether its Sequencer runs");
        }
        log.find().ifPresent(this::set);
      } while (!found.await(POLL.toMillis(), MILLISECONDS));
    } finally {
      searching.set(false);
    }
  }
}
