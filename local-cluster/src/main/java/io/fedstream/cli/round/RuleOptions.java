package io.fedstream.cli.round;

import com.google.gson.JsonPrimitive;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.files.InputFile;
import io.fedstream.client.Coordinator;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorRule;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.WrittenJson;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** What a round computes, for {@code round start} and {@code aggregate}. */
public final class RuleOptions {
  private static final Pattern NO_FILE = Pattern.compile("(?i)none|[0-9a-f]{64}");

  @Option(
      names = "--rule",
      paramLabel = "NAME|JSON",
      description =
          "mean (the default), sum, max, min, median, trimmedMean, krum, bulyan, fedAvgM, fedAdam,"
              + " fedYogi, fedAdagrad, nesterov or qFedAvg.")
  public @Nullable String rule;

  @Option(
      names = "--tensor-rule",
      paramLabel = "PATTERN=RULE",
      description = "Another rule for some tensors, as in '*.steps=max'. May repeat.")
  List<String> tensorRules = new ArrayList<>();

  @Option(
      names = "--base",
      paramLabel = "FILE|SHA256|none",
      description = "The model that the clients trained from. Default: the previous result.")
  @Nullable String base;

  @Option(
      names = "--state",
      paramLabel = "FILE|SHA256|none",
      description = "The optimiser's state. Default: the task's newest.")
  @Nullable String state;

  @Option(names = "--deltas", description = "Updates are changes to the base.")
  boolean deltas;

  @Option(names = "--reproducible", description = "Give the same bytes in any order of updates.")
  boolean reproducible;

  @Option(
      names = "--clip-norm",
      paramLabel = "C",
      description = "Clip each update's change to this L2 norm.")
  @Nullable Double clipNorm;

  @Option(
      names = "--noise-multiplier",
      paramLabel = "Z",
      description = "Add Gaussian noise of Z times C to the sum.")
  @Nullable Double noiseMultiplier;

  @Option(names = "--max-epsilon", paramLabel = "E", description = "The task's privacy budget.")
  @Nullable Double maxEpsilon;

  @Option(
      names = "--privacy-delta",
      paramLabel = "D",
      description = "The delta at which epsilon is counted. Default: 1e-5.")
  @Nullable Double delta;

  @Option(
      names = "--allow-no-noise",
      description = "Let a Configuration turn noise off, with an epsilon of 1e20.")
  boolean allowNoNoise;

  @Option(
      names = "--max-groups",
      paramLabel = "N",
      description = "Of a Configuration's group-by. Default: 100000.")
  @Nullable Long maxGroups;

  private final Map<String, InputFile> filesByDigest = new LinkedHashMap<>();

  /** Changes only what an option was given for. */
  public void applyTo(Start.Builder start) {
    Optional.ofNullable(rule).map(RuleOptions::parse).ifPresent(start::setRule);
    if (!tensorRules.isEmpty()) {
      start
          .clearTensorRules()
          .addAllTensorRules(tensorRules.stream().map(RuleOptions::tensorRule).toList());
    }
    Optional.ofNullable(base).map(this::modelName).ifPresent(start::setBase);
    Optional.ofNullable(state).map(this::modelName).ifPresent(start::setState);
    start.mergeFrom(
        Start.newBuilder()
            .setDeltas(deltas)
            .setReproducible(reproducible)
            .setAllowNoNoise(allowNoNoise)
            .build());
    Optional.ofNullable(clipNorm).ifPresent(c -> start.getPrivacyBuilder().setClipNorm(c));
    Optional.ofNullable(noiseMultiplier)
        .ifPresent(z -> start.getPrivacyBuilder().setNoiseMultiplier(z));
    Optional.ofNullable(maxEpsilon).ifPresent(e -> start.getPrivacyBuilder().setMaxEpsilon(e));
    Optional.ofNullable(delta).ifPresent(d -> start.getPrivacyBuilder().setDelta(d));
    Optional.ofNullable(maxGroups).ifPresent(start::setMaxGroups);
  }

  /** Reads a rule's JSON, or its name without quotes. */
  public static Rule parse(String text) {
    return choice(text, Start.RULE_FIELD_NUMBER).getRule();
  }

  /** The same for any field of a Start that names one of several kinds. */
  static Start.Builder choice(String text, int field) {
    boolean isJson = text.contains("{") || text.contains("\"");
    String json = isJson ? text : new JsonPrimitive(text).toString();
    return WrittenJson.readField(json, Start.newBuilder(), field);
  }

  public Optional<Path> baseFile() {
    return Optional.ofNullable(base).filter(RuleOptions::isFile).map(Path::of);
  }

  /** The files that {@link #applyTo} has named by their digests. */
  public void upload(Coordinator coordinator, String task) {
    filesByDigest.values().forEach(file -> coordinator.putModel(task, file.content()));
  }

  private String modelName(String given) {
    if (!isFile(given)) {
      return given.strip();
    }
    InputFile file = new InputFile(Path.of(given));
    file.specs(); // Names the file if it is no model.
    String sha256 = Sha256.of(file.content());
    filesByDigest.put(sha256, file);
    return sha256;
  }

  private static boolean isFile(String given) {
    return !NO_FILE.matcher(given.strip()).matches();
  }

  private static TensorRule tensorRule(String text) {
    int json = text.indexOf("={");
    int split = json >= 0 ? json : text.lastIndexOf('=');
    if (split < 0) {
      throw FedstreamException.invalid(
          "--tensor-rule takes PATTERN=RULE, as in '*.steps=max', but is " + Text.quote(text));
    }
    return TensorRule.newBuilder()
        .setPattern(text.substring(0, split).strip())
        .setRule(parse(text.substring(split + 1)))
        .build();
  }
}
