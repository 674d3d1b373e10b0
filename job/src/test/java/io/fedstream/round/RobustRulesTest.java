package io.fedstream.round;

import static io.fedstream.round.Vectors.model;
import static io.fedstream.round.Vectors.result;
import static io.fedstream.round.Vectors.run;
import static io.fedstream.round.Vectors.start;
import static io.fedstream.round.harness.Draft.update;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RobustRulesTest {
  private final Rig rig = new Rig(2);

  @ParameterizedTest(name = "seed {0}")
  @ValueSource(ints = {1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 40, 100})
  void theMedianAndTheTrimmedMeanAgreeWithSortingOverSeveralSlices(int clients) {
    Random random = new Random(clients);
    int elements = clients < 10 ? 70_000 : 600;
    float[][] values = new float[clients][elements];
    for (float[] row : values) {
      for (int i = 0; i < elements; i++) {
        row[i] = random.nextInt(2001) - 1000;
      }
    }
    Draft[] updates =
        IntStream.range(0, clients)
            .mapToObj(i -> update("c" + i, values[i]).weight(1 + i))
            .toArray(Draft[]::new);

    run(rig, 1, start(elements, "'rule': {'median': {}}"), updates);
    run(rig, 2, start(elements, "'rule': {'trimmedMean': {'beta': 0.3}}"), updates);

    int cut = (int) (0.3 * clients);
    double[] medians = new double[elements];
    double[] trimmed = new double[elements];
    for (int i = 0; i < elements; i++) {
      int column = i;
      double[] sorted = Arrays.stream(values).mapToDouble(row -> row[column]).sorted().toArray();
      medians[i] = (sorted[(clients - 1) / 2] + sorted[clients / 2]) / 2;
      trimmed[i] = (float) Arrays.stream(sorted, cut, clients - cut).average().orElseThrow();
    }
    assertThat(result(rig, 1)).isEqualTo(medians);
    assertThat(result(rig, 2)).isEqualTo(trimmed);
  }

  @Test
  void theMedianOfIntegersIsExactAndThatOfHugeFloatsIsFinite() {
    LongFunction<Map<String, Tensor>> model =
        n ->
            Map.of(
                "n",
                Tensor.ofLongs(Shape.of(), Long.MAX_VALUE - n),
                "x",
                Tensor.ofDoubles(Shape.of(), Double.MAX_VALUE));

    run(
        rig,
        1,
        Starts.like(model.apply(0), "'rule': {'median': {}}"),
        Draft.of("a", model.apply(0)),
        Draft.of("b", model.apply(3)));

    assertThat(rig.out().result(1)).isEqualTo(model.apply(1));
  }

  @Test
  void krumTellsApartModelsThatDifferInTheirLastBitsAndIgnoresCounters() {
    float step = Math.ulp(1000f);
    int[] offsets = {0, 10, 11, 13, 40};
    IntFunction<Map<String, Tensor>> model =
        i ->
            Map.of(
                "w",
                Tensor.ofFloats(Shape.of(2), 1e9f, 1000 + offsets[i] * step),
                "n",
                Tensor.ofLongs(Shape.of(), i == 2 ? 1L << 50 : 0));

    Manifest manifest =
        run(
            rig,
            1,
            Starts.like(model.apply(0), "'rule': {'krum': {'malicious': 1}}"),
            IntStream.range(0, 5)
                .mapToObj(i -> Draft.of("c" + i, model.apply(i)))
                .toArray(Draft[]::new));

    assertThat(manifest.getSelectedList()).containsExactly("c2");
    assertThat(rig.out().result(1)).isEqualTo(model.apply(2));
  }

  @Test
  void tooFewClientsAbortWithTheNumberNeededAndWeightZeroIsNoClient() {
    Draft[] five =
        IntStream.range(0, 5).mapToObj(i -> update("c" + i, i).weight(i)).toArray(Draft[]::new);

    assertThat(run(rig, 1, start(1, "'rule': {'krum': {'malicious': 1}}"), five).getMessage())
        .isEqualTo("4 client(s) counted, and krum needs 5");
    assertThat(run(rig, 2, start(1, "'rule': {'bulyan': {'malicious': 1}}"), five).getMessage())
        .contains("needs 7");
    run(rig, 3, start(1, "'rule': {'median': {}}"), five);
    assertThat(rig.out().value(3)).isEqualTo(2.5);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void membersThatExceedTheComparedSizeAbortTheRoundWithBothSizes() {
    rig.limit(limits -> limits.setComparedBytes(15));

    Manifest manifest =
        run(rig, 1, start(2, "'rule': {'median': {}}"), update("a", 1, 2), update("b", 3, 4));

    assertThat(manifest.getMessage()).contains("16 bytes", "limit is 15");
  }

  @Test
  void aResultThatWouldNotFitTheStateIsRefusedAtTheStart() {
    rig.limit(limits -> limits.setStateBytes(2_999));

    assertThat(rig.ask(1, start(1_000, "'rule': {'median': {}}")).getMessage())
        .contains("needs 3000 bytes", "RocksDB");
    assertThat(rig.ask(1, start(999, "'rule': {'median': {}}")).getMessage()).isEmpty();
  }

  @Test
  void membersThatRetentionHasDeletedAbortTheRound() {
    rig.ask(1, start(1, "'rule': {'median': {}}"));
    LogRecord sent = rig.send(update("a", 1));
    rig.run();
    rig.broker().updates(0).deleteBefore(sent.offset() + 1);
    rig.ask(1, COMPLETE);

    assertThat(rig.out().manifest(1).getCode()).isEqualTo(Code.DATA_LOSS);
  }

  @Test
  void krumDoesNotChooseSoManyThatAnAttackerIsAmongThem() {
    Rig few = new Rig(1);
    few.command(
        1,
        Starts.like(
            Map.of("w", Tensors.floats(0)), "'rule': {'krum': {'malicious': 1, 'select': 5}}"));
    for (int i = 0; i < 5; i++) {
      few.send(Draft.update("c" + i, i == 0 ? 1e6f : 1));
    }
    few.ask(1, Rig.COMPLETE);

    Expect.assertAborted(few, Code.FAILED_PRECONDITION, "5 client(s) counted, and minClients is 6");
  }
}
