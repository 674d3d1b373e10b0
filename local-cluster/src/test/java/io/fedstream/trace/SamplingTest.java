package io.fedstream.trace;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

class SamplingTest {
  private static final Map<String, Long> SIZES =
      Map.of("a", 1L, "b", 2L, "c", 3L, "d", 4L, "e", 4L);

  @Test
  void aRateOfOneOrMoreTakesEachOnceAndTheLargestFirst() {
    assertThat(Sampling.draw(SIZES, 1, 0)).containsExactly("d", "e", "c", "b", "a");
    assertThat(Sampling.draw(SIZES, 3, 7)).containsExactly("d", "e", "c", "b", "a");
  }

  @Test
  void drawsOneFromEachRangeOfSizesAsTheSeedSays() {
    Set<String> draws = new HashSet<>();
    for (int seed = 0; seed < 100; seed++) {
      List<String> drawn = Sampling.draw(SIZES, 0.5, seed);
      assertThat(Sampling.draw(SIZES, 0.5, seed)).as("seed %d", seed).isEqualTo(drawn);
      draws.add(String.join("", drawn));
    }
    assertThat(draws).containsExactlyInAnyOrder("dc", "db", "da", "ec", "eb", "ea");
  }
}
