package io.fedstream.client.broker;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives each caller the outcome of a question that was asked after its call began. Callers that
 * come while one question is under way share the next.
 */
final class FreshValue<T> {
  private final Supplier<T> question;
  private final ReentrantLock lock = new ReentrantLock(true);
  private final AtomicLong asked = new AtomicLong();
  private long answered;
  private @Nullable Supplier<T> outcome;

  FreshValue(Supplier<T> question) {
    this.question = question;
  }

  T get() {
    long before = asked.get();
    lock.lock();
    try {
      return (outcome == null || answered <= before ? ask() : outcome).get();
    } finally {
      lock.unlock();
    }
  }

  private Supplier<T> ask() {
    long number = asked.incrementAndGet();
    try {
      T value = question.get();
      outcome = () -> value;
    } catch (FedstreamException e) {
      if (e.code() == Code.CANCELLED) {
        throw e; // Only this thread was interrupted.
      }
      outcome =
          () -> {
            throw e;
          };
    }
    answered = number;
    return outcome;
  }
}
