package io.fedstream.aggregate;

import io.fedstream.aggregate.rule.Reweighting;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * The members of a round that {@link Recipe#gathers}: it clips and weighs each, and reduces them.
 */
public final class Cohort {
  private final Recipe recipe;
  private final Map<String, Tensor> base;
  private final Gathering gathering;
  private final Optional<Reweighting> reweighting;
  private final boolean scales;
  private List<String> selected = List.of();

  /** A tensor that the base lacks counts as zeros. */
  public Cohort(
      Recipe recipe, Map<String, Tensor> base, int clients, Spool spool, Gathering.Room room) {
    this.recipe = recipe;
    this.base = base;
    this.reweighting = recipe.ruleOf(Reweighting.class);
    this.scales = recipe.scales();
    Plan plan = recipe.plan();
    if (scales) {
      plan =
          new Plan(
              plan.inputs().stream().map(Recipe::inFloat64).toList(), List.of(), plan.outputs());
    }
    this.gathering =
        recipe.comparesClients()
            ? new Comparison(recipe, plan, clients, spool, room, chosen -> selected = chosen)
            : new RunningSums(plan, spool);
  }

  /**
   * Takes an update of positive weight. Returns its norm before clipping, or 0 if none is needed.
   */
  public double add(
      String client, List<Bytes> contents, double weight, double discount, double loss) {
    double[] weights = new double[contents.size()];
    Arrays.fill(weights, weight);
    if (!scales) {
      gathering.add(new Gathering.Update(client, contents.toArray(Bytes[]::new), weights, weights));
      return 0;
    }
    Changes changes = new Changes(recipe, base, contents);
    double[] squares =
        recipe.clips() || reweighting.isPresent()
            ? changes.squaredNorms()
            : new double[weights.length];
    double norm = Math.sqrt(Arrays.stream(squares).reduce(0, Double::sum));
    double scale = discount * (norm > recipe.clipNorm() ? recipe.clipNorm() / norm : 1);
    double[] divisors = weights.clone();
    reweighting.ifPresent(
        rule -> {
          int[] own =
              IntStream.range(0, weights.length)
                  .filter(i -> recipe.parts().get(i).rule() instanceof Reweighting)
                  .toArray();
          double square = Arrays.stream(own).mapToDouble(i -> squares[i]).reduce(0, Double::sum);
          Reweighting.Share share =
              rule.share(loss, Math.min(square, Double.MAX_VALUE) * scale * scale);
          for (int i : own) {
            weights[i] = share.factor();
            divisors[i] = share.divisor();
          }
        });
    gathering.add(new Gathering.Update(client, changes.times(scale), weights, divisors));
    return Math.min(norm, Double.MAX_VALUE);
  }

  public void finish(Work work, Consumer<Reduced> receiver) {
    gathering.finish(work, receiver);
  }

  /** Once it has finished: whom a {@link Selector} chose, the best first. */
  public List<String> selected() {
    return selected;
  }
}
