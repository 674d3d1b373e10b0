package io.fedstream.round.machine;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The state of one machine under one key, which nothing saves. */
public final class HeapState implements StateStore {
  @Override
  public <T> Cell<T> cell(String name, Codec<T> codec) {
    return new Cell<>() {
      private @Nullable T value;

      @Override
      public @Nullable T get() {
        return value;
      }

      @Override
      public void set(T newValue) {
        value = newValue;
      }

      @Override
      public void clear() {
        value = null;
      }
    };
  }

  @Override
  public <T> Table<T> table(String name, Codec<T> codec) {
    Map<String, T> values = new HashMap<>();
    return new Table<>() {
      @Override
      public @Nullable T get(String key) {
        return values.get(key);
      }

      @Override
      public void put(String key, T value) {
        values.put(key, value);
      }

      @Override
      public void remove(String key) {
        values.remove(key);
      }

      @Override
      public Iterable<Map.Entry<String, T>> entries() {
        return values.entrySet();
      }

      @Override
      public void clear() {
        values.clear();
      }
    };
  }
}
