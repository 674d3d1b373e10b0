package io.fedstream.aggregate.rule;

import io.fedstream.aggregate.kernel.AgreementKernel;
import io.fedstream.aggregate.kernel.BinnedKernel;
import io.fedstream.aggregate.kernel.FloatKernel;
import io.fedstream.aggregate.kernel.IntegerMeanKernel;
import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.aggregate.kernel.NarrowMeanKernel;
import io.fedstream.tensor.DType;
import java.util.List;

/** The weighted mean, in which equal values give that value back, for any dtype and weights. */
final class ExactMeanRule extends MeanRule {
  private final boolean isReproducible;

  ExactMeanRule(boolean isReproducible) {
    super(isReproducible ? "reproducible exact mean" : "exact mean");
    this.isReproducible = isReproducible;
  }

  /** A float64 total of the weights is too coarse for 64-bit integers, so those sum their own. */
  @Override
  Kernel kernel(DType input, DType output) {
    boolean isWideInteger = !input.isFloat() && input.size() == Long.BYTES;
    if (isReproducible) {
      return new BinnedKernel(input, output, /* isMean= */ true, isWideInteger);
    }
    if (input.isFloat() && input != DType.FLOAT64) {
      return new NarrowMeanKernel(new FloatKernel(input, output));
    }
    return isWideInteger
        ? new IntegerMeanKernel(input, /* sumsWeights= */ true)
        : super.kernel(input, output);
  }

  @Override
  public List<Kernel> kernels(DType input, DType output) {
    return input == DType.FLOAT64 || (isReproducible && input.isFloat())
        ? List.of(kernel(input, output), new AgreementKernel(input, output))
        : super.kernels(input, output);
  }

  @Override
  public Fold reproducible() {
    return Folds.REPRODUCIBLE_EXACT_MEAN;
  }
}
