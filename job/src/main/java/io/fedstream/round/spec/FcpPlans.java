package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.analytics.Analysis;
import io.fedstream.aggregate.rule.Fold;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.fcp.ArgSpec;
import io.fedstream.fcp.Configurations;
import io.fedstream.fcp.Intrinsic;
import io.fedstream.proto.Start;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/** Plans a round that was started with an FCP Configuration. */
final class FcpPlans {

  private final UnaryOperator<DType> widen;
  private final boolean reproducible;
  private final List<TensorSpec> inputs = new ArrayList<>();
  private final Map<String, Integer> inputByName = new HashMap<>();
  private final Map<Integer, Integer> weightByInput = new LinkedHashMap<>();

  private FcpPlans(UnaryOperator<DType> widen, boolean reproducible) {
    this.reproducible = reproducible;
    this.widen = widen;
  }

  /** A result whose size depends on the data is declared as empty. */
  static Aggregation of(Start start, UnaryOperator<DType> widen) {
    if (start.getTensorRulesCount() > 0
        || start.getDeltas()
        || start.hasAsync()
        || !(start.getBase() + start.getState()).isEmpty()
        || start.getPrivacy().hasClipNorm()
        || start.getPrivacy().getNoiseMultiplier() != 0) {
      throw invalid(
          "a configuration gives the whole computation, so it takes no tensorRules, deltas, base,"
              + " state, async, clipNorm or noiseMultiplier");
    }
    FcpPlans planner = new FcpPlans(widen, start.getReproducible());
    List<Intrinsic> intrinsics = Configurations.decode(start.getConfiguration());
    List<Plan.Output> outputs = new ArrayList<>();
    List<TensorSpec> results = new ArrayList<>();
    List<TensorSpec> lastResults = new ArrayList<>();
    for (int i = 0; i < intrinsics.size(); i++) {
      Intrinsic intrinsic = intrinsics.get(i);
      if (Analysis.handles(intrinsic)) {
        // Upstream gathers the bare sums into one group-by, which comes last.
        addOutputs(intrinsic, intrinsic.uri().startsWith("GoogleSQL:") ? lastResults : results);
      } else {
        outputs.add(
            RoundSpec.about(
                "intrinsic " + (i + 1) + ", " + Text.quote(intrinsic.uri()),
                () -> planner.plan(intrinsic)));
        results.add(outputs.get(outputs.size() - 1).spec());
      }
    }
    results.addAll(lastResults);
    boolean isAnalytic = intrinsics.stream().anyMatch(Analysis::handles);
    if (isAnalytic && start.getReproducible()) {
      throw invalid("reproducible is for dense sums and means, not for group-bys or quantiles");
    }
    long maxGroups = start.hasMaxGroups() ? start.getMaxGroups() : Analysis.DEFAULT_MAX_GROUPS;
    Plan plan = new Plan(planner.inputs, List.copyOf(planner.weightByInput.keySet()), outputs);
    Declarations declarations = new Declarations(plan.inputs(), results, Map.of(), Map.of());
    return isAnalytic
        ? new Aggregation.Analytic(
            Analysis.of(intrinsics, start.getAllowNoNoise(), maxGroups), plan, declarations)
        : new Aggregation.Dense(plan, declarations);
  }

  private static void addOutputs(Intrinsic intrinsic, List<TensorSpec> results) {
    intrinsic.outputs().stream()
        .filter(output -> !output.name().isEmpty())
        .forEach(output -> results.add(new TensorSpec(output.name(), output.dtype(), Shape.of(0))));
    intrinsic.inner().forEach(inner -> addOutputs(inner, results));
  }

  private Plan.Output plan(Intrinsic intrinsic) {
    return switch (intrinsic.uri()) {
      case "federated_sum" -> dense(intrinsic, Folds.SUM, 1);
      case "federated_mean" -> dense(intrinsic, Folds.MEAN, 1);
      case "federated_weighted_mean" -> dense(intrinsic, Folds.MEAN, 2);
      default -> throw invalid("no such intrinsic can stand at the top level");
    };
  }

  private Plan.Output dense(Intrinsic intrinsic, Fold rule, int inputCount) {
    if (intrinsic.inputs().size() != inputCount || intrinsic.outputs().size() != 1) {
      throw invalid(
          String.format(
              "it takes %d input(s) and 1 output, but has %d and %d",
              inputCount, intrinsic.inputs().size(), intrinsic.outputs().size()));
    }
    if (!intrinsic.parameters().isEmpty() || !intrinsic.inner().isEmpty()) {
      throw invalid("it takes no parameters and no inner intrinsics");
    }
    TensorSpec value = numeric(intrinsic.inputs().get(0));
    TensorSpec output = numeric(intrinsic.outputs().get(0));
    if (rule.needsWeight() && !value.dtype().isFloat()) {
      throw invalid("it averages floats, but " + describe(value));
    }
    if (output.dtype() != value.dtype() || !output.shape().equals(value.shape())) {
      throw invalid("its output must match its input, but " + both(value, output));
    }
    int input = register(value);
    int weight = inputCount == 2 ? weight(numeric(intrinsic.inputs().get(1))) : Plan.UNWEIGHTED;
    TensorSpec result = new TensorSpec(output.name(), widen.apply(output.dtype()), output.shape());
    return new Plan.Output(result, reproducible ? rule.reproducible() : rule, input, weight);
  }

  private int weight(TensorSpec spec) {
    if (spec.shape().elements() != 1) {
      throw invalid("a weight has one element, but " + describe(spec));
    }
    return weightByInput.computeIfAbsent(register(spec), unused -> weightByInput.size());
  }

  private int register(TensorSpec spec) {
    int index = inputByName.computeIfAbsent(spec.name(), unused -> inputs.size());
    if (index == inputs.size()) {
      inputs.add(spec);
    } else if (!inputs.get(index).equals(spec)) {
      throw invalid("one input is declared in two ways: " + both(inputs.get(index), spec));
    }
    return index;
  }

  private static TensorSpec numeric(ArgSpec arg) {
    String name = Text.quote(arg.name());
    if (!arg.dtype().isFloat() && !arg.dtype().isInteger()) {
      throw invalid("it needs numbers, but " + name + " is " + arg.dtype());
    }
    if (arg.dimensions().contains(-1L)) {
      throw invalid("it needs known dimensions, but " + name + " has " + arg.dimensions());
    }
    return new TensorSpec(arg.name(), arg.dtype(), Shape.of(arg.dimensions()));
  }

  private static String both(TensorSpec first, TensorSpec second) {
    return describe(first) + " and " + describe(second);
  }

  private static String describe(TensorSpec spec) {
    return Text.quote(spec.name()) + " is " + spec.dtype() + " " + spec.shape();
  }
}
