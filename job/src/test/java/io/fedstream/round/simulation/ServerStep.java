package io.fedstream.round.simulation;

import io.fedstream.proto.Rule;
import java.util.Map;
import java.util.function.ToDoubleFunction;

/** The optimisers on one element: how far the model moves, and the slots afterwards. */
record ServerStep(double move, Map<String, Double> slots) {
  static ServerStep of(Rule rule, long round, double change, ToDoubleFunction<String> before) {
    double square = change * change;
    double m = before.applyAsDouble("m");
    double v = before.applyAsDouble("v");
    switch (rule.getKindCase()) {
      case FED_AVG_M -> {
        Rule.FedAvgM given = rule.getFedAvgM();
        double u = given.getServerMomentum() * before.applyAsDouble("u") - change;
        double rate = given.hasServerLearningRate() ? given.getServerLearningRate() : 1;
        return new ServerStep(-rate * u, Map.of("u", u));
      }
      case FED_ADAM -> {
        Rule.FedAdam given = rule.getFedAdam();
        double beta1 = given.hasBeta1() ? given.getBeta1() : 0.9;
        double beta2 = given.hasBeta2() ? given.getBeta2() : 0.99;
        double correction =
            Math.sqrt(1 - Math.pow(beta2, round + 1.0)) / (1 - Math.pow(beta1, round + 1.0));
        return adaptive(
            (given.hasEta() ? given.getEta() : 0.1) * correction,
            beta1 * m + (1 - beta1) * change,
            beta2 * v + (1 - beta2) * square,
            given.hasTau() ? given.getTau() : 0.001);
      }
      case FED_YOGI -> {
        Rule.FedYogi given = rule.getFedYogi();
        double beta1 = given.hasBeta1() ? given.getBeta1() : 0.9;
        double beta2 = given.hasBeta2() ? given.getBeta2() : 0.99;
        return adaptive(
            given.hasEta() ? given.getEta() : 0.01,
            beta1 * m + (1 - beta1) * change,
            v - (1 - beta2) * square * Math.signum(v - square),
            given.hasTau() ? given.getTau() : 0.001);
      }
      case FED_ADAGRAD -> {
        Rule.FedAdagrad given = rule.getFedAdagrad();
        double eta = given.hasEta() ? given.getEta() : 0.1;
        double tau = given.hasTau() ? given.getTau() : 0.001;
        return new ServerStep(adaptive(eta, change, v + square, tau).move, Map.of("v", v + square));
      }
      case NESTEROV -> {
        Rule.Nesterov given = rule.getNesterov();
        double mu = given.hasMomentum() ? given.getMomentum() : 0.9;
        double momentum = mu * before.applyAsDouble("momentum") + change;
        double rate = given.hasLearningRate() ? given.getLearningRate() : 0.7;
        return new ServerStep(rate * (change + mu * momentum), Map.of("momentum", momentum));
      }
      default -> throw new IllegalArgumentException(rule + " is no optimiser");
    }
  }

  private static ServerStep adaptive(double rate, double m, double v, double tau) {
    return new ServerStep(rate * m / (Math.sqrt(v) + tau), Map.of("m", m, "v", v));
  }
}
