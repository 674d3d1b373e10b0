package io.fedstream.flink;

import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.StateStore;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.StringSerializer;
import org.apache.flink.util.FlinkRuntimeException;
import org.apache.flink.util.function.RunnableWithException;
import org.jspecify.annotations.Nullable;

/** A machine's state in Flink's keyed state. */
record KeyedStateStore(RuntimeContext context) implements StateStore {
  @Override
  public <T> Cell<T> cell(String name, Codec<T> codec) {
    return new KeyedCell<>(
        context.getState(new ValueStateDescriptor<>(name, new CodecSerializer<>(codec.type()))));
  }

  @Override
  public <T> Table<T> table(String name, Codec<T> codec) {
    return new KeyedTable<>(
        context.getMapState(
            new MapStateDescriptor<>(
                name, StringSerializer.INSTANCE, new CodecSerializer<>(codec.type()))));
  }

  private record KeyedCell<T>(ValueState<T> state) implements Cell<T> {
    @Override
    public @Nullable T get() {
      return read(state::value);
    }

    @Override
    public void set(T value) {
      write(() -> state.update(value));
    }

    @Override
    public void clear() {
      state.clear();
    }
  }

  private record KeyedTable<T>(MapState<String, T> state) implements Table<T> {
    @Override
    public @Nullable T get(String key) {
      return read(() -> state.get(key));
    }

    @Override
    public void put(String key, T value) {
      write(() -> state.put(key, value));
    }

    @Override
    public void remove(String key) {
      write(() -> state.remove(key));
    }

    @Override
    public Iterable<Map.Entry<String, T>> entries() {
      return read(state::entries);
    }

    @Override
    public void clear() {
      state.clear();
    }
  }

  private static <T> T read(Callable<T> read) {
    try {
      return read.call();
    } catch (Exception e) {
      throw new FlinkRuntimeException("could not read state", e);
    }
  }

  private static void write(RunnableWithException write) {
    try {
      write.run();
    } catch (Exception e) {
      throw new FlinkRuntimeException("could not write state", e);
    }
  }
}
