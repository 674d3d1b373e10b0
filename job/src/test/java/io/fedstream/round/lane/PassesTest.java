package io.fedstream.round.lane;

import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PassesTest {
  private static final int UPDATES = 40;

  /** A checkpoint ends a pass. The values cancel, so another order of addition would show. */
  @ParameterizedTest
  @ValueSource(ints = {2, 3, 7, 16, 17, UPDATES + 1})
  void theBytesDoNotDependOnWhichUpdatesShareAPass(int betweenCheckpoints) {
    assertThat(play(betweenCheckpoints)).isEqualTo(play(1));
  }

  private static String play(int betweenCheckpoints) {
    Rig rig = new Rig(1);
    rig.ask(1, Starts.rule("sum", "float32", 2, "'outputDtype': 'float64'"));
    Random random = new Random(1);
    for (int i = 1; i <= UPDATES; i++) {
      rig.send(
          Draft.update(
              "c" + i,
              i % 3 == 0 ? random.nextFloat() : (i % 3 - 1.5f) * 0x1p50f,
              random.nextFloat()));
      rig.run();
      if (i % betweenCheckpoints == 0) {
        rig.restore(rig.snapshot());
      }
    }
    rig.ask(1, COMPLETE);
    assertThat(rig.out().members(1)).hasSize(UPDATES);
    return rig.out().manifest(1).getResult().getSha256();
  }
}
