package io.fedstream.aggregate.rule;

import io.fedstream.aggregate.kernel.BinnedKernel;
import io.fedstream.aggregate.kernel.IntegerSumKernel;
import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.tensor.DType;

/** A sum or a mean in accumulators that give the same bits in any order. */
final class ReproducibleRule extends Fold {
  private final Fold plain;

  ReproducibleRule(Fold plain) {
    super("reproducible " + plain.name(), plain.needsWeight());
    this.plain = plain;
  }

  @Override
  Kernel kernel(DType input, DType output) {
    Kernel usual = plain.kernel(input, output);
    return usual instanceof IntegerSumKernel
        ? usual
        : new BinnedKernel(input, output, needsWeight(), /* sumsWeights= */ false);
  }

  @Override
  public double factor(double weight) {
    return plain.factor(weight);
  }

  @Override
  public double divisor(double totalWeight) {
    return plain.divisor(totalWeight);
  }
}
