package io.fedstream.round.harness;

import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.StateStore;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.jspecify.annotations.Nullable;

/**
 * Keyed state that holds only encoded values, as RocksDB does: a change that is not put back is
 * lost. Tables list their entries in a different order each time.
 */
final class MemoryState implements StateStore {
  /** Decoded at most once, however many snapshots share it. */
  private static final class Value {
    final byte[] bytes;
    private @Nullable Object decoded;

    Value(byte[] bytes) {
      this.bytes = bytes;
    }

    <T> T read(Codec<T> codec) {
      if (decoded == null) {
        decoded = codec.decode(bytes);
      }
      return codec.copy(codec.type().cast(decoded));
    }
  }

  /** By name, then by the operator's key, and then by the table's. */
  private final Map<String, Map<String, Map<String, Value>>> stored = new HashMap<>();

  private final Random order;
  private String currentKey = "";
  private String operator = "";
  private Watcher watcher = Watcher.NONE;

  MemoryState(Random order) {
    this.order = order;
  }

  MemoryState copy() {
    MemoryState copy = new MemoryState(order);
    stored.forEach(
        (name, byKey) ->
            byKey.forEach((key, entries) -> copy.named(name).put(key, new HashMap<>(entries))));
    return copy;
  }

  private Map<String, Map<String, Value>> named(String name) {
    return stored.computeIfAbsent(name, unused -> new HashMap<>());
  }

  void watch(String operatorName, Watcher newWatcher) {
    operator = operatorName;
    watcher = newWatcher;
  }

  void select(String key) {
    currentKey = key;
  }

  List<String> keysWith(String name) {
    return named(name).entrySet().stream()
        .filter(e -> !e.getValue().isEmpty())
        .map(Map.Entry::getKey)
        .toList();
  }

  /** The bytes held under each state name, over all keys. */
  Map<String, Long> bytesByName() {
    Map<String, Long> bytes = new HashMap<>();
    stored.forEach(
        (name, byKey) ->
            byKey.values().stream()
                .flatMap(entries -> entries.values().stream())
                .forEach(value -> bytes.merge(name, (long) value.bytes.length, Long::sum)));
    return bytes;
  }

  @Override
  public <T> Cell<T> cell(String name, Codec<T> codec) {
    Table<T> table = table(name, codec);
    return new Cell<>() {
      @Override
      public @Nullable T get() {
        return table.get("");
      }

      @Override
      public void set(T value) {
        table.put("", value);
      }

      @Override
      public void clear() {
        table.clear();
      }
    };
  }

  @Override
  public <T> Table<T> table(String name, Codec<T> codec) {
    Map<String, Map<String, Value>> byKey = named(name);
    return new Table<>() {
      @Override
      public @Nullable T get(String key) {
        Value value = held().get(key);
        return value == null ? null : value.read(codec);
      }

      @Override
      public void put(String key, T value) {
        byte[] bytes = codec.encode(value);
        Pipeline.checkSize("a value of the state", name, bytes.length);
        Map<String, Value> entries = byKey.computeIfAbsent(currentKey, unused -> new HashMap<>());
        entries.put(key, new Value(bytes));
        watcher.stored(operator, name, entries.size(), bytes.length);
      }

      @Override
      public void remove(String key) {
        if (held().containsKey(key)) {
          held().remove(key);
        }
      }

      @Override
      public Iterable<Map.Entry<String, T>> entries() {
        List<Map.Entry<String, T>> entries = new ArrayList<>();
        held().forEach((key, value) -> entries.add(Map.entry(key, value.read(codec))));
        Collections.shuffle(entries, order);
        return entries;
      }

      @Override
      public void clear() {
        byKey.remove(currentKey);
        watcher.cleared(operator, name);
      }

      private Map<String, Value> held() {
        return byKey.getOrDefault(currentKey, Map.of());
      }
    };
  }
}
