package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.rule.OrderStatistic;
import io.fedstream.tensor.DType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * Reduces the members' values of one window, slice by slice. Sums take the members in batches, in
 * the order given. A rule that sorts takes them all as the last batch.
 */
public final class Reduction {
  /** So many elements' sums and base stay in a core's first cache for a whole batch. */
  private static final int AT_ONCE = 512;

  private final Gathering gathering;
  private final Window window;
  private final Map<Integer, Sums> sumsBySlice = new HashMap<>();
  private final double[] scaled = new double[AT_ONCE];
  private final byte[] scaledBytes = new byte[AT_ONCE * Double.BYTES];
  private final DoubleBuffer scaledView =
      ByteBuffer.wrap(scaledBytes).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer();
  private @Nullable Columns columns;

  public Reduction(Gathering gathering, Window window) {
    this.gathering = gathering;
    this.window = window;
  }

  public void add(int slice, List<Window.Values> batch) {
    List<Window.Piece> pieces = window.pieces(slice);
    for (int run = 0; run < pieces.size(); run++) {
      if (!(pieces.get(run).rule() instanceof OrderStatistic)) {
        fold(slice, run, batch);
      }
    }
  }

  /** {@code lastBatch} has been added. {@code totalDivisor} takes a {@link Plan.Output#weight}. */
  public Slice.Values finish(
      int index, List<Window.Values> lastBatch, IntToDoubleFunction totalDivisor) {
    Slice slice = window.slices().get(index);
    ByteBuffer out = ByteBuffer.allocate(slice.valueBytes()).order(ByteOrder.LITTLE_ENDIAN);
    List<Integer> overflowed = new ArrayList<>();
    for (int run = 0; run < slice.runs().size(); run++) {
      Window.Piece piece = window.pieces(index).get(run);
      if (piece.rule() instanceof OrderStatistic statistic) {
        if (columns == null) {
          columns = new Columns(lastBatch, window.widestRun(), gathering.exactMeans());
        }
        columns.reduce(piece, statistic, out);
      } else if (slice.finishRun(
          run, sums(index), totalDivisor.applyAsDouble(weightOf(piece)), out)) {
        overflowed.add(piece.run().output());
      }
    }
    sumsBySlice.remove(index);
    return new Slice.Values(out.flip(), overflowed);
  }

  private void fold(int index, int run, List<Window.Values> batch) {
    Slice slice = window.slices().get(index);
    Window.Piece piece = window.pieces(index).get(run);
    int weight = weightOf(piece);
    Sums sums = sums(index);
    for (int done = 0; done < piece.run().elements(); done += AT_ONCE) {
      int count = Math.min(AT_ONCE, piece.run().elements() - done);
      for (Window.Values member : batch) {
        double factor =
            piece
                .run()
                .rule()
                .factor(weight == Plan.UNWEIGHTED ? 1 : member.term().weights()[weight]);
        if (piece.run().from() == DType.FLOAT64) {
          piece.read(member, done, count, scaled);
          scaledView.put(0, scaled, 0, count);
          slice.fold(run, scaledBytes, 0, count, done, factor, sums);
        } else {
          slice.fold(
              run,
              member.bytes(),
              piece.offset() + done * piece.stored().size(),
              count,
              done,
              factor,
              sums);
        }
      }
    }
  }

  private int weightOf(Window.Piece piece) {
    return gathering.plan().outputs().get(piece.run().output()).weight();
  }

  private Sums sums(int slice) {
    return sumsBySlice.computeIfAbsent(slice, unused -> window.slices().get(slice).zeros());
  }
}
