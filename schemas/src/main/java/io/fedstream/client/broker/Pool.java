package io.fedstream.client.broker;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Keeps single-threaded things warm between calls, and gives each concurrent call its own. */
public final class Pool<T> implements AutoCloseable {
  private final Supplier<T> opener;
  private final Consumer<T> closer;
  private final Deque<T> idle = new ArrayDeque<>();
  private boolean closed;

  public Pool(Supplier<T> opener, Consumer<T> closer) {
    this.opener = opener;
    this.closer = closer;
  }

  public <R> R use(Function<T, R> work) {
    T warm = takeIdle();
    T item = warm == null ? opener.get() : warm;
    try {
      return work.apply(item);
    } finally {
      giveBack(item);
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    idle.forEach(closer);
    idle.clear();
  }

  private synchronized @Nullable T takeIdle() {
    if (closed) {
      throw new IllegalStateException("the client is closed");
    }
    return idle.poll();
  }

  private synchronized void giveBack(T item) {
    if (closed) {
      closer.accept(item);
    } else {
      idle.push(item);
    }
  }
}
