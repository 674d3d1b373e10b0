package io.fedstream.round;

import static io.fedstream.round.Tensors.floats;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.aggregate.kernel.Finite;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Equal updates give those bytes back, for any dtype and weights. */
class EqualUpdatesTest {
  private static final int ELEMENTS = 24;
  private static final List<DType> DTYPES =
      Stream.of(DType.values())
          .filter(
              dtype ->
                  dtype.isFloat()
                      || dtype.isInteger()
                      || dtype == DType.BOOL
                      || dtype == DType.COMPLEX64)
          .toList();
  private static final List<String> RULES =
      List.of(
          "'rule': 'mean'",
          "'reproducible': true",
          "'rule': 'median'",
          "'rule': 'trimmedMean'",
          "'rule': {'krum': {'select': 3}}",
          "'rule': 'bulyan'");
  private static final double[] EDGE_WEIGHTS = {Double.MIN_VALUE, 1e-300, 0.05, 0.95, 1, 1e15};

  @Test
  void equalUpdatesComeBackUnchanged() {
    long first = Long.getLong("seed", 0);
    for (long seed = first; seed < first + 300; seed++) {
      Random random = new Random(seed);
      Map<String, Tensor> model = new TreeMap<>(Map.of("float", floats(1)));
      DTYPES.forEach(dtype -> model.put(dtype.toString(), draw(dtype, random)));
      Rig rig = new Rig(1 + random.nextInt(3));
      rig.command(1, Starts.like(model, RULES.get((int) (seed % RULES.size()))));
      boolean areAllTiny = random.nextInt(8) == 0;
      for (int client = 3 + random.nextInt(6); client > 0; client--) {
        double weight =
            areAllTiny
                ? Double.MIN_VALUE * (1 + random.nextInt(99))
                : random.nextBoolean()
                    ? EDGE_WEIGHTS[random.nextInt(EDGE_WEIGHTS.length)]
                    : random.nextDouble() * 1000;
        rig.send(
            Draft.of("c" + client, model).weight(weight).to(random.nextInt(rig.broker().lanes())));
      }
      rig.ask(1, COMPLETE);

      for (var tensor : rig.out().result(1).entrySet()) {
        assertThat(tensor.getValue().content().toArray())
            .as("seed %d, %s", seed, tensor.getKey())
            .isEqualTo(model.get(tensor.getKey()).content().toArray());
      }
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void largeIntegersAreAveragedExactlyAtFractionalWeights(boolean isReproducible) {
    long large = (1L << 55) + 1;
    Rig rig = new Rig(2);
    rig.command(1, Starts.rule("mean", "int64", 2, "'reproducible': " + isReproducible));
    rig.send(Draft.of("a", Map.of("w", Tensor.ofLongs(Shape.of(2), large, large))).weight(0.05));
    rig.send(
        Draft.of("b", Map.of("w", Tensor.ofLongs(Shape.of(2), large, large + 100)))
            .weight(0.95)
            .to(1));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().result(1).get("w"))
        .isEqualTo(Tensor.ofLongs(Shape.of(2), large, large + 95));
  }

  /** Any finite bits, with a minus zero or the least integer first. */
  private static Tensor draw(DType dtype, Random random) {
    DType real = dtype.real();
    byte[] bytes = new byte[ELEMENTS * dtype.size()];
    for (int at = real.size(); at < bytes.length; at += real.size()) {
      byte[] element = new byte[real.size()];
      do {
        random.nextBytes(element);
      } while (Finite.firstViolation(real, Bytes.wrap(element)) >= 0);
      element[0] = dtype == DType.BOOL ? (byte) (element[0] & 1) : element[0];
      System.arraycopy(element, 0, bytes, at, element.length);
    }
    bytes[real.size() - 1] = (byte) (dtype == DType.BOOL ? 1 : 0x80);
    return Tensor.of(dtype, Shape.of(ELEMENTS), Bytes.wrap(bytes));
  }
}
