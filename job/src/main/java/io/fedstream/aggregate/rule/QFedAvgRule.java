package io.fedstream.aggregate.rule;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Rule.QFedAvg;

/**
 * Fair averaging: a client with a higher loss counts for more. The limits keep each share finite.
 */
public record QFedAvgRule(double lipschitz, double q, String lossKey) implements Reweighting {
  private static final double LOSS_FLOOR = 1e-10;
  private static final double MAX_SQUARED_NORM = 1e100;

  public static Rule of(QFedAvg given) {
    if (!given.hasClientLearningRate()) {
      throw FedstreamException.invalid(
          "it needs a clientLearningRate, as in {\"qFedAvg\": {\"clientLearningRate\": 0.1}}");
    }
    return new QFedAvgRule(
        1 / Parameters.between("clientLearningRate", given.getClientLearningRate(), 1e-9, 1e9),
        Parameters.between("q", given.hasQ() ? given.getQ() : 0.1, 0, 10),
        given.getLossKey().isEmpty() ? "train_loss" : given.getLossKey());
  }

  @Override
  public String name() {
    return "qFedAvg";
  }

  @Override
  public Share share(double loss, double squaredNorm) {
    double f = loss + LOSS_FLOOR;
    double factor = lipschitz * StrictMath.pow(f, q);
    double squaredGradient = lipschitz * lipschitz * Math.min(squaredNorm, MAX_SQUARED_NORM);
    return new Share(factor, q * StrictMath.pow(f, q - 1) * squaredGradient + factor);
  }
}
