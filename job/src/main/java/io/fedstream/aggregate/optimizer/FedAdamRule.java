package io.fedstream.aggregate.optimizer;

import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.proto.Rule.FedAdam;
import java.util.List;

/** Adam on the server. As in Flower, the bias correction goes by the round's number plus 1. */
public record FedAdamRule(double eta, double beta1, double beta2, double tau) implements Optimizer {
  public static Rule of(FedAdam given) {
    return new FedAdamRule(
        Parameters.positive("eta", given.hasEta() ? given.getEta() : 0.1),
        Parameters.below("beta1", given.hasBeta1() ? given.getBeta1() : 0.9, 1),
        Parameters.below("beta2", given.hasBeta2() ? given.getBeta2() : 0.99, 1),
        Parameters.positive("tau", given.hasTau() ? given.getTau() : 0.001));
  }

  @Override
  public String name() {
    return "fedAdam";
  }

  @Override
  public List<String> slots() {
    return List.of("m", "v");
  }

  @Override
  public void step(long round, double[] changes, double[][] slots) {
    double steps = (double) round + 1;
    double rate =
        eta * Math.sqrt(1 - StrictMath.pow(beta2, steps)) / (1 - StrictMath.pow(beta1, steps));
    double[] m = slots[0];
    double[] v = slots[1];
    for (int i = 0; i < changes.length; i++) {
      double square = changes[i] * changes[i];
      m[i] = beta1 * m[i] + (1 - beta1) * changes[i];
      v[i] = beta2 * v[i] + (1 - beta2) * square;
      changes[i] = rate * m[i] / (Math.sqrt(v[i]) + tau);
    }
  }
}
