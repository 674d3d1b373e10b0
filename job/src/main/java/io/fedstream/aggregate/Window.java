package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Consecutive slices of a {@link Gathering}, and where they lie in a copy of a member's values. */
public final class Window {
  /** A member's copy, and how it counts. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  public record Values(byte[] bytes, Term term, boolean isCompressed) {}

  /**
   * A run, at {@code offset} of each copy. Without a base, its values are taken as they are, and so
   * are compressed ones.
   */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Piece(
      Slice.Run run,
      Rule rule,
      DType stored,
      int offset,
      double @Nullable [] base,
      boolean isCompressed) {
    /** Reads {@code count} floats that follow {@code done} others, as the rule sees them. */
    void read(Values member, int done, int count, double[] into) {
      Changes.read(
          stored,
          member.bytes(),
          offset + done * stored.size(),
          count,
          isCompressed && member.isCompressed() ? null : base,
          done,
          member.term().scale(),
          into);
    }
  }

  private final List<Slice> slices;
  private final List<List<Piece>> pieces = new ArrayList<>();
  private int bytes;

  /** {@code base} gives what to subtract from an output's values, or null. */
  public Window(Gathering gathering, List<Slice> slices, IntFunction<@Nullable Tensor> base) {
    this.slices = slices;
    for (Slice slice : slices) {
      List<Piece> ofSlice = new ArrayList<>();
      for (Slice.Run run : slice.runs()) {
        Tensor before = base.apply(run.output());
        DType stored = gathering.stored().get(run.output());
        ofSlice.add(
            new Piece(
                run,
                gathering.rules().get(run.output()),
                stored,
                bytes,
                before == null ? null : Doubles.readOrZeros(before, run.first(), run.elements()),
                gathering.compressed().contains(run.output())));
        bytes += run.elements() * stored.size();
      }
      pieces.add(ofSlice);
    }
  }

  public List<Slice> slices() {
    return slices;
  }

  /** The size of a copy. */
  public int bytes() {
    return bytes;
  }

  /** Both functions take an output. Its content is asked for once, and in the order of the file. */
  public void copy(IntFunction<Bytes> content, IntUnaryOperator placeInFile, byte[] into) {
    Map<Integer, List<Piece>> byOutput =
        new TreeMap<>(
            Comparator.<Integer>comparingInt(placeInFile::applyAsInt)
                .thenComparingInt(output -> output));
    pieces.stream()
        .flatMap(List::stream)
        .forEach(
            piece ->
                byOutput
                    .computeIfAbsent(piece.run().output(), unused -> new ArrayList<>())
                    .add(piece));
    byOutput.forEach(
        (output, runs) -> {
          Piece first = runs.get(0);
          int size = first.stored().size();
          int elements = runs.stream().mapToInt(piece -> piece.run().elements()).sum();
          content
              .apply(output)
              .copyTo(first.run().first() * size, into, first.offset(), elements * size);
        });
  }

  List<Piece> pieces(int slice) {
    return pieces.get(slice);
  }

  int widestRun() {
    return pieces.stream()
        .flatMap(List::stream)
        .mapToInt(piece -> piece.run().elements())
        .max()
        .orElse(0);
  }
}
