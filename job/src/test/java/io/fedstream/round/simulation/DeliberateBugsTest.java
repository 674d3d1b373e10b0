package io.fedstream.round.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import io.fedstream.round.harness.Seams;
import java.util.EnumSet;
import java.util.Set;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The simulation bites. A bug may break other promises too, in other histories. */
class DeliberateBugsTest {
  private static final int SEEDS = 10_000;

  @Execution(ExecutionMode.CONCURRENT)
  @ParameterizedTest
  @EnumSource(Bug.class)
  void aHistoryFailsAndNamesThePromiseAndItsSeed(Bug bug) {
    Set<Promise> others = EnumSet.noneOf(Promise.class);
    for (long seed = 0; seed < SEEDS; seed++) {
      try {
        new Simulation(seed, bug, new Coverage()).run();
      } catch (Promise.Broken broken) {
        if (broken.promise() == bug.breaks()) {
          assertThat(broken.getMessage()).contains("-Dsimulation.seed=" + seed, "read updates");
          new Simulation(seed, Seams.NONE, new Coverage()).run(); // So the bug is to blame.
          System.out.printf(
              "%s, seed %d, %s%n",
              bug, seed, broken.getMessage().lines().findFirst().orElseThrow());
          return;
        }
        others.add(broken.promise());
      }
    }
    fail("%s did not break %s in %d histories, only %s", bug, bug.breaks(), SEEDS, others);
  }
}
