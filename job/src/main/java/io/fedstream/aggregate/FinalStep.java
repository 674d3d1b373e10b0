package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.optimizer.Optimizer;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Stream;

/** From reduced updates to the result: it adds noise, runs the optimiser, and adds the base. */
public final class FinalStep {
  private static final int BLOCK = 1 << 15;

  /**
   * What a round starts from. Whatever base and state lack counts as zeros.
   *
   * @param clients what a noisy sum is divided by
   */
  public record Inputs(
      long round, Map<String, Tensor> base, Map<String, Tensor> state, Noise noise, long clients) {}

  private final Recipe recipe;
  private final Inputs inputs;
  private final Spool spool;
  private final boolean areChanges;
  private final Map<String, Tensor> result = new LinkedHashMap<>();
  private final Map<String, Tensor> state = new LinkedHashMap<>();
  private final SortedSet<Integer> overflowed = new TreeSet<>();
  private final Set<String> saturated = new LinkedHashSet<>();

  public FinalStep(Recipe recipe, Inputs inputs, Spool spool) {
    this.recipe = recipe;
    this.inputs = inputs;
    this.spool = spool;
    this.areChanges = recipe.deltas() || recipe.scales();
  }

  /** The tensors of a recipe's state: float64, and named as in {@code m/fc.weight}. */
  public static List<TensorSpec> stateSpecs(Recipe recipe) {
    return recipe.parts().stream().flatMap(part -> stateSpecs(part).stream()).toList();
  }

  private static List<TensorSpec> stateSpecs(Recipe.Part part) {
    return part.slots().stream()
        .map(
            slot ->
                new TensorSpec(
                    slot + "/" + part.input().name(), DType.FLOAT64, part.input().shape()))
        .toList();
  }

  public void run(Reduced reduced, Work work) {
    overflowed.addAll(reduced.overflowed());
    overflowed.removeIf(index -> recipe.parts().get(index).isKept());
    List<Tensor> tensors = List.copyOf(reduced.tensors().values());
    work.thenEach(tensors.size(), 0, index -> run(index, tensors.get(index), work));
  }

  public Reduced result() {
    return new Reduced(result, overflowed);
  }

  /** The tensors in which a value was cut to its dtype's range. */
  public Set<String> saturated() {
    return saturated;
  }

  public Map<String, Tensor> state() {
    return state;
  }

  private void run(int index, Tensor reduced, Work work) {
    Recipe.Part part = recipe.parts().get(index);
    TensorSpec spec = part.result();
    if (part.isKept()) {
      Tensor zeros =
          Tensor.of(
              spec.dtype(),
              spec.shape(),
              Bytes.computed(spec.byteSize(), BLOCK, (page, unused) -> {}));
      result.put(spec.name(), inputs.base().getOrDefault(spec.name(), zeros));
      return;
    }
    if (!part.isFloat() && (!recipe.deltas() || spec.dtype() == DType.BOOL)) {
      result.put(spec.name(), reduced);
      return;
    }
    List<TensorSpec> slots = stateSpecs(part);
    List<Spool.Block> values = new ArrayList<>();
    List<List<Spool.Block>> slotValues =
        slots.stream().<List<Spool.Block>>map(slot -> new ArrayList<>()).toList();
    long elements = spec.shape().elements();
    work.thenEach(
        Math.toIntExact((elements + BLOCK - 1) / BLOCK),
        Math.min(elements, BLOCK) * Double.BYTES * (1 + slots.size()),
        block -> {
          long first = (long) block * BLOCK;
          int count = (int) Math.min(BLOCK, elements - first);
          values.add(
              spool.add(
                  part.isFloat()
                      ? floats(index, reduced, first, count, slotValues)
                      : integersPlusBase(index, reduced, first, count)));
        });
    work.then(
        0,
        () -> {
          result.put(spec.name(), Tensor.of(spec.dtype(), spec.shape(), Spool.join(values)));
          for (int i = 0; i < slots.size(); i++) {
            state.put(
                slots.get(i).name(),
                Tensor.of(DType.FLOAT64, spec.shape(), Spool.join(slotValues.get(i))));
          }
        });
  }

  private byte[] floats(
      int index, Tensor reduced, long first, int count, List<List<Spool.Block>> slotValues) {
    Recipe.Part part = recipe.parts().get(index);
    double[] values = Doubles.read(DType.FLOAT64, reduced.content(), first, count);
    double[] base = Doubles.readOrZeros(inputs.base().get(part.input().name()), first, count);
    double divisor = part.rule().equals(Folds.SUM) ? 1 : (double) inputs.clients();
    if (recipe.isNoisy()) {
      addNoise(values, inputs.noise().fork(index + "/" + first), divisor);
    }
    if (part.rule() instanceof Optimizer optimizer) {
      for (int i = 0; i < count; i++) {
        values[i] =
            Doubles.clamp(areChanges ? values[i] : values[i] - base[i], Optimizer.MAX_CHANGE);
      }
      double[][] slots =
          stateSpecs(part).stream()
              .map(slot -> Doubles.readOrZeros(inputs.state().get(slot.name()), first, count))
              .toArray(double[][]::new);
      optimizer.step(inputs.round(), values, slots);
      for (int i = 0; i < slots.length; i++) {
        slotValues.get(i).add(spool.add(encode(index, DType.FLOAT64, slots[i])));
      }
    }
    if (areChanges || part.rule() instanceof Optimizer) {
      for (int i = 0; i < count; i++) {
        values[i] += base[i];
      }
    }
    if (part.isVariance()) {
      keepPositive(part.result().dtype(), values, base, divisor);
    }
    if (!part.rule().equals(Folds.SUM)) {
      saturate(part.result(), values);
    }
    return encode(index, part.result().dtype(), values);
  }

  /**
   * Noise hides any variance below its own deviation, and a layer divides by the root, so that
   * deviation is the least. Without noise, only a stale or wrong change can overshoot.
   */
  private void keepPositive(DType dtype, double[] variances, double[] base, double divisor) {
    for (int i = 0; i < variances.length; i++) {
      if (recipe.isNoisy()) {
        double least = recipe.noiseMultiplier() * recipe.clipNorm() / divisor;
        variances[i] = Math.max(variances[i], Math.max(least, Doubles.smallestNormal(dtype)));
      } else if (variances[i] < 0) {
        variances[i] = Math.max(base[i], 0);
      }
    }
  }

  /** Or else one client's huge change, added to the base, could abort the round. */
  private void saturate(TensorSpec tensor, double[] values) {
    double largest = Doubles.largest(tensor.dtype());
    for (int i = 0; i < values.length; i++) {
      if (Math.abs(values[i]) > largest) {
        values[i] = Math.copySign(largest, values[i]);
        saturated.add(tensor.name());
      }
    }
  }

  private void addNoise(double[] sums, Noise noise, double divisor) {
    double deviation = recipe.noiseMultiplier() * recipe.clipNorm() * Noise.ROUNDING_MARGIN;
    for (int i = 0; i < sums.length; i++) {
      sums[i] = noise.addGaussian(sums[i], deviation, recipe.clipNorm()) / divisor;
    }
  }

  private byte[] encode(int index, DType dtype, double[] values) {
    byte[] bytes = Doubles.toBytes(dtype, values);
    if (!Finite.all(dtype, bytes, 0, values.length)) {
      overflowed.add(index);
    }
    return bytes;
  }

  /** Wraps, as an integer sum does. */
  private byte[] integersPlusBase(int index, Tensor changes, long first, int count) {
    DType dtype = changes.dtype();
    Slice slice = new Slice(List.of(new Slice.Run(0, Folds.SUM, dtype, dtype, first, count)));
    Sums sums = slice.zeros();
    Stream.of(changes, inputs.base().get(recipe.parts().get(index).input().name()))
        .filter(Objects::nonNull)
        .forEach(term -> slice.fold(new Bytes[] {term.content()}, new double[] {1}, sums));
    Slice.Values values = slice.finish(sums, run -> 1);
    if (!values.overflowedOutputs().isEmpty()) {
      overflowed.add(index);
    }
    return values.bytes().array();
  }
}
