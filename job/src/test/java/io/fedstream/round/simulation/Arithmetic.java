package io.fedstream.round.simulation;

import io.fedstream.proto.Async;
import io.fedstream.proto.Privacy;
import io.fedstream.proto.Rule;
import io.fedstream.round.simulation.LaneModel.Claim;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** What a completed round must give, and how far rounding or noise may move that. */
final class Arithmetic {
  record Estimate(double value, double error) {
    boolean admits(double actual, double rounding) {
      return Double.isNaN(value)
          ? Double.isNaN(actual)
          : Math.abs(actual - value) <= error + rounding;
    }
  }

  /** A member of positive weight. In a round that scales, its values are scaled changes. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Term(String client, double[] values, double weight, double loss) {}

  /** Of float64 operations in any order, relative to their operands. */
  private static final double ROUNDING = 1e-14;

  private static final double DEVIATIONS = 6.5;

  private final RoundModel round;
  private final Rule rule;
  private final Privacy privacy;
  private final double[] base;
  private final Map<String, double[]> state;
  private final List<Term> terms;

  Arithmetic(RoundModel round, double[] base, Map<String, double[]> state) {
    this.round = round;
    this.rule = SimulatedRule.parameters(round.start);
    this.privacy = round.start.getPrivacy();
    this.base = base;
    this.state = state;
    this.terms =
        select(
            round.members().values().stream()
                .filter(claim -> claim.weight() > 0)
                .map(this::term)
                .sorted(Comparator.comparing(Term::client))
                .toList());
  }

  List<String> selected() {
    return round.rule.selects() ? terms.stream().map(Term::client).toList() : List.of();
  }

  double norm(Claim claim) {
    return Math.sqrt(squaredNorm(change(claim)));
  }

  /** Of the noise in the reduced updates. */
  double deviation() {
    double inSum = privacy.getNoiseMultiplier() * privacy.getClipNorm();
    return !round.isNoisy() || round.rule == SimulatedRule.SUM ? inSum : inSum / terms.size();
  }

  /** A group-by has no group until a client sends a row. */
  int resultElements() {
    return round.rule == SimulatedRule.GROUP_BY ? Math.min(1, terms.size()) : Payload.ELEMENTS;
  }

  Estimate result(int element) {
    if (round.rule == SimulatedRule.GROUP_BY) {
      return new Estimate(
          reduced(0).value() + reduced(1).value(), reduced(0).error() + reduced(1).error());
    }
    Estimate move =
        round.rule.isOptimiser() ? throughStep(element, ServerStep::move) : change(element);
    return round.rule.isOptimiser() || areChanges()
        ? new Estimate(
            base[element] + move.value(), move.error() + ROUNDING * Math.abs(base[element]))
        : reduced(element);
  }

  /** By the names of the state's tensors. */
  Map<String, Estimate> slots(int element) {
    Map<String, Estimate> slots = new HashMap<>();
    if (round.rule.isOptimiser()) {
      for (String slot : step(element, 0).slots().keySet()) {
        slots.put(tensorOf(slot), throughStep(element, step -> step.slots().get(slot)));
      }
    }
    return slots;
  }

  private boolean areChanges() {
    return round.start.getDeltas() || round.scales();
  }

  private Term term(Claim claim) {
    double[] values = claim.payload().values().stream().mapToDouble(v -> v).toArray();
    if (round.scales()) {
      double clipped = privacy.hasClipNorm() ? Math.min(1, privacy.getClipNorm() / norm(claim)) : 1;
      double scale = discount(claim) * clipped;
      values = Arrays.stream(change(claim)).map(change -> change * scale).toArray();
    } else if (isChange(claim) && !round.start.getDeltas()) {
      values =
          IntStream.range(0, values.length).mapToDouble(i -> base[i] + change(claim)[i]).toArray();
    }
    return new Term(claim.last().client(), values, claim.weight(), claim.last().loss());
  }

  private boolean isChange(Claim claim) {
    return round.start.getDeltas() || claim.payload().compression() != null;
  }

  private double discount(Claim claim) {
    if (!round.start.hasAsync()) {
      return 1;
    }
    Async async = round.start.getAsync();
    double staleness = (double) (round.number - 1 - claim.base());
    return StrictMath.pow(
        1 + staleness, async.hasStalenessExponent() ? -async.getStalenessExponent() : -0.5);
  }

  private double[] change(Claim claim) {
    double[] change = new double[Payload.ELEMENTS];
    Arrays.setAll(change, i -> claim.payload().values().get(i) - (isChange(claim) ? 0 : base[i]));
    return change;
  }

  /** Ties go to the lower client id. */
  private List<Term> select(List<Term> all) {
    if (!round.rule.selects()) {
      return all;
    }
    int malicious = rule.getKrum().getMalicious() + rule.getBulyan().getMalicious();
    int count =
        rule.hasBulyan() ? all.size() - 2 * malicious : Math.max(1, rule.getKrum().getSelect());
    ToDoubleFunction<Term> score =
        term ->
            all.stream()
                .mapToDouble(other -> squaredDistance(term, other))
                .sorted()
                .skip(1) // Its distance to itself.
                .limit(all.size() - malicious - 2)
                .reduce(0, Double::sum);
    return all.stream().sorted(Comparator.comparingDouble(score)).limit(count).toList();
  }

  private Estimate change(int element) {
    Estimate reduced = reduced(element);
    return areChanges()
        ? reduced
        : new Estimate(
            reduced.value() - base[element], reduced.error() + ROUNDING * Math.abs(base[element]));
  }

  /** An adaptive step is far from linear, so a change that is barely known bounds nothing. */
  private Estimate throughStep(int element, ToDoubleFunction<ServerStep> part) {
    Estimate change = change(element);
    double value = part.applyAsDouble(step(element, change.value()));
    if (round.rule != SimulatedRule.FED_AVG_M && change.error() > 1e-3 * Math.abs(change.value())) {
      return new Estimate(value, Double.POSITIVE_INFINITY);
    }
    double below = part.applyAsDouble(step(element, change.value() - change.error()));
    double above = part.applyAsDouble(step(element, change.value() + change.error()));
    return new Estimate(
        value, 2 * (Math.abs(below - value) + Math.abs(above - value)) + 1e-12 * Math.abs(value));
  }

  private ServerStep step(int element, double change) {
    return ServerStep.of(
        rule,
        round.number,
        change,
        slot -> state.containsKey(tensorOf(slot)) ? state.get(tensorOf(slot))[element] : 0);
  }

  private Estimate reduced(int element) {
    double[] sorted = terms.stream().mapToDouble(t -> t.values()[element]).sorted().toArray();
    double value =
        switch (round.rule) {
          case SUM, FCP_SUM, GROUP_BY -> sum(Arrays.stream(sorted));
          case MAX -> sorted[sorted.length - 1];
          case MIN -> sorted[0];
          case MEDIAN -> median(sorted);
          case TRIMMED_MEAN -> trimmedMean(sorted);
          case BULYAN -> nearestToMedian(sorted);
          case Q_FED_AVG -> fairMean(element);
          case MEAN, FCP_MEAN, FCP_WEIGHTED_MEAN, KRUM -> mean(element);
          case FED_AVG_M, FED_ADAM, FED_YOGI, FED_ADAGRAD, NESTEROV -> mean(element);
        };
    boolean isExact =
        switch (round.rule) {
          case MAX, MIN, MEDIAN -> true;
          case TRIMMED_MEAN, BULYAN -> false;
          default -> round.start.getReproducible() && !round.scales();
        };
    double operands = isExact ? Math.abs(value) : Arrays.stream(sorted).map(Math::abs).sum();
    if (round.start.hasCompression() && !areChanges()) {
      operands += sorted.length * (Math.abs(base[element]) + Payload.MAX_CHANGE);
    }
    return new Estimate(value, ROUNDING * operands + DEVIATIONS * deviation());
  }

  private double mean(int element) {
    return sum(terms.stream().mapToDouble(term -> term.weight() * term.values()[element]))
        / sum(terms.stream().mapToDouble(Term::weight));
  }

  private double trimmedMean(double[] sorted) {
    double beta = rule.getTrimmedMean().hasBeta() ? rule.getTrimmedMean().getBeta() : 0.2;
    int dropped = (int) (beta * sorted.length);
    return sum(Arrays.stream(sorted, dropped, sorted.length - dropped))
        / (sorted.length - 2 * dropped);
  }

  private double nearestToMedian(double[] sorted) {
    double median = median(sorted);
    int kept = sorted.length - 2 * rule.getBulyan().getMalicious();
    return sum(
            Arrays.stream(sorted)
                .boxed()
                .sorted(Comparator.comparingDouble(value -> Math.abs(value - median)))
                .limit(kept)
                .mapToDouble(value -> value))
        / kept;
  }

  private double fairMean(int element) {
    double lipschitz = 1 / rule.getQFedAvg().getClientLearningRate();
    double q = rule.getQFedAvg().hasQ() ? rule.getQFedAvg().getQ() : 0.1;
    double gradients = 0;
    double curvatures = 0;
    for (Term term : terms) {
      double loss = term.loss() + 1e-10;
      gradients += Math.pow(loss, q) * lipschitz * term.values()[element];
      curvatures +=
          q * Math.pow(loss, q - 1) * lipschitz * lipschitz * squaredNorm(term.values())
              + lipschitz * Math.pow(loss, q);
    }
    return gradients / curvatures;
  }

  private static double median(double[] sorted) {
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  /** Rounded once. */
  private static double sum(DoubleStream values) {
    return values.mapToObj(BigDecimal::new).reduce(BigDecimal.ZERO, BigDecimal::add).doubleValue();
  }

  private static double squaredDistance(Term a, Term b) {
    double[] difference = new double[Payload.ELEMENTS];
    Arrays.setAll(difference, i -> a.values()[i] - b.values()[i]);
    return squaredNorm(difference);
  }

  private static double squaredNorm(double[] values) {
    return Arrays.stream(values).reduce(0, (sum, value) -> sum + value * value);
  }

  private static String tensorOf(String slot) {
    return slot + "/" + Payload.TENSOR;
  }
}
