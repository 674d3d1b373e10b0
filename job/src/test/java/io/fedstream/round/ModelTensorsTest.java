package io.fedstream.round;

import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.Tensors.floats;
import static io.fedstream.round.Tensors.play;
import static io.fedstream.round.Tensors.receipt;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.Topic;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * What real models hold besides trained floats: statistics, counters, masks, ties and odd dtypes.
 */
class ModelTensorsTest {
  private static final double INF = Double.POSITIVE_INFINITY;
  private static final String NOISE = "'privacy': {'clipNorm': 1, 'noiseMultiplier': 1}";

  private final Rig rig = new Rig(2);

  @BeforeEach
  void allowNoise() {
    rig.allowNoise();
  }

  private String base(Map<String, Tensor> model) {
    return "'base': '" + rig.putModel(model) + "'";
  }

  private static String declare(String start, String tensor, String fields) {
    return start.replace("'name': '" + tensor + "',", "'name': '" + tensor + "', " + fields + ",");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "bn.running_var",
        "running_mean",
        "_orig_mod.layer1.0.bn1.running_var",
        "batch_normalization/moving_variance:0",
        "bn/moving_mean/.ATTRIBUTES/VARIABLE_VALUE",
        "layers/batch_normalization_1/vars/3",
        "batch_stats/BatchNorm_0/var",
        "batch_stats.bn.mean"
      })
  void aRunningStatisticGetsThePlainMeanUnderAnOptimiser(String name) {
    var base = Map.of(name, floats(0.01), "w", floats(0.01));
    var site = Map.of(name, floats(0.001), "w", floats(0.001));

    var result =
        play(rig, 1, Starts.like(base, "'rule': 'fedAdam'", base(base)), List.of(site, site));

    assertThat(result.get(name)).isEqualTo(floats(0.001));
    assertThat(result.get("w").doubleAt(0)).isCloseTo(-0.025, within(0.001));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "steps|'buffer': true|'rule': 'fedYogi'|true",
        "running_var|'buffer': false|'rule': 'fedYogi'|false",
        "running_var|'variance': false|'tensorRules': [{'pattern': '*', 'rule': 'fedYogi'}]|true",
        "running_var|'variance': false|'rule': 'fedYogi', 'tensorRules': [{'pattern': 'running_*',"
            + " 'rule': 'fedYogi'}]|false",
        "mean|'variance': false|'rule': 'fedYogi'|false"
      },
      quoteCharacter = '"')
  void aStartSaysWhatIsABuffer(String name, String field, String rule, boolean isAveraged) {
    var base = Map.of(name, floats(1), "w", floats(1));
    var site = Map.of(name, floats(2), "w", floats(2));

    var result =
        play(rig, 1, declare(Starts.like(base, rule, base(base)), name, field), List.of(site));

    assertThat(result.get(name)).isEqualTo(isAveraged ? floats(2) : result.get("w"));
    assertThat(result.get("w")).isNotEqualTo(floats(2));
  }

  @Test
  void noiseLeavesAVariancePositiveAndAMeanFree() {
    double[] small = new double[200];
    Arrays.fill(small, 0.001);
    var model =
        Map.of(
            "bn.running_var", Tensors.of(DType.FLOAT16, small), "bn.running_mean", floats(small));

    var result = play(rig, 1, Starts.like(model, NOISE, base(model)), List.of(model, model));

    assertThat(LongStream.range(0, 200).mapToDouble(result.get("bn.running_var")::doubleAt))
        .allMatch(value -> value > 0)
        .anyMatch(value -> value > 0.6);
    assertThat(LongStream.range(0, 200).mapToDouble(result.get("bn.running_mean")::doubleAt))
        .anyMatch(value -> value < 0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"'rule': 'mean'", "'rule': 'fedAdam'", "'rule': 'sum', 'deltas': true"})
  void whatNoiseDoesNotCoverKeepsTheBasesValues(String rule) {
    var base = Map.of("w", floats(0), "counts", Tensor.ofLongs(Shape.of(2), 5, 6));
    var site = Map.of("w", floats(1), "counts", Tensor.ofLongs(Shape.of(2), 1234, Long.MAX_VALUE));

    var result = play(rig, 1, Starts.like(base, rule, NOISE, base(base)), List.of(site, site));

    assertThat(result.get("counts")).isEqualTo(base.get("counts"));
    assertThat(rig.out().manifest(1).getKeptTensorsList()).containsExactly("counts");
    assertThat(rig.out().manifest(1).getWrappedTensorsList()).isEmpty();
    Event started = rig.out().events(EventTypes.STARTED).get(0);
    assertThat(started.getKeptTensorsList()).containsExactly("counts");
    assertThat(started.getMessage()).contains("'counts'");
  }

  @Test
  void tiedTensorsCountOnceAndStayEqual() {
    var zeros = new TreeMap<>(Map.of("emb", floats(0, 0), "head", floats(0, 0)));
    var site = Map.of("emb", floats(3, 4), "head", floats(3, 4));
    String clip = "'privacy': {'clipNorm': 5}";

    var clipped =
        play(
            rig,
            1,
            declare(Starts.like(zeros, clip, base(zeros)), "head", "'sameAs': 'emb'"),
            List.of(site, Map.of("head", floats(3, 4))));
    var noisy =
        play(rig, 2, declare(Starts.like(zeros, NOISE), "head", "'sameAs': 'emb'"), List.of(site));

    assertThat(clipped).isEqualTo(site);
    assertThat(rig.out().manifest(1).getMembersList())
        .extracting(Member::getNorm)
        .containsExactly(5.0, 5.0);
    assertThat(noisy.get("head")).isEqualTo(noisy.get("emb")).isNotEqualTo(site.get("emb"));
  }

  @Test
  void anUpdateWhoseTiedTensorsDifferIsRejected() {
    var model = Map.of("emb", floats(1), "head", floats(2));
    rig.ask(1, declare(Starts.like(model), "head", "'sameAs': 'emb'"));

    assertThat(receipt(rig, Draft.of("a", model)).getCause()).isEqualTo(Cause.NOT_TIED);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "'sameAs': 'w'|same as 'w'",
        "'sameAs': 'long'|of its dtype and shape",
        "'infinities': [1]|pairs",
        "'infinities': [1, 2]|within the tensor",
        "'infinities': [-1, 1]|pairs"
      })
  void aWrongDeclarationIsRefused(String field, String words) {
    String start = Starts.like(Map.of("w", floats(1, 2), "long", floats(1, 2, 3)));
    assertRefused(rig.ask(1, declare(start, "w", field)), Code.INVALID_ARGUMENT, words);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'rule': 'mean'",
        "'rule': 'median'",
        "'rule': 'fedAvgM'",
        "'privacy': {'clipNorm': 100}",
        "'reproducible': true"
      })
  void aMaskComesThrough(String rule) {
    var base = Map.of("mask", floats(0, -INF, -INF, INF));
    String start =
        declare(Starts.like(base, rule, base(base)), "mask", "'infinities': [1, -2, 0, 1]");

    var result =
        play(
            rig,
            1,
            start,
            List.of(
                Map.of("mask", floats(1, -INF, -INF, INF)),
                Map.of("mask", Tensors.of(DType.FLOAT16, 3, -INF, -INF, INF))));

    assertThat(result.get("mask")).isEqualTo(floats(2, -INF, -INF, INF));
  }

  @Test
  void aMaskAcrossPagesComesThrough() {
    double[] mask = new double[100_000];
    Arrays.fill(mask, 30_000, 70_000, -INF);
    var model = Map.of("mask", floats(mask));

    assertThat(
            play(
                rig,
                1,
                declare(Starts.like(model), "mask", "'infinities': [30000, -40000]"),
                List.of(model)))
        .isEqualTo(model);
  }

  @ParameterizedTest
  @CsvSource({"-Infinity, -Infinity", "0, Infinity", "0, 0", "0, NaN"})
  void anInfinityAnywhereElseStillRejects(double first, double second) {
    rig.ask(1, declare(Starts.like(Map.of("mask", floats(0, 0))), "mask", "'infinities': [1, -1]"));

    assertThat(receipt(rig, Draft.of("a", Map.of("mask", floats(first, second)))).getCause())
        .isEqualTo(Cause.NOT_FINITE);
  }

  @ParameterizedTest
  @ValueSource(strings = {"mean", "trimmedMean"})
  void anyFloatWidthCounts(String rule) {
    var models =
        Stream.of(
                floats(1, 2),
                Tensors.of(DType.FLOAT16, 3, 6),
                Tensors.of(DType.BFLOAT16, 3, 6),
                Tensors.of(DType.FLOAT64, 3, 6))
            .map(w -> Map.of("w", w))
            .toList();

    assertThat(play(rig, 1, Starts.rule(rule, "float32", 2), models).get("w"))
        .isEqualTo(floats(2.5, 5));
  }

  @Test
  void aValueThatDoesNotFitIsRejected() {
    rig.ask(1, Starts.mean());

    Receipt receipt = receipt(rig, Draft.of("a", Map.of("w", Tensors.of(DType.FLOAT64, 1e300))));

    assertThat(receipt.getCause()).isEqualTo(Cause.WRONG_DTYPE);
    assertThat(receipt.getMessage()).contains("1.0E300", "does not fit");
  }

  @ParameterizedTest
  @CsvSource({"FLOAT8_E4M3FN, mean", "FLOAT8_E5M2, mean", "FLOAT8_E4M3FN, median"})
  void eightBitFloatsAreAveraged(DType dtype, String rule) {
    var result =
        play(
            rig,
            1,
            Starts.rule(rule, dtype.toString(), 2),
            List.of(Map.of("w", Tensors.of(dtype, 1, 2)), Map.of("w", Tensors.of(dtype, 2, 4))));

    assertThat(result.get("w")).isEqualTo(Tensors.of(dtype, 1.5, 3));
  }

  @ParameterizedTest
  @ValueSource(strings = {"mean", "fedAvgM"})
  void complexNumbersAreAveraged(String rule) {
    rig.ask(
        1, Starts.rule(rule, "complex64", 1, base(Map.of("w", Tensors.of(DType.COMPLEX64, 7, 7)))));
    rig.send(Draft.of("a", Map.of("w", Tensors.of(DType.COMPLEX64, 1, 2))));
    rig.send(Draft.of("b", Map.of("w", Tensors.of(DType.COMPLEX64, 1, 6))).weight(3));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().result(1).get("w")).isEqualTo(Tensors.of(DType.COMPLEX64, 1, 5));
    assertRefused(
        rig.ask(2, Starts.rule("max", "complex64", 1)),
        Code.INVALID_ARGUMENT,
        "no max of complex64");
  }

  @Test
  void theResultKeepsTheMetadataOfTheStartOrElseOfTheBase() {
    var model = Map.of("w", floats(1));
    play(rig, 1, Starts.like(model, "'metadata': {'format': 'mlx', 'by': 'us'}"), List.of(model));
    play(rig, 2, Starts.like(model, "'rule': 'fedAdam'"), List.of(model));

    for (long round = 1; round <= 2; round++) {
      assertThat(Formats.SAFETENSORS.metadata(Bytes.wrap(rig.out().resultBytes(round))))
          .isEqualTo(Map.of("format", "mlx", "by", "us"));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"_orig_mod.fc.weight", "fc.default.weight", "module.FC.weight", "fc/weight:0"})
  void aMissingTensorsNearMatchIsNamed(String sent) {
    rig.ask(1, Starts.like(Map.of("fc.weight", floats(1))));

    Receipt receipt =
        receipt(rig, Draft.of("a", Map.of("other.weight", floats(1), sent, floats(1))));

    assertThat(receipt.getMessage()).contains("'fc.weight' is missing", "'" + sent + "'");
  }

  @ParameterizedTest
  @ValueSource(strings = {"'deltas': false", "'deltas': true, 'base': 'none'"})
  void aSumThatOverflowsNamesTheClient(String setting) {
    rig.ask(1, Starts.sum(setting));
    rig.send(Draft.update("modest", 1e38f));
    rig.send(Draft.update("huge", 3e38f).to(1));
    rig.send(Draft.update("weightless", 3.3e38f).weight(0));
    rig.ask(1, COMPLETE);

    Expect.assertAborted(rig, Code.OUT_OF_RANGE, "overflows float32", "client 'huge'");
    rig.assertVerifies(1);
  }

  @Test
  void aModelOfThirtySevenThousandTensorsStarts() {
    Map<String, Tensor> model = new LinkedHashMap<>();
    Start.Builder start = Start.newBuilder();
    for (int i = 0; i < 37_000; i++) {
      String name = "model.layers.%d.mlp.experts.%d.down_proj.weight".formatted(i / 768, i % 768);
      model.put(name, floats(i));
      start.addTensorsBuilder().setName(name).setDtype("float32").addShape(1);
    }
    Command command =
        Command.newBuilder()
            .setTask(Rig.TASK)
            .setRound(1)
            .setStart(PackedTensors.pack(start.build()))
            .build();

    rig.broker().append(Topic.COMMANDS, 0, null, command.toByteArray(), List.of());
    rig.send(Draft.of("a", model).chunks("u", 8));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().result(1)).isEqualTo(model);
  }

  @Test
  void aRejectionUnderNoiseShowsNoValue() {
    rig.ask(1, Starts.rule("mean", "float16", 1, "'base': 'none'", NOISE));

    assertThat(receipt(rig, Draft.update("a", 70123)).getMessage())
        .contains("does not fit")
        .doesNotContain("70123");
  }

  @Test
  void tiedCopiesCountTowardTheLimitOfAResult() {
    String copies =
        IntStream.range(0, 3000)
            .mapToObj(
                i ->
                    ", {'name': 'c"
                        + i
                        + "', 'dtype': 'float32', 'shape': [10000000], 'sameAs': 'w'}")
            .collect(Collectors.joining());

    assertRefused(
        rig.ask(1, Starts.rule("mean", "float32", 10_000_000).replace("}],", "}" + copies + "],")),
        Code.RESOURCE_EXHAUSTED,
        "the result would have");
  }

  @Test
  void aMetricThatIsNotFiniteIsLeftOutAndTheClientIsTold() {
    rig.ask(1, Starts.mean());

    Receipt receipt =
        receipt(rig, Draft.update("a", 1).with(Headers.METRICS, "{\"auc\": NaN, \"loss\": 2}"));
    rig.ask(1, COMPLETE);

    assertThat(receipt.getMessage()).contains("the update counts", "'auc'");
    assertThat(rig.out().manifest(1).getMetrics().getFieldsMap()).containsOnlyKeys("loss");
  }
}
