package io.fedstream.aggregate;

import java.util.List;

/** Every rule. */
public final class Rules {
  public static final Fold SUM = new SumRule();
  public static final Fold MEAN = new MeanRule();
  static final Fold EXACT_MEAN = new ExactMeanRule(/* isReproducible= */ false);
  static final Fold REPRODUCIBLE_EXACT_MEAN = new ExactMeanRule(/* isReproducible= */ true);
  static final Fold REPRODUCIBLE_SUM = new ReproducibleRule(SUM);
  static final Fold REPRODUCIBLE_MEAN = new ReproducibleRule(MEAN);
  private static final Fold MAX = new ExtremeRule(/* isMax= */ true);
  private static final Fold MIN = new ExtremeRule(/* isMax= */ false);

  private static final List<Fold> FOLDS =
      List.of(
          SUM,
          MEAN,
          EXACT_MEAN,
          REPRODUCIBLE_EXACT_MEAN,
          REPRODUCIBLE_SUM,
          REPRODUCIBLE_MEAN,
          MAX,
          MIN);

  private Rules() {}

  /**
   * Reads a rule, and fills in its defaults.
   *
   * @throws FedstreamException naming a parameter that is out of range
   */
  public static Rule of(io.fedstream.proto.Rule given) {
    return switch (given.getKindCase()) {
      case SUM -> SUM;
      case MEAN, KIND_NOT_SET -> MEAN;
      case MAX -> MAX;
      case MIN -> MIN;
      case MEDIAN -> new MedianRule();
      case TRIMMED_MEAN -> TrimmedMeanRule.of(given.getTrimmedMean());
      case KRUM -> KrumRule.of(given.getKrum());
      case BULYAN -> BulyanRule.of(given.getBulyan());
      case FED_AVG_M -> FedAvgMRule.of(given.getFedAvgM());
      case FED_ADAM -> FedAdamRule.of(given.getFedAdam());
      case FED_YOGI -> FedYogiRule.of(given.getFedYogi());
      case FED_ADAGRAD -> FedAdagradRule.of(given.getFedAdagrad());
      case Q_FED_AVG -> QFedAvgRule.of(given.getQFedAvg());
    };
  }

  public static boolean isExtreme(Rule rule) {
    return rule instanceof ExtremeRule;
  }

  public static Fold named(String name) {
    return FOLDS.stream()
        .filter(rule -> rule.name().equals(name))
        .findFirst()
        .orElseThrow(() -> new IllegalStateException("no rule is registered as " + name));
  }
}
