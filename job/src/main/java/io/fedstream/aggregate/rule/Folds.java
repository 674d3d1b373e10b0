package io.fedstream.aggregate.rule;

import java.util.List;

/** The rules that take one update at a time. Stored verdicts know them by name. */
public final class Folds {
  public static final Fold SUM = new SumRule();
  public static final Fold MEAN = new MeanRule("mean");
  public static final Fold EXACT_MEAN = new ExactMeanRule(/* isReproducible= */ false);
  static final Fold REPRODUCIBLE_EXACT_MEAN = new ExactMeanRule(/* isReproducible= */ true);
  static final Fold REPRODUCIBLE_SUM = new ReproducibleRule(SUM);
  static final Fold REPRODUCIBLE_MEAN = new ReproducibleRule(MEAN);
  public static final Fold MASKED = new MaskedRule();
  public static final Fold MAX = new ExtremeRule(/* isMax= */ true);
  public static final Fold MIN = new ExtremeRule(/* isMax= */ false);

  private static final List<Fold> FOLDS =
      List.of(
          SUM,
          MEAN,
          EXACT_MEAN,
          REPRODUCIBLE_EXACT_MEAN,
          REPRODUCIBLE_SUM,
          REPRODUCIBLE_MEAN,
          MASKED,
          MAX,
          MIN);

  private Folds() {}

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
