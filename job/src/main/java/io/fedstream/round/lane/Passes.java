package io.fedstream.round.lane;

import io.fedstream.aggregate.Addend;
import io.fedstream.aggregate.Slice;
import io.fedstream.round.proto.LaneStateOrBuilder;
import io.fedstream.round.update.UpdateDecoder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Lets accepted updates wait while there is a backlog, so that one pass over the sums folds
 * several. Large sums are in no processor's cache, and RocksDB writes them anew for each pass. What
 * waits is in no checkpoint.
 */
final class Passes {
  /** More gain nothing. */
  private static final int MAX_UPDATES = 16;

  /** For the views of a waiting update, beside its bytes. */
  private static final int BYTES_PER_TENSOR = 256;

  /** No two Starts have one offset, whatever their tasks. */
  private record Key(long startCommandOffset, int partition) {
    static Key of(LaneStateOrBuilder lane) {
      return new Key(lane.getOpenOrBuilder().getStartCommandOffset(), lane.getPartition());
    }
  }

  private static final class Pass {
    final List<Slice> slices;
    final List<Addend> updates = new ArrayList<>();
    long bytes;

    Pass(List<Slice> slices) {
      this.slices = slices;
    }
  }

  private final Accumulators accumulators;
  private final long maxBytes;
  private final Map<Key, Pass> waiting = new HashMap<>();
  private long bytes;

  /** {@code maxBytes} may wait in all lanes together. */
  Passes(Accumulators accumulators, long maxBytes) {
    this.accumulators = accumulators;
    this.maxBytes = maxBytes;
  }

  /** {@code size} is what the update takes in memory. */
  void add(LaneStateOrBuilder lane, List<Slice> slices, UpdateDecoder.Valid update, long size) {
    long held = size + (long) BYTES_PER_TENSOR * update.addend().contents().length;
    Pass pass = waiting.computeIfAbsent(Key.of(lane), unused -> new Pass(slices));
    pass.updates.add(update.addend());
    pass.bytes += held;
    bytes += held;
    if (bytes > maxBytes || pass.updates.size() == MAX_UPDATES || !update.outlastsRelease()) {
      finish(lane);
    }
  }

  /** Folds what waits in this lane. */
  void finish(LaneStateOrBuilder lane) {
    Pass pass = remove(lane);
    if (pass != null) {
      accumulators.fold(pass.slices, pass.updates);
    }
  }

  void drop(LaneStateOrBuilder lane) {
    var unused = remove(lane);
  }

  private @Nullable Pass remove(LaneStateOrBuilder lane) {
    Pass pass = lane.hasOpen() ? waiting.remove(Key.of(lane)) : null;
    bytes -= pass == null ? 0 : pass.bytes;
    return pass;
  }
}
