package io.fedstream.aggregate;

import static io.fedstream.aggregate.Folding.ofBits;
import static io.fedstream.aggregate.Folding.reduce;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.aggregate.rule.Folds;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

class IntegerKernelsTest {
  private static final int ELEMENTS = 101;

  static Stream<DType> integers() {
    return Arrays.stream(DType.values()).filter(DType::isInteger);
  }

  @ParameterizedTest
  @MethodSource("integers")
  void aSumIsExactModuloTheDtypesRange(DType dtype) {
    List<Folding.Update> updates = randomUpdates(dtype);
    long[] expected = new long[ELEMENTS];
    Arrays.setAll(expected, i -> total(updates, i, update -> 1).longValue());

    assertThat(reduce(Folds.SUM, updates))
        .isEqualTo(new Folding.Result(ofBits(dtype, expected), true));
  }

  @ParameterizedTest
  @MethodSource("integers")
  void aMeanIsTheExactValueRoundedHalfToEven(DType dtype) {
    List<Folding.Update> updates = randomUpdates(dtype);
    BigDecimal weights = new BigDecimal(updates.stream().mapToDouble(u -> u.weight()).sum());
    long[] expected = new long[ELEMENTS];
    Arrays.setAll(
        expected,
        i ->
            total(updates, i, Folding.Update::weight)
                .divide(weights, 0, RoundingMode.HALF_EVEN)
                .longValue());

    assertThat(reduce(Folds.MEAN, updates))
        .isEqualTo(new Folding.Result(ofBits(dtype, expected), false));
  }

  @ParameterizedTest
  @MethodSource("integers")
  void aSumIsFlaggedOnlyIfItsTotalLeavesTheRange(DType dtype) {
    assertThat(sum(dtype, max(dtype) - 1, 1)).isEqualTo(result(dtype, max(dtype), false));
    assertThat(sum(dtype, max(dtype), 1)).isEqualTo(result(dtype, min(dtype), true));
    assertThat(sum(dtype, max(dtype), max(dtype), 2)).isEqualTo(result(dtype, 0, true));
    if (dtype.isSigned()) {
      assertThat(sum(dtype, min(dtype) + 1, -1)).isEqualTo(result(dtype, min(dtype), false));
      assertThat(sum(dtype, min(dtype), -1)).isEqualTo(result(dtype, max(dtype), true));
      assertThat(sum(dtype, max(dtype), min(dtype), max(dtype), min(dtype)))
          .as("each lane leaves the range, and their total does not")
          .isEqualTo(result(dtype, -2, false));
    }
  }

  @ParameterizedTest
  @MethodSource("integers")
  void tiesGoToTheEvenIntegerAtBothEndsOfTheRange(DType dtype) {
    long min = min(dtype);
    long max = max(dtype);
    Tensor low = ofBits(dtype, 0, 1, 2, min, min + 1, max - 1, max - 2, max, min);
    Tensor high = ofBits(dtype, 1, 2, 3, min + 1, min + 2, max, max - 1, max, min);

    assertThat(mean(low, 3, high, 3))
        .isEqualTo(ofBits(dtype, 0, 2, 2, min, min + 2, max - 1, max - 1, max, min));
  }

  @ParameterizedTest
  @EnumSource(names = {"INT64", "UINT64"})
  void twoEqualFractionalWeightsGiveExactTiesIn64Bits(DType dtype) {
    for (double weight : new double[] {0.1, 0.3, 0.7, 1.0 / 3, 1e-9}) {
      long[] values = LongStream.range(0, 127).toArray();
      Tensor low = ofBits(dtype, values);
      Tensor high = ofBits(dtype, Arrays.stream(values).map(value -> value + 1).toArray());
      Tensor even = ofBits(dtype, Arrays.stream(values).map(value -> value + value % 2).toArray());

      assertThat(mean(low, weight, high, weight)).as("weight %s", weight).isEqualTo(even);
    }
  }

  @Test
  void aNarrowMeanByFractionalWeightsIsTheRoundedFloat64Mean() {
    long[] low = LongStream.range(-100, 100).toArray();
    long[] high = LongStream.range(-99, 101).toArray();
    long[] expected = new long[low.length];
    Arrays.setAll(
        expected, i -> (long) Math.rint((0.1 * (double) low[i] + 0.1 * (double) high[i]) / 0.2));

    assertThat(mean(ofBits(DType.INT32, low), 0.1, ofBits(DType.INT32, high), 0.1))
        .isEqualTo(ofBits(DType.INT32, expected));
  }

  @Test
  void aQuotientThatRoundsOntoATieIsNotTakenForOne() {
    Tensor low = ofBits(DType.INT64, 1L << 39);
    Tensor high = ofBits(DType.INT64, (1L << 39) + 1);

    assertThat(mean(low, 8191, high, 8192)).isEqualTo(high);
  }

  @ParameterizedTest
  @MethodSource("integers")
  void aMeanJustBesideATieIsNotTakenForOne(DType dtype) {
    Tensor low = ofBits(dtype, 100, 101);
    Tensor high = ofBits(dtype, 101, 102);

    assertThat(mean(low, 1e11, high, 1e11 + 1)).isEqualTo(high);
    assertThat(mean(low, 1e11 + 1, high, 1e11)).isEqualTo(low);
  }

  @ParameterizedTest
  @EnumSource(names = {"INT64", "UINT64"})
  void aMeanOfExtremesStaysInRangeWhenTheTotalWeightIsRounded(DType dtype) {
    Tensor largest = ofBits(dtype, max(dtype));

    assertThat(0.1 + 0.7).isLessThan(0.8);
    assertThat(mean(largest, 0.1, largest, 0.7)).isEqualTo(largest);
  }

  @Test
  void aSumOfBoolsIsTheirOrAndAMeanTheirMajority() {
    List<Folding.Update> updates =
        Stream.of(new long[] {0, 0, 1, 255}, new long[] {0, 0, 1, 0}, new long[] {0, 1, 0, 0})
            .map(values -> new Folding.Update(ofBits(DType.BOOL, values), 1))
            .toList();

    assertThat(reduce(Folds.SUM, updates))
        .isEqualTo(new Folding.Result(ofBits(DType.BOOL, 0, 1, 1, 1), false));
    assertThat(reduce(Folds.MEAN, updates).tensor()).isEqualTo(ofBits(DType.BOOL, 0, 0, 1, 0));
  }

  /** Seeded by the dtype. */
  private static List<Folding.Update> randomUpdates(DType dtype) {
    Random random = new Random(dtype.name().hashCode());
    List<Folding.Update> updates = new ArrayList<>();
    for (int i = 0; i < 25; i++) {
      Tensor tensor = ofBits(dtype, random.longs(ELEMENTS).toArray());
      updates.add(new Folding.Update(tensor, (1 + random.nextInt(4000)) / 4.0));
    }
    return updates;
  }

  private static BigDecimal total(
      List<Folding.Update> updates, int index, ToDoubleFunction<Folding.Update> weight) {
    BigDecimal total = BigDecimal.ZERO;
    for (Folding.Update update : updates) {
      long bits = update.tensor().longAt(index);
      boolean isSigned = update.tensor().dtype().isSigned();
      BigDecimal value =
          new BigDecimal(isSigned ? Long.toString(bits) : Long.toUnsignedString(bits));
      total = total.add(value.multiply(new BigDecimal(weight.applyAsDouble(update))));
    }
    return total;
  }

  private static Tensor mean(Tensor a, double weightOfA, Tensor b, double weightOfB) {
    return reduce(
            Folds.MEAN, List.of(new Folding.Update(a, weightOfA), new Folding.Update(b, weightOfB)))
        .tensor();
  }

  private static Folding.Result sum(DType dtype, long... values) {
    return reduce(
        Folds.SUM,
        Arrays.stream(values).mapToObj(v -> new Folding.Update(ofBits(dtype, v), 1)).toList());
  }

  private static Folding.Result result(DType dtype, long value, boolean wrapped) {
    return new Folding.Result(ofBits(dtype, value), wrapped);
  }

  private static long max(DType dtype) {
    return -1L >>> (Long.SIZE - Byte.SIZE * dtype.size() + (dtype.isSigned() ? 1 : 0));
  }

  private static long min(DType dtype) {
    return dtype.isSigned() ? ~max(dtype) : 0;
  }
}
