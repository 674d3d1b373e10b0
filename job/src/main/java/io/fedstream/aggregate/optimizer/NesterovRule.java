package io.fedstream.aggregate.optimizer;

import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.proto.Rule.Nesterov;
import java.util.List;

/** Momentum that looks ahead, which is DiLoCo's outer step. */
public record NesterovRule(double rate, double momentum) implements Optimizer {
  public static Rule of(Nesterov given) {
    return new NesterovRule(
        Parameters.positive(
            "learningRate", given.hasLearningRate() ? given.getLearningRate() : 0.7),
        Parameters.between("momentum", given.hasMomentum() ? given.getMomentum() : 0.9, 0, 1));
  }

  @Override
  public String name() {
    return "nesterov";
  }

  /** Not Adam's m, which is a mean of changes and so has another scale. */
  @Override
  public List<String> slots() {
    return List.of("momentum");
  }

  @Override
  public void step(long round, double[] changes, double[][] slots) {
    double[] m = slots[0];
    for (int i = 0; i < changes.length; i++) {
      m[i] = momentum * m[i] + changes[i];
      changes[i] = rate * (changes[i] + momentum * m[i]);
    }
  }
}
