package io.fedstream.aggregate;

import io.fedstream.tensor.DType;

/** The weighted mean. */
class MeanRule extends Fold {
  @Override
  public String name() {
    return "mean";
  }

  @Override
  public boolean needsWeight() {
    return true;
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
  double factor(double weight) {
    return weight;
  }

  @Override
  double divisor(double totalWeight) {
    return totalWeight;
  }

  @Override
  public Fold reproducible() {
    return Rules.REPRODUCIBLE_MEAN;
  }
}
