package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.CompressedChange;
import io.fedstream.aggregate.kernel.ElementRuns;
import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.rule.Fold;
import io.fedstream.tensor.DType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToDoubleFunction;

/**
 * A stretch of a round's result that is small enough for one state value and one record: part of a
 * large tensor, or several small ones. The slices' values, end to end, are the result's tensors.
 */
public final class Slice {
  /** Consecutive elements of the output with this index. */
  public record Run(int output, Fold rule, DType from, DType to, long first, int elements) {}

  /** A finished slice, and the outputs in it with a value that did not fit their dtype. */
  public record Values(ByteBuffer bytes, List<Integer> overflowedOutputs) {}

  private record Placed(Kernel kernel, int at) {}

  private final List<Run> runs;

  /** By run. */
  private final List<List<Placed>> placed = new ArrayList<>();

  private int reals;
  private int integers;
  private int valueBytes;

  public Slice(List<Run> runs) {
    this.runs = List.copyOf(runs);
    for (Run run : runs) {
      List<Placed> ofRun = new ArrayList<>();
      for (Kernel kernel : run.rule().kernels(run.from(), run.to())) {
        ofRun.add(new Placed(kernel, kernel.usesIntegers() ? integers : reals));
        if (kernel.usesIntegers()) {
          integers += run.elements() * kernel.words();
        } else {
          reals += run.elements() * kernel.words();
        }
      }
      placed.add(ofRun);
      valueBytes += run.elements() * run.to().size();
    }
  }

  public List<Run> runs() {
    return runs;
  }

  public int valueBytes() {
    return valueBytes;
  }

  public long accumulatorBytes() {
    return (long) Long.BYTES * (reals + integers);
  }

  public Sums zeros() {
    Sums sums = new Sums(new double[reals], new long[integers]);
    for (int i = 0; i < runs.size(); i++) {
      for (Placed part : placed.get(i)) {
        part.kernel().begin(sums, part.at(), runs.get(i).elements());
      }
    }
    return sums;
  }

  public void fold(Addend update, Sums sums) {
    for (int run = 0; run < placed.size(); run++) {
      foldRun(run, update, sums);
    }
  }

  /** Adds one of {@link #runs}. They share no accumulator, so their order changes nothing. */
  public void foldRun(int index, Addend update, Sums sums) {
    Run run = runs.get(index);
    double factor = run.rule().factor(update.weights()[run.output()]);
    CompressedChange change = update.changes()[run.output()];
    Placed only = placed.get(index).get(0);
    if (change != null
        && placed.get(index).size() == 1
        && only.kernel().fold(change, run.first(), run.elements(), factor, sums, only.at())) {
      return;
    }
    ElementRuns.visit(
        update.contents()[run.output()],
        run.rule().inputBytes(run.from()),
        run.first(),
        run.elements(),
        (array, offset, count, done) ->
            fold(index, array, offset, count, (int) done, factor, sums));
  }

  /** Adds {@code count} elements of a run, which follow {@code done} others. */
  void fold(int run, byte[] array, int offset, int count, int done, double factor, Sums sums) {
    for (Placed part : placed.get(run)) {
      part.kernel()
          .fold(array, offset, count, factor, sums, part.at() + done * part.kernel().words());
    }
  }

  public void add(Sums total, Sums more) {
    for (int i = 0; i < runs.size(); i++) {
      for (Placed part : placed.get(i)) {
        part.kernel().add(total, more, part.at(), runs.get(i).elements());
      }
    }
  }

  public Values finish(Sums sums, IntToDoubleFunction totalWeightOfRun) {
    ByteBuffer out = ByteBuffer.allocate(valueBytes).order(ByteOrder.LITTLE_ENDIAN);
    List<Integer> overflowed = new ArrayList<>();
    for (int i = 0; i < runs.size(); i++) {
      if (finishRun(i, sums, totalWeightOfRun.applyAsDouble(i), out)) {
        overflowed.add(runs.get(i).output());
      }
    }
    return new Values(out.flip(), overflowed);
  }

  /** Returns whether a value did not fit. */
  boolean finishRun(int index, Sums sums, double totalWeight, ByteBuffer out) {
    Run run = runs.get(index);
    int first = out.position();
    boolean overflowed = false;
    for (Placed part : placed.get(index)) {
      overflowed |=
          part.kernel()
              .finish(
                  sums,
                  part.at(),
                  run.elements(),
                  run.rule().divisor(totalWeight),
                  out.position(first));
    }
    return overflowed;
  }
}
