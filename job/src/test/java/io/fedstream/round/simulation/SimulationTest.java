package io.fedstream.round.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.common.base.Suppliers;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Finish;
import io.fedstream.round.harness.Seams;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

class SimulationTest {
  /** These have tests of their own. */
  private static final EnumSet<Cause> NOT_DRAWN =
      EnumSet.of(
          Cause.UNRECOGNIZED,
          Cause.NO_UPDATE,
          Cause.NOT_ON_ROSTER,
          Cause.EXCLUDED,
          Cause.BAD_SIGNATURE,
          Cause.WRONG_DTYPE,
          Cause.NOT_TIED,
          Cause.NOT_MASKED,
          Cause.BAD_TICKET,
          Cause.NO_INPUT,
          Cause.OVER_LIMIT,
          Cause.CLIENT_FAILED);

  private static final int HISTORIES_PER_SITUATION = 1000;
  private static final Supplier<Coverage> RUN = Suppliers.memoize(Histories::run);

  @Test
  void everyHistoryKeepsThePromises() {
    assertThat(RUN.get().of(Coverage.Situation.HISTORY)).isEqualTo(Histories.COUNT);
  }

  @Test
  void togetherTheHistoriesReachEverySituation() {
    assumeTrue(Histories.COUNT >= HISTORIES_PER_SITUATION, "too few histories to judge coverage");
    Coverage coverage = RUN.get();

    List<Enum<?>> wanted = new ArrayList<>(List.of(Coverage.Situation.values()));
    wanted.addAll(List.of(SimulatedRule.values()));
    wanted.addAll(EnumSet.complementOf(NOT_DRAWN));
    wanted.addAll(
        EnumSet.complementOf(EnumSet.of(Finish.Reason.NO_REASON, Finish.Reason.UNRECOGNIZED)));
    for (Enum<?> situation : wanted) {
      assertThat(coverage.of(situation))
          .as("%s, once in 1,000 histories", situation)
          .isGreaterThanOrEqualTo(Histories.COUNT / HISTORIES_PER_SITUATION);
    }
    long samples = coverage.of(Coverage.Situation.NOISE_SAMPLE);
    assertThat(samples).isGreaterThanOrEqualTo(Histories.COUNT / 25);
    assertThat(coverage.noiseVariance()).isCloseTo(1, within(5 * Math.sqrt(2.0 / samples)));
  }

  @Test
  void aSeedAlwaysGivesTheSameHistory() {
    for (long seed = 0; seed < 10; seed++) {
      assertThat(trace(seed)).isEqualTo(trace(seed)).isNotEqualTo(trace(seed + 1));
    }
  }

  private static String trace(long seed) {
    Simulation simulation = new Simulation(seed, Seams.NONE, new Coverage());
    simulation.run();
    return simulation.trace().toString();
  }
}
