package io.fedstream.round.reduce;

import io.fedstream.aggregate.Distances;
import io.fedstream.aggregate.Window;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.rule.Selector;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Norm;
import io.fedstream.round.proto.Score;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.Pass;
import io.fedstream.round.shard.Shard;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Scores a shard's members for a {@link Selector}, by their distances to all members. The cursor
 * counts the slices whose distances are in the saved rows.
 *
 * <p>Distances are between scaled updates, so in a round that clips it first takes every norm.
 */
final class ScorePass implements Pass {
  private static final int DIFFERENCES_PER_BYTE = 4;
  private static final int SORTING_COST = 64;

  private final Shard shard;
  private final Selector selector;
  private final StateStore.Table<Sums> saved;
  private final MemberReader reader;
  private final List<Integer> members;
  private final List<Integer> own;
  private final double[][] rows;
  private final Distances distances;
  private final List<Score> scores = new ArrayList<>();
  private @Nullable NormReader normReader;
  private List<Norm> norms = List.of();
  private Windows windows;
  private @Nullable Window window;
  private Windows.@Nullable Batch batch;
  private Iterator<Distances.Unit> units = Collections.emptyIterator();
  private int slice;
  private int measured;

  ScorePass(Shard shard, Selector selector, StateStore.Table<Sums> saved) {
    this.shard = shard;
    this.selector = selector;
    this.saved = saved;
    this.reader = new MemberReader(shard, /* inWindows= */ true);
    this.members = reader.addingByName();
    this.own = members.subList(shard.first(members.size()), shard.end(members.size()));
    this.measured = shard.cursor();
    this.rows = new double[own.size()][];
    Arrays.setAll(
        rows,
        row ->
            measured == 0
                ? new double[members.size()]
                : saved.require(Integer.toString(row)).reals.clone());
    this.distances = new Distances(shard.first(members.size()), rows);
    List<Integer> normed =
        shard.recipe().needsNorms()
            ? MemberReader.adding(shard)
            : measured == 0 && NormPass.isForManifest(shard) ? own : List.of();
    this.normReader = normed.isEmpty() ? null : new NormReader(shard, normed);
    this.windows = new Windows(shard, reader, norms);
  }

  @Override
  public boolean isDone() {
    return scores.size() == own.size();
  }

  @Override
  public boolean canPause() {
    // Going on would take every norm again.
    return !shard.recipe().needsNorms()
        && window == null
        && measured > 0
        && measured == shard.cursor()
        && slice > 0;
  }

  @Override
  public long step() {
    if (normReader != null) {
      long cost = normReader.step();
      if (normReader.isDone()) {
        if (shard.recipe().needsNorms()) {
          norms = normReader.norms();
          windows = new Windows(shard, reader, norms);
        } else {
          NormPass.report(shard, normReader.norms());
        }
        normReader = null;
      }
      return cost;
    }
    return measured < windows.slices().size() ? measure() : score();
  }

  private long measure() {
    if (window == null || batch == null) {
      window = windows.from(measured, windows.slices().size(), members.size());
      batch = windows.new Batch(window, members);
      slice = 0;
    }
    if (!batch.isWhole()) {
      return batch.readNext();
    }
    if (units.hasNext()) {
      return 1 + distances.add(units.next(), batch.values()) / DIFFERENCES_PER_BYTE;
    }
    if (slice < window.slices().size()) {
      units = Distances.units(window, slice++, members.size()).iterator();
      return 0;
    }
    measured += slice;
    window = null;
    if (measured < windows.slices().size()) {
      IntStream.range(0, rows.length)
          .forEach(
              row -> saved.put(Integer.toString(row), new Sums(rows[row].clone(), new long[0])));
      shard.moveCursor(measured);
    }
    return (long) rows.length * members.size() * Double.BYTES;
  }

  private long score() {
    int row = scores.size();
    scores.add(
        Score.newBuilder()
            .setMember(own.get(row))
            .setValue(distances.score(row, selector.neighbours(members.size())))
            .build());
    if (isDone()) {
      Set<Integer> mine = Set.copyOf(own);
      NormPass.report(
          shard, norms.stream().filter(norm -> mine.contains(norm.getMember())).toList());
      shard.toReceivers(Work.newBuilder().addAllScores(scores));
    }
    return (long) SORTING_COST * members.size();
  }
}
