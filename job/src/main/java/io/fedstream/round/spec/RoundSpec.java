package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.util.Durations;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.FinalStep;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Export;
import io.fedstream.proto.Privacy;
import io.fedstream.proto.Resolved;
import io.fedstream.proto.Start;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.CompressedForm;
import io.fedstream.wire.PackedTensors;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * What a Start means, with its defaults filled in.
 *
 * @param inputFormat for updates that name none; null if their content tells
 * @param compression null if the round takes only plain updates
 * @param policy null unless the round is secure
 */
public record RoundSpec(
    Aggregation aggregation,
    Schedule schedule,
    @Nullable CompressedForm compression,
    @Nullable SecurePolicy policy,
    @Nullable Format inputFormat,
    Format outputFormat,
    long minClients,
    String weightKey,
    boolean publishesMetrics,
    Resolved resolved,
    ModelName base,
    ModelName state) {
  public static final String DEFAULT_WEIGHT_KEY = "num-examples";

  /**
   * Reads a Start.
   *
   * @throws FedstreamException naming what is wrong with it
   */
  public static RoundSpec of(Start given) {
    Start start = PackedTensors.unpack(given);
    boolean isFcp = !start.getConfiguration().isEmpty();
    if (isFcp && (start.getTensorsCount() > 0 || start.hasRule())) {
      throw invalid("a Start takes either a configuration, or tensors and a rule, but not both");
    }
    UnaryOperator<DType> widen = widening(start.getOutputDtype());
    Declarations declarations = Declarations.of(start, widen);
    Aggregation aggregation = isFcp ? FcpPlans.of(start, widen) : Recipes.of(start, declarations);

    Format input = format("inputFormat", start.getInputFormat());
    Format output = format("outputFormat", start.getOutputFormat());
    if (output == null) {
      output = isFcp ? Formats.TF_CHECKPOINT : input == null ? Formats.SAFETENSORS : input;
    }
    SecurePolicy policy = Policies.of(start, aggregation);
    List<TensorSpec> results = aggregation.declarations().results();
    checkNames(results);
    output.checkWritable(results);
    if (start.hasExport()) {
      checkExport(start.getExport(), output, results);
    }

    long minClients = start.hasMinClients() ? start.getMinClients() : isFcp ? 0 : 1;
    aggregation.recipe().ifPresent(recipe -> checkRecipe(start, recipe));
    checkBudget(start.getPrivacy());
    checkClosing(start, minClients);
    sendsAllReceipts(start);
    flowerGeneration(start);
    String weightKey = start.getWeightKey().isEmpty() ? DEFAULT_WEIGHT_KEY : start.getWeightKey();
    ModelName base = ModelName.of("base", start.getBase());
    ModelName state = ModelName.of("state", start.getState());
    boolean publishesMetrics = !aggregation.isNoisy() || start.getPublishMetrics();
    if (!publishesMetrics && !start.getRepeat().getMetric().isEmpty()) {
      throw invalid(
          "noise does not cover scores, so with noise a repeat.metric needs publishMetrics: true");
    }
    return new RoundSpec(
        aggregation,
        Schedule.of(start),
        Compressions.of(start, aggregation),
        policy,
        input == null && isFcp ? Formats.FCP : input,
        output,
        minClients,
        weightKey,
        publishesMetrics,
        start.getResolved(),
        base,
        state);
  }

  public Plan plan() {
    return aggregation.plan();
  }

  public Declarations declarations() {
    return aggregation.declarations();
  }

  public boolean gathers() {
    return aggregation.gathers();
  }

  /** Whether lanes note where each member lies, so that it can be read again at the close. */
  public boolean rereads() {
    return gathers() || resolved.getMeasuresChanges();
  }

  public boolean takesOnlyScores() {
    return resolved.getScoresOnly();
  }

  public boolean isMasked() {
    return policy != null;
  }

  public boolean isNoisy() {
    return aggregation.isNoisy();
  }

  /** Null unless the round is asynchronous. */
  public @Nullable Staleness staleness() {
    return schedule instanceof Schedule.Asynchronous run ? run.staleness() : null;
  }

  /** Whether it carries an FCP Configuration, and so judges updates by FCP's rules. */
  public boolean isFcp() {
    return !(aggregation instanceof Aggregation.ByRules);
  }

  public List<TensorSpec> results() {
    return declarations().results();
  }

  /** Those that noise does not cover, which keep the base's values. */
  public List<String> keptTensors() {
    return aggregation.recipe().stream()
        .flatMap(recipe -> recipe.parts().stream())
        .filter(Recipe.Part::isKept)
        .flatMap(part -> declarations().namesOf(part.input().name()).stream())
        .toList();
  }

  /**
   * To a round that converts no floats, a file with 8-bit ones is in no known format. The words are
   * in old manifests, which a replay must repeat.
   */
  public void checkReadable(TensorSpec found) {
    if (found.dtype().isFloat() && found.dtype().size() == 1 && !resolved.getConvertsFloats()) {
      throw invalid(
          "tensor "
              + Text.quote(found.name())
              + " has the unsupported dtype "
              + (found.dtype() == DType.FLOAT8_E5M2 ? "'F8_E5M2'" : "'F8_E4M3'")
              + ": the safetensors dtypes that work are F16, BF16, F32, F64, I8, I16, I32, I64, U8,"
              + " U16, U32, U64, BOOL, C64");
    }
  }

  public boolean needsBase() {
    return aggregation.recipe().filter(Recipe::needsBase).isPresent();
  }

  public boolean needsEarlierResult() {
    return base.isDefault()
        && aggregation
            .recipe()
            .filter(recipe -> recipe.needsBase() && !recipe.canDoWithoutBase())
            .isPresent();
  }

  /** The rule that needs the most updates. */
  public Rule neediestRule() {
    return aggregation.recipe().map(Recipe::neediestRule).orElse(Folds.SUM);
  }

  private static void checkRecipe(Start start, Recipe recipe) {
    Rule rule = recipe.neediestRule();
    if (start.getGoal() > 0 && start.getGoal() < rule.minClients()) {
      throw invalid(
          String.format(
              "a goal of %s would close the round below the %s clients that %s needs",
              start.getGoal(), rule.minClients(), rule.name()));
    }
    about(
        "the optimiser's state",
        () -> {
          Formats.SAFETENSORS.checkWritable(FinalStep.stateSpecs(recipe));
          return recipe;
        });
  }

  private static void checkExport(Export export, Format output, List<TensorSpec> results) {
    about("export", () -> ExportSpec.confined(export, output, results));
  }

  private static void checkBudget(Privacy privacy) {
    if (privacy.hasDelta()) {
      Parameters.check(
          "privacy.delta",
          privacy.getDelta(),
          privacy.getDelta() >= 1e-100 && privacy.getDelta() < 1,
          "at least 1e-100 and below 1");
    }
    if (privacy.hasMaxEpsilon()) {
      Parameters.positive("privacy.maxEpsilon", privacy.getMaxEpsilon());
    }
  }

  /** Empty if the members decide. */
  public static Optional<FlowerGeneration> flowerGeneration(Start start) {
    return switch (start.getFlowerGeneration().strip().toLowerCase(Locale.ROOT)) {
      case "" -> Optional.empty();
      case "maps" -> Optional.of(FlowerGeneration.MAPS);
      case "items" -> Optional.of(FlowerGeneration.ITEMS);
      default ->
          throw invalid(
              "flowerGeneration must be maps or items, but is "
                  + Text.quote(start.getFlowerGeneration()));
    };
  }

  public static boolean sendsAllReceipts(Start start) {
    return switch (start.getReceipts().strip().toLowerCase(Locale.ROOT)) {
      case "", "all" -> true;
      case "rejections" -> false;
      default ->
          throw invalid(
              "receipts must be all or rejections, but is " + Text.quote(start.getReceipts()));
    };
  }

  /** Runs {@code reading}, and puts {@code subject} before the message of its error. */
  static <T> T about(String subject, Supplier<T> reading) {
    try {
      return reading.get();
    } catch (FedstreamException e) {
      throw new FedstreamException(e.code(), subject + ": " + e.getMessage(), e);
    }
  }

  private static @Nullable Format format(String field, String name) {
    return name.isBlank() ? null : about(field, () -> Formats.named(name));
  }

  private static UnaryOperator<DType> widening(String outputDtype) {
    if (outputDtype.isBlank()) {
      return UnaryOperator.identity();
    }
    DType wide = about("outputDtype", () -> DType.named(outputDtype));
    if (wide != DType.FLOAT32 && wide != DType.FLOAT64) {
      throw invalid("outputDtype widens floats, so it must be float32 or float64, not " + wide);
    }
    return dtype -> dtype.isFloat() && dtype.size() < wide.size() ? wide : dtype;
  }

  private static void checkNames(List<TensorSpec> results) {
    Set<String> names = new HashSet<>();
    for (TensorSpec result : results) {
      if (result.name().isEmpty()) {
        throw invalid("result tensor " + (names.size() + 1) + " has no name");
      }
      if (!names.add(result.name())) {
        throw invalid("two result tensors are named " + Text.quote(result.name()));
      }
    }
  }

  private static void checkClosing(Start start, long minClients) {
    checkNotNegative("clients", start.getClients());
    checkNotNegative("goal", start.getGoal());
    checkNotNegative("minClients", minClients);
    if (start.getGoal() > 0 && start.getGoal() < minClients) {
      throw invalid(
          String.format(
              "a goal of %d would close the round below its minClients of %d",
              start.getGoal(), minClients));
    }
    if (start.hasDeadline()) {
      checkDuration("the deadline", start.getDeadline());
    }
    if (start.hasGrace() && !start.getGrace().equals(Durations.ZERO)) {
      checkDuration("the grace", start.getGrace());
      if (start.getGoal() == 0) {
        throw invalid("the grace runs from when the goal is reached, so it needs a goal");
      }
    }
    if (start.getWaitForMinimum() && !start.hasDeadline()) {
      throw invalid("waitForMinimum keeps a round open at its deadline, so it needs a deadline");
    }
    if (start.getRosterCount() > 0 && Roster.admitted(start).size() < minClients) {
      throw invalid(
          "the roster admits "
              + Roster.admitted(start).size()
              + " client(s), and minClients is "
              + minClients);
    }
  }

  /** Returns it in milliseconds. */
  public static long checkDuration(String subject, com.google.protobuf.Duration duration) {
    if (!Durations.isValid(duration) || !Durations.isPositive(duration)) {
      throw invalid(subject + " must be a positive duration, such as \"600s\"");
    }
    return Durations.toMillis(duration);
  }

  private static void checkNotNegative(String field, long value) {
    if (value < 0) {
      throw invalid(field + " must not be negative, but is " + value);
    }
  }
}
