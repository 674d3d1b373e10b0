package io.fedstream.aggregate.optimizer;

import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.proto.Rule.FedAdagrad;
import java.util.List;

/** Adagrad on the server. */
public record FedAdagradRule(double eta, double tau) implements Optimizer {
  public static Rule of(FedAdagrad given) {
    return new FedAdagradRule(
        Parameters.positive("eta", given.hasEta() ? given.getEta() : 0.1),
        Parameters.positive("tau", given.hasTau() ? given.getTau() : 0.001));
  }

  @Override
  public String name() {
    return "fedAdagrad";
  }

  @Override
  public List<String> slots() {
    return List.of("v");
  }

  @Override
  public void step(long round, double[] changes, double[][] slots) {
    double[] v = slots[0];
    for (int i = 0; i < changes.length; i++) {
      v[i] += changes[i] * changes[i];
      changes[i] = eta * changes[i] / (Math.sqrt(v[i]) + tau);
    }
  }
}
