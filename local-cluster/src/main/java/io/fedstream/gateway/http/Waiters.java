package io.fedstream.gateway.http;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Requests that wait for something to change, without a thread each. Safe for many threads. */
public final class Waiters {
  private final Executor executor;
  private final Map<Object, Set<Runnable>> bySubject = new ConcurrentHashMap<>();

  public Waiters(Executor executor) {
    this.executor = executor;
  }

  /** Has all who wait on the subject look again, on this thread. */
  public void wake(Object subject) {
    bySubject.getOrDefault(subject, Set.of()).forEach(Runnable::run);
  }

  public void wakeAll() {
    bySubject.keySet().forEach(this::wake);
  }

  public int count() {
    return bySubject.values().stream().mapToInt(Set::size).sum();
  }

  /** {@code look} must be quick. What follows the wait runs on the executor, and may block. */
  <T> CompletableFuture<Optional<T>> await(
      Object subject, Supplier<Optional<T>> look, Duration patience) {
    Optional<T> present = look.get();
    if (present.isPresent() || patience.isZero()) {
      return CompletableFuture.completedFuture(present);
    }
    CompletableFuture<Optional<T>> found = new CompletableFuture<>();
    Runnable check =
        () -> {
          try {
            look.get().ifPresent(value -> found.complete(Optional.of(value)));
          } catch (RuntimeException e) {
            found.completeExceptionally(e);
          }
        };
    bySubject.compute(
        subject,
        (key, others) -> {
          Set<Runnable> all = others == null ? ConcurrentHashMap.newKeySet() : others;
          all.add(check);
          return all;
        });
    check.run(); // It may have changed since the first look.
    return found
        .completeOnTimeout(Optional.empty(), patience.toMillis(), TimeUnit.MILLISECONDS)
        .whenCompleteAsync(
            (value, failure) ->
                bySubject.computeIfPresent(
                    subject, (key, all) -> all.remove(check) && all.isEmpty() ? null : all),
            executor);
  }
}
