package io.fedstream.round.spec;

import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.analytics.Analysis;
import io.fedstream.tensor.TensorSpec;
import java.util.List;
import java.util.Optional;

/**
 * What a round computes from its updates. Each kind says whether lanes fold the updates as they
 * come, or the round {@link #gathers} them.
 */
public sealed interface Aggregation {
  Plan plan();

  Declarations declarations();

  /** Empty with an FCP Configuration. */
  default Optional<Recipe> recipe() {
    return Optional.empty();
  }

  /** Empty unless a Configuration has group-bys or quantiles. */
  default Optional<Analysis> analysis() {
    return Optional.empty();
  }

  /** Whether the members are read again at the close, and lanes fold nothing. */
  boolean gathers();

  /** Whether any result gets noise. */
  boolean isNoisy();

  /** Whether every result does, as a privacy budget requires. */
  default boolean isAllNoisy() {
    return isNoisy();
  }

  /** The results whose size follows from the Start. */
  default List<TensorSpec> denseResults() {
    return plan().outputs().stream().map(Plan.Output::spec).toList();
  }

  /** Declared tensors, each with its rule. */
  record ByRules(Recipe rules, Plan plan, Declarations declarations, boolean gathers)
      implements Aggregation {
    @Override
    public Optional<Recipe> recipe() {
      return Optional.of(rules);
    }

    @Override
    public boolean isNoisy() {
      return rules.isNoisy();
    }

    @Override
    public List<TensorSpec> denseResults() {
      return declarations.results();
    }
  }

  /** An FCP Configuration with only dense sums and means. */
  record Dense(Plan plan, Declarations declarations) implements Aggregation {
    @Override
    public boolean gathers() {
      return false;
    }

    @Override
    public boolean isNoisy() {
      return false;
    }
  }

  /** An FCP Configuration with group-bys or quantiles. The plan has any dense parts. */
  record Analytic(Analysis queries, Plan plan, Declarations declarations) implements Aggregation {
    @Override
    public Optional<Analysis> analysis() {
      return Optional.of(queries);
    }

    @Override
    public boolean gathers() {
      return true;
    }

    @Override
    public boolean isNoisy() {
      return queries.isNoisy();
    }

    @Override
    public boolean isAllNoisy() {
      return queries.isAllNoisy() && plan.outputs().isEmpty();
    }
  }
}
