package io.fedstream.aggregate;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.fedstream.aggregate.kernel.Doubles;
import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.optimizer.Optimizer;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/** From reduced updates to the result: it adds noise, runs the optimiser, and adds the base. */
public final class FinalStep {

  /**
   * What a round starts from. Whatever base and state lack counts as zeros.
   *
   * @param reduced by the recipe's parts
   * @param clients what a noisy sum is divided by
   * @param compressed how much of a folded tensor is changes, where it can be compressed
   */
  public record Inputs(
      long round,
      List<Tensor> reduced,
      Map<String, Tensor> base,
      Map<String, Tensor> state,
      Noise noise,
      long clients,
      Mix compressed) {}

  /** The compressed members of a round: their number, and their share of the weight. */
  public record Mix(long members, double share) {}

  /**
   * One slice of the result. {@code slots} has, for each index of a slot, the values of the blocks
   * that have one. The sets name parts with a value that did not fit its dtype, or was cut to its
   * range.
   */
  public record Output(
      ByteString values, List<ByteString> slots, Set<Integer> overflowed, Set<Integer> saturated) {}

  private final Recipe recipe;
  private final Inputs inputs;
  private final boolean areAllChanges;

  private final List<ByteString> slotValues = new ArrayList<>();
  private final Set<Integer> overflowed = new TreeSet<>();
  private final Set<Integer> saturated = new TreeSet<>();

  private FinalStep(Recipe recipe, Inputs inputs) {
    this.recipe = recipe;
    this.inputs = inputs;
    this.areAllChanges = recipe.deltas() || recipe.scales();
  }

  /** The tensors of a recipe's state: float64, and named as in {@code m/fc.weight}. */
  public static List<TensorSpec> stateSpecs(Recipe recipe) {
    return recipe.parts().stream().flatMap(part -> stateSpecs(part).stream()).toList();
  }

  public static List<TensorSpec> stateSpecs(Recipe.Part part) {
    return part.slots().stream()
        .map(
            slot ->
                new TensorSpec(
                    slot + "/" + part.input().name(), DType.FLOAT64, part.input().shape()))
        .toList();
  }

  public static Output run(Recipe recipe, Inputs inputs, StepSlice slice) {
    FinalStep step = new FinalStep(recipe, inputs);
    ByteString values =
        ByteString.copyFrom(
            slice.blocks().stream()
                .map(block -> UnsafeByteOperations.unsafeWrap(step.run(block)))
                .toList());
    return new Output(values, step.slotValues, step.overflowed, step.saturated);
  }

  private byte[] run(StepSlice.Block block) {
    Recipe.Part part = recipe.parts().get(block.part());
    Tensor reduced = inputs.reduced().get(block.part());
    if (part.isFloat()) {
      return floats(block.part(), reduced, block.first(), block.count());
    }
    if (recipe.deltas() && !part.isKept() && reduced.dtype() != DType.BOOL) {
      return integersPlusBase(block.part(), reduced, block.first(), block.count());
    }
    Tensor source = part.isKept() ? inputs.base().get(part.input().name()) : reduced;
    byte[] bytes = new byte[block.count() * reduced.dtype().size()];
    if (source != null) {
      source.content().copyTo(block.first() * reduced.dtype().size(), bytes, 0, bytes.length);
    }
    return bytes;
  }

  private byte[] floats(int index, Tensor reduced, long first, int count) {
    Recipe.Part part = recipe.parts().get(index);
    boolean areChanges = areAllChanges || recipe.isMaskedChange(part);
    double[] values = Doubles.read(DType.FLOAT64, reduced.content(), first, count);
    double[] base = Doubles.readOrZeros(inputs.base().get(part.input().name()), first, count);
    double divisor = part.rule().equals(Folds.SUM) ? 1 : (double) inputs.clients();
    if (recipe.isNoisy()) {
      addNoise(values, inputs.noise().fork(index + "/" + first), divisor);
    }
    // Lanes have no base, so they add up compressed changes and whole models as they are.
    double lacking =
        areChanges || !part.isCompressed()
            ? 0
            : part.rule().equals(Folds.SUM)
                ? (double) inputs.compressed().members()
                : inputs.compressed().share();
    if (part.rule() instanceof Optimizer optimizer) {
      for (int i = 0; i < count; i++) {
        values[i] =
            Doubles.clamp(
                areChanges ? values[i] : values[i] - (1 - lacking) * base[i], Optimizer.MAX_CHANGE);
      }
      double[][] slots =
          stateSpecs(part).stream()
              .map(slot -> Doubles.readOrZeros(inputs.state().get(slot.name()), first, count))
              .toArray(double[][]::new);
      optimizer.step(inputs.round(), values, slots);
      for (int i = 0; i < slots.length; i++) {
        if (i == slotValues.size()) {
          slotValues.add(ByteString.EMPTY);
        }
        slotValues.set(
            i,
            slotValues
                .get(i)
                .concat(UnsafeByteOperations.unsafeWrap(encode(index, DType.FLOAT64, slots[i]))));
      }
    }
    if (areChanges || part.rule() instanceof Optimizer) {
      for (int i = 0; i < count; i++) {
        values[i] += base[i];
      }
    } else if (lacking != 0) {
      for (int i = 0; i < count; i++) {
        values[i] += lacking * base[i];
      }
    }
    if (part.isVariance()) {
      keepPositive(part.result().dtype(), values, base, divisor);
    }
    if (!part.rule().equals(Folds.SUM)) {
      saturate(index, part.result().dtype(), values);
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
  private void saturate(int index, DType dtype, double[] values) {
    double largest = Doubles.largest(dtype);
    for (int i = 0; i < values.length; i++) {
      if (Math.abs(values[i]) > largest) {
        values[i] = Math.copySign(largest, values[i]);
        saturated.add(index);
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
        .forEach(term -> slice.fold(Addend.plain(new Bytes[] {term.content()}, 1), sums));
    Slice.Values values = slice.finish(sums, run -> 1);
    if (!values.overflowedOutputs().isEmpty()) {
      overflowed.add(index);
    }
    return values.bytes().array();
  }
}
