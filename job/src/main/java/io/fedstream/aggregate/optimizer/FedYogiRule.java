package io.fedstream.aggregate.optimizer;

import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.proto.Rule.FedYogi;
import java.util.List;

/** Yogi on the server: the second moment moves by steps that do not grow with it. */
public record FedYogiRule(double eta, double beta1, double beta2, double tau) implements Optimizer {
  public static Rule of(FedYogi given) {
    return new FedYogiRule(
        Parameters.positive("eta", given.hasEta() ? given.getEta() : 0.01),
        Parameters.below("beta1", given.hasBeta1() ? given.getBeta1() : 0.9, 1),
        Parameters.below("beta2", given.hasBeta2() ? given.getBeta2() : 0.99, 1),
        Parameters.positive("tau", given.hasTau() ? given.getTau() : 0.001));
  }

  @Override
  public String name() {
    return "fedYogi";
  }

  @Override
  public List<String> slots() {
    return List.of("m", "v");
  }

  @Override
  public void step(long round, double[] changes, double[][] slots) {
    double[] m = slots[0];
    double[] v = slots[1];
    for (int i = 0; i < changes.length; i++) {
      double square = changes[i] * changes[i];
      m[i] = beta1 * m[i] + (1 - beta1) * changes[i];
      v[i] -= (1 - beta2) * square * Math.signum(v[i] - square);
      changes[i] = eta * m[i] / (Math.sqrt(v[i]) + tau);
    }
  }
}
