package io.fedstream.aggregate.rule;

import io.fedstream.aggregate.kernel.Float64MeanKernel;
import io.fedstream.aggregate.kernel.FloatKernel;
import io.fedstream.aggregate.kernel.IntegerMeanKernel;
import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.tensor.DType;

/** The weighted mean. */
class MeanRule extends Fold {
  MeanRule(String name) {
    super(name, /* needsWeight= */ true);
  }

  @Override
  Kernel kernel(DType input, DType output) {
    if (input == DType.FLOAT64) {
      return new Float64MeanKernel();
    }
    return input.isFloat()
        ? new FloatKernel(input, output)
        : new IntegerMeanKernel(input, /* sumsWeights= */ false);
  }

  @Override
  public double factor(double weight) {
    return weight;
  }

  @Override
  public double divisor(double totalWeight) {
    return totalWeight;
  }

  @Override
  public Fold reproducible() {
    return Folds.REPRODUCIBLE_MEAN;
  }
}
