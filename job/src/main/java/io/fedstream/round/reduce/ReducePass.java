package io.fedstream.round.reduce;

import com.google.protobuf.UnsafeByteOperations;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Reduction;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.Totals;
import io.fedstream.aggregate.Window;
import io.fedstream.aggregate.rule.Selector;
import io.fedstream.proto.Receipt;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.Pass;
import io.fedstream.round.shard.Shard;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Gives a shard's slices their values, a window at a time: the members' values sorted, or scaled
 * and added. The cursor counts the slices that it has sent.
 */
public final class ReducePass implements Pass {
  /** How many members are read before their values are added to the sums. */
  private static final int BATCH = 16;

  private final Shard shard;
  private final Windows windows;
  private final List<Integer> members;
  private final Totals divisors;
  private final int first;
  private final int end;
  private long position;
  private @Nullable WindowPass current;

  public ReducePass(Shard shard) {
    this.shard = shard;
    MemberReader reader = new MemberReader(shard, /* inWindows= */ true);
    this.windows = new Windows(shard, reader, shard.work().getNormsList());
    this.members = inOrder(reader);
    this.divisors =
        new Totals(
            members.isEmpty()
                ? shard.spec().plan().weightsPerUpdate()
                : windows.term(members.get(0)).divisors().length);
    members.forEach(member -> divisors.add(windows.term(member).divisors()));
    this.first = shard.first(windows.slices().size());
    this.end = shard.end(windows.slices().size());
    this.position = windows.slices().subList(0, next()).stream().mapToLong(Slice::valueBytes).sum();
  }

  /** The order of additions is part of a round's bytes. */
  private List<Integer> inOrder(MemberReader reader) {
    if (!windows.gathering().comparesClients()) {
      Set<String> rejected =
          shard.work().getRejectionsList().stream()
              .map(Receipt::getClient)
              .collect(Collectors.toSet());
      return MemberReader.adding(shard).stream()
          .filter(i -> !rejected.contains(reader.member(i).getClient()))
          .toList();
    }
    List<Integer> byName = reader.addingByName();
    return shard
        .recipe()
        .ruleOf(Selector.class)
        .map(selector -> select(selector, byName))
        .orElse(byName);
  }

  private List<Integer> select(Selector selector, List<Integer> byName) {
    double[] byMember = new double[shard.manifest().getMembersCount()];
    shard.work().getScoresList().forEach(score -> byMember[score.getMember()] = score.getValue());
    List<Integer> chosen =
        selector.select(byName.stream().mapToDouble(member -> byMember[member]).toArray()).stream()
            .map(byName::get)
            .toList();
    if (shard.isFirst()) {
      shard.toPublish(Work.newBuilder().addAllSelected(chosen));
    }
    return chosen;
  }

  @Override
  public boolean isDone() {
    return next() == end;
  }

  @Override
  public boolean canPause() {
    return current == null;
  }

  @Override
  public long step() {
    if (current == null) {
      current = new WindowPass();
    }
    return current.step();
  }

  private int next() {
    return first + shard.cursor();
  }

  private void send(Slice.Values values) {
    Note.Builder note =
        shard
            .note()
            .setPiece(
                ResultSlice.newBuilder()
                    .setSlice(next())
                    .setValues(UnsafeByteOperations.unsafeWrap(values.bytes()))
                    .addAllOverflowedOutputs(values.overflowedOutputs()));
    int length = values.bytes().remaining();
    List<Integer> steps = shard.division().stepShards(position, length);
    Stage.toSteps(note, steps, shard.work().getShards().getParallelism()).forEach(shard::send);
    position += length;
    shard.moveCursor(shard.cursor() + 1);
  }

  /** One window: each batch of members is read, and then goes through each slice. */
  private final class WindowPass {
    private final int batchSize =
        windows.gathering().sorts() ? members.size() : Math.min(BATCH, members.size());
    private final Window window = windows.from(next(), end, batchSize);
    private final Reduction reduction = new Reduction(windows.gathering(), window);
    private int taken;
    private int slice;
    private Windows.Batch batch = nextBatch();

    long step() {
      if (!batch.isWhole()) {
        return batch.readNext();
      }
      reduction.add(slice, batch.values());
      boolean isLastBatch = taken == members.size();
      if (isLastBatch) {
        send(
            reduction.finish(
                slice,
                batch.values(),
                weight -> weight == Plan.UNWEIGHTED ? members.size() : divisors.get(weight)));
      }
      long cost = window.slices().get(slice).accumulatorBytes() * (1 + batchSize);
      if (++slice == window.slices().size()) {
        slice = 0;
        batch = nextBatch();
        current = isLastBatch ? null : this;
      }
      return cost;
    }

    private Windows.Batch nextBatch() {
      int from = taken;
      taken = Math.min(members.size(), from + batchSize);
      return windows.new Batch(window, members.subList(from, taken));
    }
  }
}
