package io.fedstream.aggregate.optimizer;

import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.proto.Rule.FedAvgM;
import java.util.List;

/** Server momentum. */
public record FedAvgMRule(double rate, double momentum) implements Optimizer {
  public static Rule of(FedAvgM given) {
    return new FedAvgMRule(
        Parameters.positive(
            "serverLearningRate",
            given.hasServerLearningRate() ? given.getServerLearningRate() : 1),
        Parameters.between("serverMomentum", given.getServerMomentum(), 0, 1));
  }

  @Override
  public String name() {
    return "fedAvgM";
  }

  @Override
  public List<String> slots() {
    return List.of("u");
  }

  @Override
  public void step(long round, double[] changes, double[][] slots) {
    double[] u = slots[0];
    for (int i = 0; i < changes.length; i++) {
      u[i] = momentum * u[i] - changes[i];
      changes[i] = -rate * u[i];
    }
  }
}
