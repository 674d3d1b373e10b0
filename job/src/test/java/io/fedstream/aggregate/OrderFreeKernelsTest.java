package io.fedstream.aggregate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.fedstream.aggregate.Folding.Update;
import io.fedstream.aggregate.rule.Fold;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.proto.Rule.Max;
import io.fedstream.proto.Rule.Min;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@link Folding} runs each case a second time, with a save and restore in the middle. */
class OrderFreeKernelsTest {
  private static final Fold MAX =
      (Fold)
          Rules.of(io.fedstream.proto.Rule.newBuilder().setMax(Max.getDefaultInstance()).build());
  private static final Fold MIN =
      (Fold)
          Rules.of(io.fedstream.proto.Rule.newBuilder().setMin(Min.getDefaultInstance()).build());

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"})
  void extremesOfFloats(DType dtype) {
    List<Update> updates =
        List.of(
            new Update(Folding.ofReals(dtype, -3, 1, 0), 1),
            new Update(Folding.ofReals(dtype, -2, -1, 5), 9),
            new Update(Folding.ofReals(dtype, -4, 0.5, 4), 1));

    assertThat(Folding.reduce(MAX, updates).tensor()).isEqualTo(Folding.ofReals(dtype, -2, 1, 5));
    assertThat(Folding.reduce(MIN, updates).tensor()).isEqualTo(Folding.ofReals(dtype, -4, -1, 0));
  }

  @ParameterizedTest
  @EnumSource(names = {"INT8", "INT32", "INT64", "UINT8", "UINT16", "UINT64"})
  void extremesOfIntegers(DType dtype) {
    List<Update> updates =
        List.of(
            new Update(Folding.ofBits(dtype, -1, 7), 1),
            new Update(Folding.ofBits(dtype, 1, 3), 1));

    assertThat(Folding.reduce(MAX, updates).tensor())
        .isEqualTo(Folding.ofBits(dtype, dtype.isSigned() ? 1 : -1, 7));
    assertThat(Folding.reduce(MIN, updates).tensor())
        .isEqualTo(Folding.ofBits(dtype, dtype.isSigned() ? -1 : 1, 3));
  }

  @ParameterizedTest(name = "seed {0}")
  @ValueSource(ints = {-1040, -300, 0, 300, 960})
  void theReproducibleMeanIsWithinAFewStepsOfTheExactOne(int exponent) {
    Random random = new Random(exponent);
    List<Update> updates =
        Stream.generate(
                () ->
                    new Update(
                        Folding.ofReals(
                            DType.FLOAT64,
                            random
                                .doubles(100, 0.1, 1)
                                .map(x -> Math.scalb(x, exponent + random.nextInt(60)))
                                .toArray()),
                        1 + random.nextInt(1 << 30)))
            .limit(7)
            .toList();

    Tensor mean = Folding.reduce(Folds.MEAN.reproducible(), updates).tensor();

    for (int i = 0; i < 100; i++) {
      BigDecimal sum = BigDecimal.ZERO;
      for (Update update : updates) {
        sum =
            sum.add(
                new BigDecimal(update.weight())
                    .multiply(new BigDecimal(update.tensor().doubleAt(i))));
      }
      double exact =
          sum.divide(
                  new BigDecimal(updates.stream().mapToDouble(Update::weight).sum()),
                  MathContext.DECIMAL128)
              .doubleValue();
      assertThat(mean.doubleAt(i)).isCloseTo(exact, within(8 * Math.ulp(exact)));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"INT8", "INT64", "UINT32", "UINT64"})
  void theReproducibleMeanOfIntegersRoundsHalfToEven(DType dtype) {
    List<Update> updates =
        List.of(
            new Update(Folding.ofBits(dtype, 1, 2, -1, 0), 0.1),
            new Update(Folding.ofBits(dtype, 2, 3, -3, 0), 0.1));

    assertThat(Folding.reduce(Folds.MEAN.reproducible(), updates).tensor())
        .isEqualTo(Folding.ofBits(dtype, 2, 2, -2, 0));
  }
}
