package io.fedstream.round;

import static io.fedstream.round.FlowerFixtures.MANIFEST;
import static io.fedstream.round.FlowerFixtures.assertClose;
import static io.fedstream.round.FlowerFixtures.assertMetrics;
import static io.fedstream.round.FlowerFixtures.find;
import static io.fedstream.round.FlowerFixtures.model;
import static io.fedstream.round.FlowerFixtures.replies;
import static io.fedstream.round.FlowerFixtures.sendAll;
import static io.fedstream.round.FlowerFixtures.values;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.protobuf.ByteString;
import com.google.protobuf.Struct;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.util.Values;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Formats;
import io.fedstream.format.Report;
import io.fedstream.format.flower.FlowerWriter;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class FlowerRoundsTest {
  private static final String FLOWER = "'inputFormat': 'flower'";

  /** Flower fails on these, or lets the bad reply into its result. */
  private static final Map<String, Cause> ONE_BAD_REPLY =
      Map.of(
          "nan",
          Cause.NOT_FINITE,
          "shape_mismatch",
          Cause.WRONG_SHAPE,
          "missing_tensor",
          Cause.MISSING_TENSOR,
          "error_reply",
          Cause.CLIENT_FAILED);

  private final Rig rig = new Rig(2);

  private static Report report(byte[] message) {
    return Formats.FLOWER.layout(Bytes.wrap(message)).report().orElseThrow();
  }

  private static Map<String, Tensor> read(byte[] message) {
    return Formats.detect(Bytes.wrap(message)).read(Bytes.wrap(message));
  }

  private static List<byte[]> edge(String name, String generation) {
    return replies(find(MANIFEST, "edge_cases", "name", name), generation);
  }

  private void run(long round, String start, List<byte[]> replies) {
    rig.ask(round, start);
    sendAll(rig, round, replies);
    rig.ask(round, COMPLETE);
  }

  @ParameterizedTest
  @ValueSource(strings = {"maps", "items"})
  void theFedAvgRunMatchesFlowerInTheMembersGeneration(String generation) {
    for (JsonObject round :
        FcpManifest.objects(find(MANIFEST, "runs", "strategy", "FedAvg"), "rounds")) {
      long number = round.get("round").getAsLong();
      run(
          number,
          Starts.like(model("rounds/initial.safetensors"), FLOWER),
          replies(round, generation));

      assertClose(rig.out().result(number), model(round.get("expected").getAsString()), 1e-6);
      Report result = report(rig.out().resultBytes(number));
      assertThat(result.generation().name()).isEqualToIgnoringCase(generation);
      assertMetrics(result.metrics(), round.getAsJsonObject("metrics"));
      assertMetrics(rig.out().manifest(number).getMetrics(), round.getAsJsonObject("metrics"));
    }
    rig.assertNoRoundIsHeld();
  }

  @Test
  void arraysAreWrittenAsFlowerWritesThem() {
    byte[] record = FlowerFixtures.bytes("rounds/fedavg/round1.arrayrecord.pb");
    assertThat(read(record)).isEqualTo(model("rounds/fedavg/round1.safetensors"));
    assertThat(Formats.FLOWER.toBytes(read(record))).containsSequence(record);
  }

  @ParameterizedTest
  @ValueSource(strings = {"maps", "items", "taskres"})
  void fitResIsWeighedByItsCount(String encoding) {
    List<byte[]> replies = replies(MANIFEST.getAsJsonObject("legacy"), encoding);
    run(1, Starts.like(read(replies.get(0))), replies);

    assertClose(rig.out().result(1), model("legacy/fedavg.safetensors"), 1e-6);
    assertThat(rig.out().manifest(1).getMembers(0).getWeight()).isEqualTo(305);
    assertThat(rig.out().manifest(1).getMetrics().getFieldsMap()).containsKey("train_loss");
  }

  static Stream<Arguments> edgeCases() {
    return FcpManifest.objects(MANIFEST, "edge_cases").stream()
        .flatMap(
            entry ->
                Stream.of("maps", "items")
                    .map(g -> Arguments.of(entry.get("name").getAsString(), g)));
  }

  @ParameterizedTest
  @MethodSource("edgeCases")
  void anEdgeCaseGivesTheRightValue(String name, String generation) {
    JsonObject flowers =
        find(FlowerFixtures.json("edge/" + name + ".json"), "results", "strategy", "FedAvg");
    List<byte[]> replies = edge(name, generation);
    Map<String, Tensor> like =
        read(
            edge(name.equals("all_errors") ? "nan" : name, generation)
                .get(name.equals("mixed_dtypes") ? 1 : 0));
    run(1, Starts.like(like, FLOWER), replies);
    if (name.equals("all_errors") || name.equals("zero_total_weight")) {
      Expect.assertAborted(
          rig,
          Code.FAILED_PRECONDITION,
          name.equals("all_errors") ? "0 client(s)" : "weights total 0");
      return;
    }

    Manifest manifest = rig.out().manifest(1);
    assertThat(manifest.getRejectedList())
        .map(Receipt::getCause)
        .isEqualTo(Stream.ofNullable(ONE_BAD_REPLY.get(name)).toList());
    assertThat(rig.out().result(1).keySet()).containsExactlyElementsOf(like.keySet());
    boolean flowerIsRight = flowers.has("by_name_float64");
    rig.out()
        .result(1)
        .forEach(
            (tensorName, tensor) -> {
              double[] exact =
                  flowerIsRight
                      ? values(flowers.getAsJsonObject("by_name_float64").get(tensorName))
                      : meanOfMembers(tensorName, manifest, replies);
              double[] expected =
                  tensor.dtype().isFloat() ? exact : Arrays.stream(exact).map(Math::rint).toArray();
              assertThat(values(tensor))
                  .as(tensorName)
                  .containsExactly(
                      expected, within(tensor.dtype() == DType.FLOAT16 ? 1.3e-4 : 1e-6));
            });
    if (flowerIsRight) {
      assertMetrics(manifest.getMetrics(), flowers.getAsJsonObject("metrics"));
    }
  }

  private static double[] meanOfMembers(String tensor, Manifest manifest, List<byte[]> replies) {
    double[] mean = new double[values(read(replies.get(0)).get(tensor)).length];
    for (Member member : manifest.getMembersList()) {
      double[] values = values(read(replies.get(Integer.parseInt(member.getClient()))).get(tensor));
      Arrays.setAll(
          mean, i -> mean[i] + values[i] * member.getWeight() / manifest.getTotalWeight());
    }
    return mean;
  }

  @Test
  void anErrorReplyClosesItsClientWithTheReason() {
    List<byte[]> good = edge("key_order", "items");
    rig.ask(1, Starts.like(read(good.get(0))));
    LogRecord error = rig.send(Draft.of("a", edge("all_errors", "items").get(0)));
    LogRecord again = rig.send(Draft.of("a", good.get(0)));

    assertThat(rig.ask(1, Rig.STATUS).getStatus().getNumClientsFailed()).isOne();
    assertThat(rig.out().receipts(error).get(0).getMessage())
        .matches("the client replied with error 2: .+");
    assertThat(rig.out().causes(again)).containsExactly(Cause.CLIENT_CLOSED);
  }

  private static ByteString field(int number, ByteString... parts) {
    var value =
        UnknownFieldSet.Field.newBuilder()
            .addLengthDelimited(ByteString.copyFrom(List.of(parts)))
            .build();
    return UnknownFieldSet.newBuilder().addField(number, value).build().toByteString();
  }

  private static ByteString item(String key, int field, ByteString... value) {
    return field(1, field(1, ByteString.copyFromUtf8(key)), field(field, value));
  }

  private static ByteString sint(int small) {
    return ByteString.copyFrom(new byte[] {0x10, (byte) (2 * small)});
  }

  /** A FitRes of one tensor, as an Android client sends it. */
  private static byte[] fitRes(Bytes data, int examples, int status) {
    ByteString reason = field(5, ByteString.copyFromUtf8("no data"));
    return field(1, field(8, ByteString.copyFromUtf8("train")))
        .concat(
            field(
                2,
                item(
                    "fitres.parameters",
                    2,
                    item(
                        "w",
                        2,
                        field(3, ByteString.copyFromUtf8("ND")),
                        field(4, data.toByteString()))),
                item("fitres.num_examples", 3, item("num_examples", 2, sint(examples))),
                item(
                    "fitres.status", 4, item("code", 2, sint(status)), item("message", 2, reason))))
        .toByteArray();
  }

  @Test
  void rawFloatsAndNpyBothDecodeAndAHeaderIsNeverData() {
    float[] ones = new float[34];
    Arrays.fill(ones, 1);
    Tensor raw = Tensor.ofFloats(Shape.of(34), ones);
    Bytes zeros =
        Bytes.wrap(Formats.NPY.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(34), new float[34]))));
    Bytes sameSize =
        Bytes.wrap(Formats.NPY.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(2), 1, 1))));
    assertThat(sameSize.size()).isEqualTo(raw.content().size());

    run(
        1,
        Starts.rule("mean", "float32", 34),
        List.of(
            fitRes(raw.content(), 3, 0),
            fitRes(zeros, 1, 0),
            fitRes(sameSize, 1, 0),
            fitRes(raw.content().slice(0, 8), 1, 0),
            fitRes(zeros, 1, 3)));

    assertThat(values(rig.out().result(1).get("w"))).containsOnly(0.75);
    assertThat(rig.out().manifest(1).getRejectedList())
        .map(r -> r.getCause() + ": " + r.getMessage())
        .containsExactly(
            "WRONG_SHAPE: tensor 'w' has shape [2], but the round takes [34]",
            "CLIENT_FAILED: the client replied with status 3: no data",
            "UNREADABLE: tensor 'w' is no .npy array but 8 raw bytes, and float32 [34] takes 136");
  }

  @Test
  void theWeightIsTheHeaderOrElseTheConfiguredKey() {
    byte[] reply = edge("key_order", "maps").get(0);
    rig.ask(
        1,
        Starts.like(
            read(reply), "'weightKey': 'train_loss'", FLOWER, "'flowerGeneration': 'Items'"));
    rig.send(Draft.of("a", reply));
    rig.send(Draft.of("b", reply).weight(7));
    LogRecord without = rig.send(Draft.of("c", Formats.FLOWER.toBytes(read(reply))));
    rig.ask(1, COMPLETE);

    double loss = report(reply).metrics().getFieldsOrThrow("train_loss").getNumberValue();
    assertThat(rig.out().manifest(1).getMembersList())
        .map(Member::getWeight)
        .containsExactly(loss, 7.0);
    assertThat(rig.out().receipts(without).get(0).getMessage()).contains("no number 'train_loss'");
    assertThat(report(rig.out().resultBytes(1)).generation()).isEqualTo(FlowerGeneration.ITEMS);
  }

  @Test
  void metricsAreAveragedOverTheMembersThatReportThem() {
    rig.ask(1, Starts.mean());
    rig.send(
        Draft.update("a", 1)
            .weight(1)
            .with("metrics", "{\"loss\": 1, \"list\": [1, 2], \"site\": \"x\"}"));
    rig.send(
        Draft.update("b", 1)
            .weight(3)
            .with("metrics", "{\"list\": [5, 6], \"loss\": 5, \"own\": 9}"));
    rig.send(Draft.update("c", 1).weight(4).with("metrics", "{\"loss\": NaN, \"list\": [0]}"));
    for (String idle : List.of("e", "f", "g")) {
      rig.send(Draft.update(idle, 1).weight(0).with("metrics", "{\"list\": []}"));
    }
    LogRecord typo = rig.send(Draft.update("d", 1).with("metrics", "{\"loss\": "));
    rig.broker().advance(1);
    rig.send(Draft.update("a", 1).to(1).with("metrics", "{\"loss\": 1000}"));
    rig.ask(1, COMPLETE);

    assertMetrics(
        rig.out().manifest(1).getMetrics(),
        JsonParser.parseString("{loss: 4, list: [4, 5], own: 9}").getAsJsonObject());
    assertThat(rig.out().causes(typo)).containsExactly(Cause.BAD_HEADER);
  }

  @Test
  void aFitResWithoutTheConfiguredKeyIsNotWeighedByItsCount() {
    Bytes one = Tensor.ofFloats(Shape.of(1), 1).content();
    rig.ask(1, Starts.mean("'weightKey': 'n'"));
    LogRecord reply = rig.send(Draft.of("a", fitRes(one, 3, 0)));
    rig.run();

    assertThat(rig.out().causes(reply)).containsExactly(Cause.BAD_WEIGHT);
  }

  @Test
  void tooManyMetricsDoNotCostTheUpdate() throws IOException {
    Struct.Builder metrics = Struct.newBuilder();
    metrics.putFields("steps", Values.of(Collections.nCopies(20_000, Values.of(1))));
    IntStream.range(0, 1001).forEach(i -> metrics.putFields("class-" + i, Values.of(i)));
    ByteArrayOutputStream reply = new ByteArrayOutputStream();
    new FlowerWriter(
            FlowerGeneration.ITEMS, "", metrics.putFields("num-examples", Values.of(5)).build())
        .write(Map.of("w", Tensor.ofFloats(Shape.of(1), 2)), reply);
    rig.ask(1, Starts.mean());
    LogRecord sent = rig.send(Draft.of("a", reply.toByteArray()));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().manifest(1).getTotalWeight()).isEqualTo(5);
    assertThat(rig.out().manifest(1).getMetrics().getFieldsMap())
        .hasSize(1000)
        .doesNotContainKey("steps");
    assertThat(rig.out().receipts(sent).get(0).getMessage()).contains("left out");
  }
}
