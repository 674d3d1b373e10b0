package io.fedstream.round.spec;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Rules;
import io.fedstream.aggregate.optimizer.Optimizer;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.aggregate.rule.Parameters;
import io.fedstream.aggregate.rule.Reweighting;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.aggregate.rule.Selector;
import io.fedstream.proto.Privacy;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.proto.TensorRule;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.List;

/** Reads a Start that has tensors and rules. */
final class Recipes {
  private static final int MAX_TENSOR_RULES = 100;
  private static final NamePattern EVERY_NAME = NamePattern.of("*");

  /**
   * @param isForBuffers whether the pattern matches nothing else, and so means them
   */
  private record Choice(NamePattern pattern, Rule rule, boolean isForBuffers) {}

  private Recipes() {}

  static Aggregation of(Start start, Declarations declarations) {
    if (start.getTensorsCount() == 0) {
      throw invalid("a Start needs tensors, or an FCP configuration");
    }
    if (start.getAllowNoNoise() || start.hasMaxGroups()) {
      throw invalid("allowNoNoise and maxGroups are for a Start with an FCP configuration");
    }
    Rule usual = RoundSpec.about("the rule", () -> Rules.of(start.getRule()));
    List<Choice> choices = choices(start);
    List<Recipe.Part> parts = new ArrayList<>();
    for (int i = 0; i < start.getTensorsCount(); i++) {
      TensorDeclaration declared = start.getTensors(i);
      TensorSpec input = declarations.inputs().get(i);
      TensorSpec result = declarations.results().get(i);
      if (declared.getSameAs().isEmpty()) {
        Choice choice =
            choices.stream()
                .filter(
                    given ->
                        declarations.namesOf(input.name()).stream()
                            .anyMatch(given.pattern()::matches))
                .findFirst()
                .orElse(new Choice(EVERY_NAME, usual, false));
        parts.add(
            RoundSpec.about(
                "tensor " + Text.quote(input.name()),
                () -> part(start, declared, input, result, choice)));
      }
    }
    Privacy privacy = start.getPrivacy();
    Recipe recipe =
        new Recipe(
            parts,
            start.getDeltas(),
            start.getReproducible(),
            clipNorm(privacy),
            noiseMultiplier(privacy),
            start.hasAsync(),
            start.getResolved().getExactMeans(),
            start.hasCompression(),
            start.hasPolicy());
    boolean scalesWholeModels = (recipe.scales() || recipe.clips()) && !recipe.deltas();
    if (scalesWholeModels
        && recipe.compresses()
        && parts.stream().anyMatch(part -> part.isFloat() && part.rule().equals(Folds.SUM))) {
      throw invalid(
          "a sum beside clipping or a robust rule needs deltas: true, to go with compression");
    }
    parts.forEach(part -> checkCombination(part, recipe.isNoisy(), scalesWholeModels));
    if (recipe.isNoisy() && parts.stream().noneMatch(part -> part.input().dtype().isFloat())) {
      throw invalid("only floats get noise, and the round has none: send the counts as floats");
    }
    if (usual instanceof Selector
        && parts.stream()
            .noneMatch(part -> part.rule().equals(usual) && part.input().dtype().isFloat())) {
      throw invalid(
          usual.name() + " measures distances between floats, and no float tensor has that rule");
    }
    return new Aggregation.ByRules(recipe, recipe.plan(), declarations, recipe.gathers());
  }

  private static List<Choice> choices(Start start) {
    Limits.check("the number of tensorRules", start.getTensorRulesCount(), MAX_TENSOR_RULES);
    return start.getTensorRulesList().stream()
        .map(
            given ->
                RoundSpec.about(
                    "the tensor rule " + Text.quote(given.getPattern()),
                    () -> choice(given, start)))
        .toList();
  }

  private static Choice choice(TensorRule given, Start start) {
    NamePattern pattern = NamePattern.of(given.getPattern());
    if (!given.hasRule()) {
      throw invalid("it needs a rule");
    }
    Rule rule = Rules.of(given.getRule());
    if (rule instanceof Selector || rule instanceof Reweighting) {
      throw invalid(rule.name() + " judges whole updates, so it can only be the round's rule");
    }
    List<TensorDeclaration> matched =
        start.getTensorsList().stream()
            .filter(tensor -> pattern.matches(tensor.getName()))
            .toList();
    if (matched.isEmpty()) {
      throw invalid("it matches no tensor; a pattern covers the whole name, with * for any text");
    }
    return new Choice(pattern, rule, matched.stream().allMatch(TensorDeclaration::getBuffer));
  }

  private static Recipe.Part part(
      Start start, TensorDeclaration declared, TensorSpec input, TensorSpec result, Choice choice) {
    Rule rule = choice.rule();
    DType dtype = input.dtype();
    boolean isFloat = dtype.real().isFloat();
    boolean isPlainFloat = dtype.isFloat() && dtype.size() > 1;
    boolean hasOrder = !dtype.isComplex();
    if (!(isPlainFloat
            || (isFloat && start.getResolved().getConvertsFloats())
            || dtype.isInteger()
            || dtype == DType.BOOL)
        || (!hasOrder && Folds.isExtreme(rule))) {
      throw invalid("there is no " + rule.name() + " of " + dtype + " values");
    }
    boolean isTrained = isFloat && (!declared.getBuffer() || choice.isForBuffers());
    boolean needsTraining = rule instanceof Optimizer || rule instanceof Reweighting;
    boolean isNoisy = start.getPrivacy().getNoiseMultiplier() > 0;
    return new Recipe.Part(
        Declarations.real(input),
        Declarations.real(result),
        needsTraining && !isTrained ? Folds.MEAN : rule,
        declared.getVariance() && dtype.isFloat(),
        isNoisy && !isFloat && start.getResolved().getKeepsUnnoised(),
        start.hasCompression() && declared.getCompressed());
  }

  private static double clipNorm(Privacy privacy) {
    return privacy.hasClipNorm()
        ? Parameters.between("privacy.clipNorm", privacy.getClipNorm(), 1e-30, 1e30)
        : Double.POSITIVE_INFINITY;
  }

  private static double noiseMultiplier(Privacy privacy) {
    double given = privacy.getNoiseMultiplier();
    Parameters.check(
        "privacy.noiseMultiplier",
        given,
        given == 0 || (given >= 1e-6 && given <= 1e4),
        "0, or from 1e-6 to 10000");
    if (given > 0 && !privacy.hasClipNorm()) {
      throw invalid(
          "privacy.noiseMultiplier needs a privacy.clipNorm, which bounds what the noise hides");
    }
    return given;
  }

  private static void checkCombination(
      Recipe.Part part, boolean isNoisy, boolean scalesWholeModels) {
    Rule rule = part.rule();
    if (!part.input().dtype().isFloat()) {
      return;
    }
    String subject = "tensor " + Text.quote(part.input().name()) + " has the rule " + rule.name();
    if (isNoisy
        && !(rule.equals(Folds.SUM) || rule.equals(Folds.MEAN) || rule instanceof Optimizer)) {
      throw invalid(
          subject
              + ", and noise goes only with sum, mean and the optimisers that start from the mean");
    }
    if (rule.equals(Folds.SUM) && scalesWholeModels) {
      throw invalid(subject + ", which needs deltas: true in a round that scales its updates");
    }
  }
}
