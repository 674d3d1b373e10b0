package io.fedstream.aggregate.rule;

import io.fedstream.aggregate.kernel.FloatKernel;
import io.fedstream.aggregate.kernel.IntegerSumKernel;
import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.tensor.DType;

/** The plain sum: each update counts once, whatever its weight. */
final class SumRule extends Fold {
  SumRule() {
    super("sum", /* needsWeight= */ false);
  }

  @Override
  Kernel kernel(DType input, DType output) {
    return input.isFloat() ? new FloatKernel(input, output) : new IntegerSumKernel(input);
  }

  @Override
  public Fold reproducible() {
    return Folds.REPRODUCIBLE_SUM;
  }
}
