package io.fedstream.round.machine;

import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.round.proto.PartialSums;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.tensor.Spool;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Like {@link HeapState}, but keeps the values that grow with the model in a spool. */
public final class SpooledState implements StateStore {
  private static final Set<Class<?>> BULKY =
      Set.of(Sums.class, PartialSums.class, ResultSlice.class);

  private final StateStore heap = new HeapState();
  private final Spool spool;

  public SpooledState(Spool spool) {
    this.spool = spool;
  }

  @Override
  public <T> Cell<T> cell(String name, Codec<T> codec) {
    return heap.cell(name, codec);
  }

  @Override
  public <T> Table<T> table(String name, Codec<T> codec) {
    return BULKY.contains(codec.type()) ? new SpooledTable<>(codec) : heap.table(name, codec);
  }

  private final class SpooledTable<T> implements Table<T> {
    private final Map<String, Spool.Block> blocks = new HashMap<>();
    private final Codec<T> codec;

    SpooledTable(Codec<T> codec) {
      this.codec = codec;
    }

    @Override
    public @Nullable T get(String key) {
      Spool.Block block = blocks.get(key);
      return block == null ? null : codec.decode(block.read());
    }

    @Override
    public void put(String key, T value) {
      remove(key);
      blocks.put(key, spool.add(codec.encode(value)));
    }

    @Override
    public void remove(String key) {
      Spool.Block block = blocks.remove(key);
      if (block != null) {
        block.free();
      }
    }

    @Override
    public Iterable<Map.Entry<String, T>> entries() {
      return () -> blocks.keySet().stream().map(key -> Map.entry(key, require(key))).iterator();
    }

    @Override
    public void clear() {
      blocks.values().forEach(Spool.Block::free);
      blocks.clear();
    }
  }
}
