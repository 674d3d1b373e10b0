package io.fedstream.aggregate;

import io.fedstream.aggregate.rule.OrderStatistic;
import io.fedstream.aggregate.rule.Reweighting;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.tensor.DType;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * How members are reduced when they are read again at the close. The lists are by output.
 *
 * @param plan its float inputs are float64 if updates are scaled
 * @param stored the dtypes in which the updates hold those inputs
 * @param compressed the outputs that a compressed update holds as changes
 */
public record Gathering(
    Plan plan,
    List<DType> stored,
    List<Rule> rules,
    Set<Integer> compressed,
    boolean comparesClients,
    boolean exactMeans) {
  /** Of outputs that are all sums and means. */
  public static Gathering of(Plan plan) {
    return new Gathering(
        plan,
        dtypes(plan),
        plan.outputs().stream().<Rule>map(Plan.Output::rule).toList(),
        Set.of(),
        false,
        false);
  }

  public static Gathering of(Recipe recipe) {
    Plan plain = recipe.plan();
    List<Rule> rules = recipe.parts().stream().map(Recipe.Part::rule).toList();
    Plan plan =
        new Plan(
            recipe.scales()
                ? plain.inputs().stream().map(Recipe::inFloat64).toList()
                : plain.inputs(),
            List.of(),
            plain.outputs().stream()
                .map(
                    output ->
                        new Plan.Output(
                            output.spec(),
                            output.rule(),
                            output.input(),
                            rules.get(output.input()) instanceof Reweighting ? Term.REWEIGHTED : 0))
                .toList());
    Set<Integer> compressed =
        IntStream.range(0, rules.size())
            .filter(i -> recipe.parts().get(i).isCompressed())
            .boxed()
            .collect(Collectors.toSet());
    return new Gathering(
        plan, dtypes(plain), rules, compressed, recipe.comparesClients(), recipe.exactMeans());
  }

  /** Whether some element needs every member's value at once. */
  public boolean sorts() {
    return rules.stream().anyMatch(OrderStatistic.class::isInstance);
  }

  /** The bits of Krum's distances depend on the cuts staying as they are. */
  public List<Slice> slices(int clients) {
    return comparesClients() ? plan.slicesAcross(Math.max(1, clients)) : plan.slices();
  }

  /** The size of one update's part of the slice. */
  public int storedBytes(Slice slice) {
    return slice.runs().stream()
        .mapToInt(run -> run.elements() * stored.get(run.output()).size())
        .sum();
  }

  private static List<DType> dtypes(Plan plan) {
    return plan.outputs().stream()
        .map(output -> plan.inputs().get(output.input()).dtype())
        .toList();
  }
}
