package io.fedstream.aggregate.rule;

import io.fedstream.aggregate.kernel.Kernel;
import io.fedstream.tensor.DType;
import java.util.List;

/** A rule that takes one update at a time, so that lanes can run it as updates come. */
public abstract class Fold implements Rule {
  private final String name;
  private final boolean needsWeight;

  Fold(String name, boolean needsWeight) {
    this.name = name;
    this.needsWeight = needsWeight;
  }

  @Override
  public String name() {
    return name;
  }

  /** Whether the result is undefined when the weights total 0. */
  public boolean needsWeight() {
    return needsWeight;
  }

  abstract Kernel kernel(DType input, DType output);

  /** Each has accumulators of its own, and a later one may write over an earlier one's values. */
  public List<Kernel> kernels(DType input, DType output) {
    return List.of(kernel(input, output));
  }

  /** What each element takes in an update. */
  public int inputBytes(DType input) {
    return input.size();
  }

  /** What an update of this positive weight is multiplied by. */
  public double factor(double weight) {
    return 1;
  }

  public double divisor(double totalWeight) {
    return 1;
  }

  /** The same rule, with a result that does not depend on the order of the updates. */
  public Fold reproducible() {
    return this;
  }
}
