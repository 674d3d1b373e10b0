package io.fedstream.aggregate;

import io.fedstream.aggregate.optimizer.FedAdagradRule;
import io.fedstream.aggregate.optimizer.FedAdamRule;
import io.fedstream.aggregate.optimizer.FedAvgMRule;
import io.fedstream.aggregate.optimizer.FedYogiRule;
import io.fedstream.aggregate.optimizer.NesterovRule;
import io.fedstream.aggregate.rule.BulyanRule;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.aggregate.rule.KrumRule;
import io.fedstream.aggregate.rule.MedianRule;
import io.fedstream.aggregate.rule.QFedAvgRule;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.aggregate.rule.TrimmedMeanRule;

/** Every rule. */
public final class Rules {
  private Rules() {}

  /**
   * Reads a rule, and fills in its defaults.
   *
   * @throws FedstreamException naming a parameter that is out of range
   */
  public static Rule of(io.fedstream.proto.Rule given) {
    return switch (given.getKindCase()) {
      case SUM -> Folds.SUM;
      case MEAN, KIND_NOT_SET -> Folds.MEAN;
      case MAX -> Folds.MAX;
      case MIN -> Folds.MIN;
      case MEDIAN -> new MedianRule();
      case TRIMMED_MEAN -> TrimmedMeanRule.of(given.getTrimmedMean());
      case KRUM -> KrumRule.of(given.getKrum());
      case BULYAN -> BulyanRule.of(given.getBulyan());
      case FED_AVG_M -> FedAvgMRule.of(given.getFedAvgM());
      case FED_ADAM -> FedAdamRule.of(given.getFedAdam());
      case FED_YOGI -> FedYogiRule.of(given.getFedYogi());
      case FED_ADAGRAD -> FedAdagradRule.of(given.getFedAdagrad());
      case NESTEROV -> NesterovRule.of(given.getNesterov());
      case Q_FED_AVG -> QFedAvgRule.of(given.getQFedAvg());
    };
  }
}
