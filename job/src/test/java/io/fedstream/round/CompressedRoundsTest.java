package io.fedstream.round;

import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.common.collect.Maps;
import com.google.common.collect.ObjectArrays;
import com.google.common.primitives.Floats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.EventTypes;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The updates here are written from the documented layout, and not by the client. */
class CompressedRoundsTest {
  /** Several slices, and a last block that is short. */
  private static final int ELEMENTS = 70_001;

  private static final String INT8 = "'compression': 'int8'";
  private static final String TOP_K = "'compression': {'topK': {'share': 0.01}}";

  private final Random random = new Random(1);
  private final float[] base = noise(ELEMENTS);

  /** An update in both of its forms. */
  private record Twin(Map<String, Tensor> compressed, Map<String, Tensor> whole) {}

  static Stream<Arguments> settings() {
    return Stream.of(INT8, TOP_K)
        .flatMap(
            form ->
                Stream.of(
                        "'rule': 'mean'",
                        "'rule': 'sum'",
                        "'rule': 'median'",
                        "'rule': {'krum': {'select': 2}}",
                        "'rule': 'nesterov'",
                        "'reproducible': true",
                        "'privacy': {'clipNorm': 1}",
                        "'repeat': {'lastRound': 1}")
                    .map(setting -> Arguments.of(form, setting)));
  }

  @ParameterizedTest
  @MethodSource("settings")
  void amongWholeModelsTheyCountAsTheModelsThatTheyStandFor(String form, String setting) {
    List<Twin> twins = Stream.generate(() -> twin(form)).limit(4).toList();
    Rig plain = open(Settings.ROOMY, setting);
    Rig mixed = open(Settings.TIGHT, setting, form);
    for (int i = 0; i < twins.size(); i++) {
      Twin twin = twins.get(i);
      plain.send(Draft.of("c" + i, twin.whole()).weight(i + 1).to(i % 2));
      mixed.send(
          Draft.of("c" + i, i == 1 ? twin.whole() : twin.compressed())
              .weight(i + 1)
              .to(i % 2)
              .chunks("u", 7));
    }
    plain.ask(1, COMPLETE);
    mixed.ask(1, COMPLETE);

    Map<String, Tensor> expected = plain.out().result(1);
    Map<String, Tensor> result = mixed.out().result(1);
    float[] values = floats(result.get("w"));
    float[] wanted = floats(expected.get("w"));
    assertThat(
            IntStream.range(0, ELEMENTS)
                .mapToDouble(i -> Math.abs(values[i] - wanted[i]))
                .max()
                .orElseThrow())
        .isLessThanOrEqualTo(2e-6);
    assertThat(result.get("steps")).isEqualTo(expected.get("steps"));
    assertThat(result.get("bn.running_var")).isEqualTo(expected.get("bn.running_var"));
    assertThat(mixed.out().manifest(1).getMembersList())
        .allMatch(member -> member.getCompressed() != member.getClient().equals("c1"))
        .zipSatisfy(
            plain.out().manifest(1).getMembersList(),
            (member, other) ->
                assertThat(member.getNorm()).isCloseTo(other.getNorm(), within(1e-4)));
    mixed.assertVerifies(1);
  }

  @ParameterizedTest
  @CsvSource({
    "scales/w, 273, NaN, BAD_SCALE",
    "scales/w, 0, -1, BAD_SCALE",
    "scales/w, 5, 1e38, BAD_SCALE",
    "indices/w, 1, 0, BAD_INDEX",
    "indices/w, 40, 4096, BAD_INDEX",
    "indices/w, 700, 369, BAD_INDEX",
    "values/w, 700, Infinity, NOT_FINITE"
  })
  void aBadPartIsRejectedByName(String part, int place, float value, Cause cause) {
    String form = part.startsWith("scales") ? INT8 : TOP_K;
    Rig rig = open(Settings.ROOMY, form);
    Map<String, Tensor> update = twin(form).compressed();
    Tensor good = update.get(part);
    ByteBuffer bytes = ByteBuffer.wrap(good.content().toArray()).order(LITTLE_ENDIAN);
    if (good.dtype().isFloat()) {
      bytes.putFloat(Float.BYTES * place, value);
    } else {
      bytes.putShort(Short.BYTES * place, (short) value);
    }
    update.put(part, Tensor.of(good.dtype(), good.shape(), Bytes.wrap(bytes.array())));

    Receipt receipt = deliver(rig, update);

    assertThat(receipt.getCause()).isEqualTo(cause);
    assertThat(receipt.getMessage()).contains("tensor 'w'", "block");
    assertThat(deliver(rig, twin(form).compressed()).getAccepted()).isTrue();
  }

  @Test
  void anUpdateOfAnotherFormOrWithoutAPartIsRejected() {
    Rig rig = open(Settings.ROOMY, INT8);
    Map<String, Tensor> update = twin(INT8).compressed();
    update.put("scales/w", Tensor.ofFloats(Shape.of(1), 1));
    assertThat(deliver(rig, update).getCause()).isEqualTo(Cause.WRONG_SHAPE);
    update.remove("scales/w");
    assertThat(deliver(rig, update).getMessage()).isEqualTo("tensor 'scales/w' is missing");
    assertThat(deliver(rig, twin(TOP_K).compressed()).getCause()).isEqualTo(Cause.MISSING_TENSOR);
    assertThat(deliver(open(Settings.ROOMY), twin(INT8).compressed()).getCause())
        .isEqualTo(Cause.MISSING_TENSOR);
  }

  @Test
  void theOpenRoundSaysWhichTensorsAreCompressed() {
    Rig rig = new Rig(1);
    String tensors =
        """
        {'name': 'w', 'dtype': 'bfloat16'}, {'name': 'tied', 'dtype': 'bfloat16', 'sameAs': 'w'},
        {'name': 'bn.running_mean', 'dtype': 'float32'}, {'name': 'steps', 'dtype': 'int64', 'compressed': true},
        {'name': 'peak', 'dtype': 'float32'}, {'name': 'head', 'dtype': 'float32', 'compressed': false},
        {'name': 'mask', 'dtype': 'float32', 'infinities': [0, -1]}, {'name': 'none', 'dtype': 'float32', 'shape': [0]}
        """;
    rig.ask(
        1,
        "'start': {'tensors': ["
            + tensors
            + "], 'base': 'none', 'compression': {'topK': null}, 'tensorRules': [{'pattern':"
            + " 'peak', 'rule': 'max'}]}");

    Start open = rig.out().taskState().getOpen().getStart();
    assertThat(open.getTensorsList())
        .filteredOn(TensorDeclaration::getCompressed)
        .extracting(TensorDeclaration::getName)
        .containsExactly("w");
    assertThat(open.getCompression().getTopK().getShare()).isEqualTo(0.01);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "'compression': {} | int8 or topK",
        "'compression': 'zip' | unknown compression 'zip'",
        "'compression': {'topK': {'share': 0}} | above 0 and at most 1",
        "'compression': {'topK': {'share': 10}} | above 0 and at most 1",
        "'compression': {'int8': {}, 'topK': {}} | only one",
        "'compression': 'int8', 'goal': 1, 'async': {} | needs deltas"
      })
  void aStartThatCannotWorkIsRefusedInWords(String settings, String words) {
    assertRefused(
        new Rig(1).ask(1, Starts.mean("'base': 'none'", settings)), Code.INVALID_ARGUMENT, words);
  }

  @Test
  void aTensorMayNotHaveTheNameOfAPart() {
    Tensor one = Tensor.ofFloats(Shape.of(1), 1);
    String start = Starts.like(Map.of("w", one, "scales/w", one), "'base': 'none'", INT8);
    assertRefused(new Rig(1).ask(1, start), Code.INVALID_ARGUMENT, "'scales/w'");
  }

  private Rig open(Settings limits, String... settings) {
    Rig rig = new Rig(2, limits);
    Map<String, Tensor> model = model(base);
    String named = "'base': '" + rig.putModel(model) + "'";
    Event answer = rig.ask(1, Starts.like(model, ObjectArrays.concat(settings, named)));
    assertThat(answer.getType()).as(answer.getMessage()).isEqualTo(EventTypes.STARTED);
    return rig;
  }

  private static Receipt deliver(Rig rig, Map<String, Tensor> update) {
    LogRecord sent = rig.send(Draft.of("a", update));
    rig.run();
    return rig.out().receipts(sent).get(0);
  }

  private Twin twin(String form) {
    float[] trained = base.clone();
    Map<String, Tensor> parts = form.equals(INT8) ? int8(trained) : topK(trained);
    Map<String, Tensor> whole = model(trained);
    whole.put("steps", Tensor.ofLongs(Shape.of(1), (1L << 60) + random.nextInt(99)));
    parts.putAll(Maps.filterKeys(whole, name -> !name.equals("w")));
    return new Twin(parts, whole);
  }

  /** Draws a change, and adds it to {@code model}, as does the next. */
  private Map<String, Tensor> int8(float[] model) {
    byte[] levels = new byte[ELEMENTS];
    random.nextBytes(levels);
    float[] scales = new float[274];
    for (int block = 0; block < scales.length; block++) {
      scales[block] = random.nextFloat() / 1000;
    }
    for (int i = 0; i < ELEMENTS; i++) {
      model[i] += levels[i] * scales[i / 256];
    }
    return new TreeMap<>(
        Map.of(
            "int8/w",
            Tensor.of(DType.INT8, Shape.of(ELEMENTS), Bytes.wrap(levels)),
            "scales/w",
            Tensor.ofFloats(Shape.of(scales.length), scales)));
  }

  private Map<String, Tensor> topK(float[] model) {
    float[] values = noise(17 * 41 + 4);
    ByteBuffer indices = ByteBuffer.allocate(2 * values.length).order(LITTLE_ENDIAN);
    for (int first = 0; first < ELEMENTS; first += 4096) {
      int length = Math.min(4096, ELEMENTS - first);
      for (int index :
          random.ints(0, length).distinct().limit(length == 4096 ? 41 : 4).sorted().toArray()) {
        model[first + index] += values[indices.position() / 2];
        indices.putShort((short) index);
      }
    }
    Shape shape = Shape.of(values.length);
    return new TreeMap<>(
        Map.of(
            "values/w",
            Tensor.ofFloats(shape, values),
            "indices/w",
            Tensor.of(DType.UINT16, shape, Bytes.wrap(indices.array()))));
  }

  private Map<String, Tensor> model(float[] weights) {
    return new TreeMap<>(
        Map.of(
            "bn.running_var", Tensor.ofFloats(Shape.of(1), 1 + weights[0] / 7),
            "steps", Tensor.ofLongs(Shape.of(1), 5),
            "w", Tensor.ofFloats(Shape.of(ELEMENTS), weights)));
  }

  private float[] noise(int count) {
    return Floats.toArray(random.doubles(count, -1, 1).boxed().toList());
  }

  private static float[] floats(Tensor tensor) {
    float[] values = new float[ELEMENTS];
    ByteBuffer.wrap(tensor.content().toArray()).order(LITTLE_ENDIAN).asFloatBuffer().get(values);
    return values;
  }
}
