package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.tensor.Spool;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;

/** Folds each update as it is handed over, so its memory does not depend on their number. */
public final class RunningSums implements Gathering {
  private final Plan plan;
  private final List<Slice> slices;
  private final Spool spool;
  private final Totals divisors;
  private final Map<Integer, Sums> onHeap = new HashMap<>();
  private final Map<Integer, Spool.Block> inFile = new HashMap<>();

  public RunningSums(Plan plan, Spool spool) {
    this.plan = plan;
    this.slices = plan.slices();
    this.spool = spool;
    this.divisors = new Totals(plan.outputs().size());
  }

  @Override
  public void add(Update update) {
    divisors.add(update.divisors());
    for (int i = 0; i < slices.size(); i++) {
      Sums sums = take(i);
      slices.get(i).fold(update.contents(), update.weights(), sums);
      if (spool.usesFile()) {
        inFile.put(i, spool.add(sums.toBytes()));
      } else {
        onHeap.put(i, sums);
      }
    }
  }

  @Override
  public void finish(Work work, Consumer<Reduced> receiver) {
    SliceValues values = new SliceValues(spool);
    work.thenEach(
        slices.size(),
        Plan.SLICE_BYTES,
        i -> {
          Slice slice = slices.get(i);
          values.add(slice.finish(take(i), run -> divisors.get(slice.runs().get(run).output())));
        });
    work.then(0, () -> receiver.accept(values.of(plan)));
  }

  private Sums take(int slice) {
    Spool.Block block = inFile.remove(slice);
    if (block == null) {
      return Objects.requireNonNullElseGet(onHeap.remove(slice), slices.get(slice)::zeros);
    }
    Sums sums = Sums.fromBytes(ByteBuffer.wrap(block.read()));
    block.free();
    return sums;
  }
}
