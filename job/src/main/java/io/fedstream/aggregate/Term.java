package io.fedstream.aggregate;

import io.fedstream.aggregate.rule.Reweighting;

/**
 * How one member counts. The arrays are indexed by {@link Plan.Output#weight}.
 *
 * @param scale of its floats' change to the base
 * @param divisors a mean divides by their total over all members
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Term(double scale, double[] weights, double[] divisors) {
  /** The weight of the tensors whose rule is a {@link Reweighting}. */
  static final int REWEIGHTED = 1;

  /** The squared norm of a change to the base: of all floats, and of the reweighted ones. */
  public record Size(double whole, double reweighted) {
    public static Size of(Recipe recipe, double[] squaredNormByTensor) {
      double whole = 0;
      double reweighted = 0;
      for (int i = 0; i < squaredNormByTensor.length; i++) {
        whole += squaredNormByTensor[i];
        reweighted +=
            recipe.parts().get(i).rule() instanceof Reweighting ? squaredNormByTensor[i] : 0;
      }
      return new Size(whole, reweighted);
    }
  }

  public static Term unscaled(double[] weights) {
    return new Term(1, weights, weights);
  }

  /** Clips, discounts and reweights, as far as the recipe does. */
  public static Term of(Recipe recipe, double weight, double discount, double loss, Size size) {
    double norm = Math.sqrt(size.whole());
    double scale = discount * (norm > recipe.clipNorm() ? recipe.clipNorm() / norm : 1);
    Reweighting.Share share =
        recipe
            .ruleOf(Reweighting.class)
            .map(
                rule ->
                    rule.share(loss, Math.min(size.reweighted(), Double.MAX_VALUE) * scale * scale))
            .orElse(new Reweighting.Share(weight, weight));
    return new Term(
        scale, new double[] {weight, share.factor()}, new double[] {weight, share.divisor()});
  }
}
