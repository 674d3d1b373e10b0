package io.fedstream.round.lane;

import com.google.protobuf.UnsafeByteOperations;
import io.fedstream.aggregate.Addend;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Count;
import io.fedstream.round.proto.PartialSums;
import io.fedstream.round.update.UpdateDecoder;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A lane's sums for the open round, one state value per slice. They are only ever reached by key,
 * since iterating in RocksDB reads through every deleted slice nearby.
 */
final class Accumulators {
  /** How many partly folded slices are kept at hand, to save storing them once for each tensor. */
  private static final int MAX_UNFINISHED = 32;

  private record Step(int place, long first, int slice, int run) {}

  private final StateStore.Cell<Count> sliceCount;
  private final StateStore.Table<Sums> sums;

  Accumulators(StateStore state) {
    this.sliceCount = state.cell("slice-count", Count.getDefaultInstance());
    this.sums = state.table("sums", Codec.SUMS);
  }

  /**
   * Each sum takes the updates in this order, so it does not matter which of them come together.
   */
  void fold(List<Slice> slices, List<Addend> updates) {
    begin(slices);
    for (int i = 0; i < slices.size(); i++) {
      Sums slice = load(slices, i);
      for (Addend update : updates) {
        slices.get(i).fold(update, slice);
      }
      sums.put(key(i), slice);
    }
  }

  /** Gives the same sums as {@link #fold}, and reads the update from front to back. */
  void foldInFileOrder(List<Slice> slices, UpdateDecoder.Valid update) {
    begin(slices);
    int[] runsDone = new int[slices.size()];
    Map<Integer, Sums> unfinished = new LinkedHashMap<>();
    for (Step step : steps(slices, update.placeByOutput())) {
      Slice slice = slices.get(step.slice());
      Sums atHand = unfinished.remove(step.slice());
      Sums total = atHand == null ? load(slices, step.slice()) : atHand;
      slice.foldRun(step.run(), update.addend(), total);
      if (++runsDone[step.slice()] == slice.runs().size()) {
        sums.put(key(step.slice()), total);
      } else {
        unfinished.put(step.slice(), total);
      }
      if (unfinished.size() > MAX_UNFINISHED) {
        Map.Entry<Integer, Sums> stalest = unfinished.entrySet().iterator().next();
        sums.put(key(stalest.getKey()), stalest.getValue());
        unfinished.remove(stalest.getKey());
      }
    }
  }

  private static List<Step> steps(List<Slice> slices, int[] placeByOutput) {
    List<Step> steps = new ArrayList<>();
    for (int slice = 0; slice < slices.size(); slice++) {
      List<Slice.Run> runs = slices.get(slice).runs();
      for (int i = 0; i < runs.size(); i++) {
        steps.add(new Step(placeByOutput[runs.get(i).output()], runs.get(i).first(), slice, i));
      }
    }
    steps.sort(Comparator.comparingInt(Step::place).thenComparingLong(Step::first));
    return steps;
  }

  private void begin(List<Slice> slices) {
    if (isEmpty() && !slices.isEmpty()) {
      sliceCount.set(Count.newBuilder().setValue(slices.size()).build());
    }
  }

  private Sums load(List<Slice> slices, int index) {
    Sums stored = sums.get(key(index));
    return stored == null ? slices.get(index).zeros() : stored;
  }

  boolean isEmpty() {
    return sliceCount.get() == null;
  }

  /** Hands over each slice, and frees it before the next. */
  void drain(Consumer<PartialSums.Builder> receiver) {
    int slices = sliceCount.require().getValue();
    for (int i = 0; i < slices; i++) {
      byte[] bytes = sums.require(key(i)).toBytes();
      sums.remove(key(i));
      receiver.accept(
          PartialSums.newBuilder().setSlice(i).setSums(UnsafeByteOperations.unsafeWrap(bytes)));
    }
    sliceCount.clear();
  }

  void clear() {
    int slices = sliceCount.orElse(Count.getDefaultInstance()).getValue();
    for (int i = 0; i < slices; i++) {
      sums.remove(key(i));
    }
    sliceCount.clear();
  }

  private static String key(int slice) {
    return Integer.toString(slice);
  }
}
