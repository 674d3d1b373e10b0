package io.fedstream.aggregate;

import static io.fedstream.aggregate.Folding.ofReals;
import static io.fedstream.aggregate.Folding.reduce;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.fedstream.aggregate.rule.Folds;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Tensor;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class FloatKernelTest {
  private static final int ELEMENTS = 101;

  static Stream<Arguments> rulesAndDtypes() {
    List<Arguments> cases = new ArrayList<>();
    for (String rule : List.of("sum", "mean")) {
      for (DType input : Arrays.stream(DType.values()).filter(DType::isFloat).toList()) {
        Stream.of(input, DType.FLOAT32, DType.FLOAT64)
            .distinct()
            .filter(output -> output.size() >= input.size())
            .forEach(output -> cases.add(Arguments.of(rule, input, output, cases.size())));
      }
    }
    return cases.stream();
  }

  @ParameterizedTest(name = "{0} of {1} as {2}, seed {3}")
  @MethodSource("rulesAndDtypes")
  void aResultIsTheExactValueRoundedOnce(String rule, DType input, DType output, int seed) {
    Random random = new Random(seed);
    double bound = input.size() == 1 ? 16 : 100;
    List<Folding.Update> updates = new ArrayList<>();
    for (int i = 0; i < 25; i++) {
      Tensor tensor = ofReals(input, random.doubles(ELEMENTS, -bound, bound).toArray());
      updates.add(new Folding.Update(tensor, 1000 * random.nextDouble()));
    }

    Folding.Result result = reduce(Folds.named(rule), output, updates);

    assertThat(result.overflowed()).isFalse();
    assertThat(result.tensor().dtype()).isEqualTo(output);
    for (int i = 0; i < ELEMENTS; i++) {
      double expected = ofReals(output, exact(rule, updates, i)).doubleAt(0);
      double accumulatorError = output == DType.FLOAT64 ? 1e-12 : 0;
      assertThat(result.tensor().doubleAt(i)).isCloseTo(expected, within(accumulatorError));
    }
  }

  @ParameterizedTest
  @CsvSource({"BFLOAT16, 1000", "FLOAT16, 5000"})
  void manyHalfPrecisionOnesAverageToOne(DType dtype, int count) {
    Tensor one = ofReals(dtype, 1);
    List<Folding.Update> updates = Collections.nCopies(count, new Folding.Update(one, 1));

    assertThat(reduce(Folds.MEAN, updates).tensor()).isEqualTo(one);
    assertThat(reduce(Folds.SUM, DType.FLOAT32, updates).tensor().doubleAt(0)).isEqualTo(count);
  }

  @ParameterizedTest
  @CsvSource({"FLOAT16, 10", "BFLOAT16, 7", "FLOAT32, 23"})
  void aMeanHalfwayBetweenTwoFloatsGoesToTheEvenOne(DType dtype, int fractionBits) {
    double step = Math.scalb(1.0, -fractionBits);
    List<Folding.Update> updates =
        List.of(
            new Folding.Update(ofReals(dtype, 1, 1 + step), 1),
            new Folding.Update(ofReals(dtype, 1 + step, 1 + 2 * step), 1));

    assertThat(reduce(Folds.MEAN, updates).tensor()).isEqualTo(ofReals(dtype, 1, 1 + 2 * step));
  }

  @ParameterizedTest
  @CsvSource({"FLOAT16, 65504", "BFLOAT16, 3e38", "FLOAT32, -3e38", "FLOAT64, 1.7e308"})
  void aSumThatDoesNotFitIsFlagged(DType dtype, double large) {
    Folding.Update update = new Folding.Update(ofReals(dtype, 0, 0, large), 0.5);

    assertThat(reduce(Folds.SUM, List.of(update, update)).overflowed()).isTrue();
    assertThat(reduce(Folds.MEAN, List.of(update, update)))
        .isEqualTo(new Folding.Result(update.tensor(), false));
  }

  @Test
  void noFiniteUpdateOverflowsAFloat64Mean() {
    double max = Double.MAX_VALUE;
    List<Folding.Update> updates =
        List.of(
            new Folding.Update(ofReals(DType.FLOAT64, max, -max, 0x1p1000, 1e-300), 0x1p40),
            new Folding.Update(ofReals(DType.FLOAT64, max, max, 0, 1e-300), 0x1p40));

    assertThat(reduce(Folds.MEAN, updates))
        .isEqualTo(new Folding.Result(ofReals(DType.FLOAT64, max, 0, 0x1p999, 1e-300), false));
  }

  @Test
  void aTensorThatSpansSlicesKeepsEveryElementInPlace() {
    Tensor tensor = ofReals(DType.FLOAT32, IntStream.range(0, 70_001).asDoubleStream().toArray());
    Folding.Update update = new Folding.Update(tensor, 3);

    assertThat(reduce(Folds.MEAN, List.of(update, update)).tensor()).isEqualTo(tensor);
  }

  private static double exact(String rule, List<Folding.Update> updates, int index) {
    BigDecimal total = BigDecimal.ZERO;
    BigDecimal weights = BigDecimal.ZERO;
    for (Folding.Update update : updates) {
      BigDecimal weight = rule.equals("sum") ? BigDecimal.ONE : new BigDecimal(update.weight());
      total = total.add(weight.multiply(new BigDecimal(update.tensor().doubleAt(index))));
      weights = weights.add(weight);
    }
    return (rule.equals("sum") ? total : total.divide(weights, MathContext.DECIMAL128))
        .doubleValue();
  }
}
