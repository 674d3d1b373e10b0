package io.fedstream.round.machine;

import com.google.common.collect.Streams;
import com.google.protobuf.Message;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** State that survives a crash, scoped to the current key. Names are part of stored savepoints. */
public interface StateStore {
  <T> Cell<T> cell(String name, Codec<T> codec);

  <T> Table<T> table(String name, Codec<T> codec);

  default <M extends Message> Cell<M> cell(String name, M prototype) {
    return cell(name, Codec.of(prototype));
  }

  default <M extends Message> Table<M> table(String name, M prototype) {
    return table(name, Codec.of(prototype));
  }

  /** One value. */
  interface Cell<T> {
    @Nullable T get();

    void set(T value);

    void clear();

    default T require() {
      return present(get());
    }

    default T orElse(T fallback) {
      T value = get();
      return value == null ? fallback : value;
    }
  }

  /** Values by name, in no particular order. A value that was changed must be put back. */
  interface Table<T> {
    @Nullable T get(String key);

    void put(String key, T value);

    void remove(String key);

    Iterable<Map.Entry<String, T>> entries();

    void clear();

    default Stream<T> values() {
      return Streams.stream(entries()).map(Map.Entry::getValue);
    }

    default T require(String key) {
      return present(get(key));
    }

    default T orElse(String key, T fallback) {
      T value = get(key);
      return value == null ? fallback : value;
    }
  }

  private static <T> T present(@Nullable T value) {
    if (value == null) {
      throw new IllegalStateException("state that the protocol guarantees is missing");
    }
    return value;
  }
}
