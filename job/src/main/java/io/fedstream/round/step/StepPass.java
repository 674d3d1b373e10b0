package io.fedstream.round.step;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.FinalStep;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.StepSlice;
import io.fedstream.aggregate.Totals;
import io.fedstream.proto.Code;
import io.fedstream.proto.Member;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.prepare.StartingPoint;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.shard.Division;
import io.fedstream.round.shard.Pass;
import io.fedstream.round.shard.Shard;
import io.fedstream.round.shard.ShardMachine;
import io.fedstream.tensor.Bytes;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * Takes a shard's slices from reduced values to the result: noise, the optimiser, and the base. It
 * reads its own parts of base and state from the log. The cursor counts the slices that it has
 * sent.
 */
public final class StepPass implements Pass {
  /** Drawing a sample takes about as long as reading this many bytes. */
  private static final int NOISE_COST = 64;

  private final Shard shard;
  private final Recipe recipe;
  private final StateStore.Table<ResultSlice> reduced;
  private final List<StepSlice> slices;
  private final int[] reducedLengths;
  private final FinalStep.Inputs inputs;
  private final Set<Integer> overflowed = new TreeSet<>();
  private final int first;
  private int freed;
  private long freedBytes;

  public StepPass(Shard shard, ShardMachine.Kept kept) {
    this.shard = shard;
    this.recipe = shard.recipe();
    this.reduced = kept.slices();
    List<StepSlice> all = StepSlice.all(recipe);
    this.first = shard.first(all.size());
    this.slices = all.subList(first, shard.end(all.size()));
    int members = shard.manifest().getMembersCount();
    this.reducedLengths =
        Division.reducedSlices(shard.spec(), members).stream()
            .mapToInt(Slice::valueBytes)
            .toArray();
    StartingPoint start = new StartingPoint(shard);
    this.inputs =
        new FinalStep.Inputs(
            shard.manifest().getRound(),
            List.copyOf(
                shard.spec().plan().tensors(Bytes.paged(reducedLengths, this::load)).values()),
            start.base(0),
            start.state(),
            shard.noise(),
            members,
            mixOf(shard.manifest().getMembersList()));
  }

  private static FinalStep.Mix mixOf(List<Member> members) {
    List<Member> compressed =
        members.stream()
            .filter(member -> member.getCompressed() && member.getWeight() > 0)
            .toList();
    return new FinalStep.Mix(
        compressed.size(), compressed.isEmpty() ? 0 : weightOf(compressed) / weightOf(members));
  }

  private static double weightOf(List<Member> members) {
    Totals total = new Totals(1);
    members.forEach(member -> total.add(member.getWeight()));
    return total.get(0);
  }

  @Override
  public boolean isDone() {
    return shard.cursor() == slices.size();
  }

  @Override
  public long step() {
    StepSlice slice = slices.get(shard.cursor());
    for (; freedBytes + reducedLengths[freed] <= slice.position(); freed++) {
      reduced.remove(Integer.toString(freed));
      freedBytes += reducedLengths[freed];
    }
    FinalStep.Output output = FinalStep.run(recipe, inputs, slice);
    overflowed.addAll(output.overflowed());
    overflowed.removeIf(part -> recipe.parts().get(part).isKept());
    shard.send(
        shard
            .note()
            .setPiece(
                ResultSlice.newBuilder()
                    .setSlice(first + shard.cursor())
                    .setValues(output.values())
                    .addAllSlots(output.slots())
                    .addAllOverflowedOutputs(overflowed)
                    .addAllSaturatedOutputs(output.saturated()))
            .build());
    overflowed.clear();
    shard.moveCursor(shard.cursor() + 1);
    long elements = slice.blocks().stream().mapToLong(StepSlice.Block::count).sum();
    return elements
        * (Double.BYTES * 2L * (1 + output.slots().size()) + (recipe.isNoisy() ? NOISE_COST : 0));
  }

  private byte[] load(int index) {
    ResultSlice slice = reduced.require(Integer.toString(index));
    if (!slice.getDataLoss().isEmpty()) {
      throw new FedstreamException(Code.DATA_LOSS, slice.getDataLoss());
    }
    overflowed.addAll(slice.getOverflowedOutputsList());
    return slice.getValues().toByteArray();
  }
}
