package io.fedstream.aggregate.rule;

import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.aggregate.kernel.MaskedKernel;
import io.fedstream.tensor.DType;

/** A sum or a mean in a secure round, where sites have applied their weights themselves. */
final class MaskedRule extends Fold {
  MaskedRule() {
    super("masked", /* needsWeight= */ true);
  }

  @Override
  Kernel kernel(DType input, DType output) {
    return new MaskedKernel(output);
  }

  @Override
  public int inputBytes(DType input) {
    return Long.BYTES * new MaskedKernel(input).words();
  }

  @Override
  public double divisor(double totalWeight) {
    return totalWeight;
  }
}
