package io.fedstream.aggregate;

import io.fedstream.aggregate.optimizer.Optimizer;
import io.fedstream.aggregate.rule.Fold;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.aggregate.rule.OrderStatistic;
import io.fedstream.aggregate.rule.Reweighting;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.aggregate.rule.Selector;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * What a round does with each tensor, from the updates to the result.
 *
 * @param deltas whether updates are changes to the base
 * @param clipNorm infinite if nothing is clipped
 * @param discounts whether stale updates are scaled down
 * @param exactMeans whether equal values give that value back
 * @param compresses whether updates may be compressed, and then hold changes among whole models
 * @param isMasked whether sites scale and mask their own updates, so that only their sum is known
 */
public record Recipe(
    List<Part> parts,
    boolean deltas,
    boolean reproducible,
    double clipNorm,
    double noiseMultiplier,
    boolean discounts,
    boolean exactMeans,
    boolean compresses,
    boolean isMasked) {
  /**
   * One tensor. Its result may have a wider dtype.
   *
   * @param isVariance whether its result may not fall below 0
   * @param isKept whether its result is the base's, whatever the updates hold
   * @param isCompressed whether a compressed update has it so
   */
  public record Part(
      TensorSpec input,
      TensorSpec result,
      Rule rule,
      boolean isVariance,
      boolean isKept,
      boolean isCompressed) {
    public boolean isFloat() {
      return input.dtype().isFloat();
    }

    public List<String> slots() {
      return rule instanceof Optimizer optimizer ? optimizer.slots() : List.of();
    }
  }

  public boolean clips() {
    return Double.isFinite(clipNorm);
  }

  public boolean isNoisy() {
    return noiseMultiplier > 0;
  }

  /** Whether updates are read again at the close, and not folded as they come. */
  public boolean gathers() {
    return scales() || comparesClients();
  }

  boolean comparesClients() {
    return ruleOf(Selector.class).isPresent() || ruleOf(OrderStatistic.class).isPresent();
  }

  /** Whether each update's floats are turned into their change to the base, and scaled. */
  public boolean scales() {
    return (clips() && !isMasked)
        || discounts
        || ruleOf(Reweighting.class).isPresent()
        || (compresses && !deltas && comparesClients());
  }

  /** Whether each update's size decides how it counts. */
  public boolean needsNorms() {
    return (clips() && !isMasked) || ruleOf(Reweighting.class).isPresent();
  }

  public boolean hasState() {
    return ruleOf(Optimizer.class).isPresent();
  }

  public boolean needsBase() {
    return deltas
        || compresses
        || scales()
        || hasState()
        || parts.stream().anyMatch(this::isMaskedChange);
  }

  /** Whether sites subtract the base from this part before they mask it. */
  public boolean isMaskedChange(Part part) {
    return isMasked && part.isFloat() && !part.rule().equals(Folds.SUM);
  }

  /** Whether a task's first model may come from this round, as from any plain mean. */
  public boolean canDoWithoutBase() {
    return isMasked && !deltas && !clips() && !hasState();
  }

  public Rule neediestRule() {
    return parts.stream()
        .map(Part::rule)
        .max(Comparator.comparingLong(Rule::minClients))
        .orElseThrow();
  }

  public <R> Optional<R> ruleOf(Class<R> kind) {
    return parts.stream().map(Part::rule).filter(kind::isInstance).map(kind::cast).findFirst();
  }

  /** How updates are reduced. Floats that have a {@link FinalStep} ahead stay in float64. */
  public Plan plan() {
    boolean hasFinalStep = needsBase();
    boolean scales = scales();
    List<Plan.Output> outputs = new ArrayList<>();
    for (Part part : parts) {
      Fold fold = part.rule() instanceof Fold own ? own : Folds.MEAN;
      if (isMasked) {
        fold = Folds.MASKED;
      } else if (isNoisy() && part.isFloat()) {
        fold = Folds.SUM; // Noise is added before dividing.
      } else if (exactMeans && fold.equals(Folds.MEAN) && !(scales && part.isFloat())) {
        fold = Folds.EXACT_MEAN;
      }
      TensorSpec reduced = hasFinalStep ? inFloat64(part.result()) : part.result();
      outputs.add(
          new Plan.Output(reduced, reproducible ? fold.reproducible() : fold, outputs.size(), 0));
    }
    return new Plan(parts.stream().map(Part::input).toList(), List.of(), outputs);
  }

  /** The size of the updates that a rule compares, as it sees them. */
  public double comparedBytes(int clients) {
    boolean areWidened = scales();
    return comparesClients()
        ? clients
            * parts.stream()
                .mapToDouble(
                    part ->
                        (double) (areWidened ? inFloat64(part.input()) : part.input()).byteSize())
                .sum()
        : 0;
  }

  static TensorSpec inFloat64(TensorSpec spec) {
    return spec.dtype().isFloat() ? new TensorSpec(spec.name(), DType.FLOAT64, spec.shape()) : spec;
  }
}
