package io.fedstream.round;

import static io.fedstream.round.Tensors.receipt;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Manifest;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Outputs;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.spec.Allowance;
import io.fedstream.wire.Headers;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What writers make the job hold stays within the state budget. */
class AllowanceTest {
  private static final long BUDGET = 1 << 20;
  private static final String LONG_METRICS =
      "{\"loss\": 2, \"note\": \"" + "x".repeat(15_000) + "\"}";

  private final Rig rig = new Rig(1);

  @BeforeEach
  void limit() {
    rig.limit(limits -> limits.setStateBytes(BUDGET));
  }

  private long heldBytes() {
    rig.run();
    return rig.snapshot().stateBytes().values().stream().mapToLong(Long::longValue).sum();
  }

  @Test
  void theSharesOfAllOpenRoundsTogetherStayWithinTheBudget() {
    long budget = 1 << 30;
    rig.limit(limits -> limits.setStateBytes(budget));
    long shares = 0;
    for (int task = 0; task < 60; task++) {
      rig.answer(rig.command("t" + task, 1, Starts.mean()));
      long allowance =
          new Outputs(rig.broker(), "t" + task)
              .taskState()
              .getOpen()
              .getStart()
              .getResolved()
              .getHeldBytes();
      shares += allowance - (long) (8 * Allowance.ofClient(4));
    }

    assertThat(shares).isBetween(budget * 3 / 4, budget);
  }

  @Test
  void longMetricsOfAnUnfinishedUploadStayInTheLogAndStillCount() {
    rig.ask(1, Starts.mean());
    List<Draft> chunks = Draft.update("a", 1).chunks("u", 3);
    rig.send(chunks.get(0).with(Headers.METRICS, LONG_METRICS));
    assertThat(heldBytes()).isLessThan(2_000);

    rig.send(chunks.subList(1, 3));
    List<Draft> other = Draft.update("b", 1).chunks("u", 2);
    rig.send(other.get(0).with(Headers.METRICS, LONG_METRICS));
    assertThat(receipt(rig, other.get(1).with(Headers.METRICS, "{}")).getCause())
        .isEqualTo(Cause.CHUNK_CONFLICT);
    rig.ask(1, COMPLETE);

    assertThat(rig.out().manifest(1).getMetrics().getFieldsOrThrow("loss").getNumberValue())
        .isEqualTo(2);
  }

  @Test
  void unfinishedUploadsBeyondTheShareAreEvicted() {
    rig.ask(1, Starts.mean());
    for (int i = 0; i < 1000; i++) {
      rig.send(Draft.update("c" + i, 1).chunks("u", 2).get(0));
    }
    rig.send(Draft.update("honest", 7).chunks("u", 2));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(7);
    assertThat(Expect.rejections(rig.out().manifest(1).getStatus()).get(Cause.EVICTED))
        .isGreaterThan(700);
    assertThat(rig.out().manifest(1).getRejectedCount()).isBetween(1, 100);
    rig.assertVerifies(1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void tasksThatNeverStartAreBoundedAndAnEarlyUpdateBeyondThemStillCounts(boolean crashes) {
    for (int task = 0; task < 10_500; task++) {
      rig.send(Draft.update("a", 1).with(Headers.TASK, "task" + task));
    }
    rig.send(Draft.update("honest", 7));
    rig.run();
    assertThat(rig.snapshot().timers()).isEqualTo(10_000);
    if (crashes) {
      rig.restore(rig.snapshot());
    }

    rig.prune();
    rig.command(1, Starts.mean());
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(7);
  }

  @ParameterizedTest
  @CsvSource({"0, false", "3001, true"})
  void clientsBeyondTheShareCountOnlyIfTheStartExpectsThem(int goal, boolean allCount) {
    rig.ask(1, Starts.mean("'goal': " + goal));
    for (int i = 0; i < 3000; i++) {
      rig.send(Draft.update("c" + i, 1).with(Headers.METRICS, "{\"loss\": [1, 2, 3]}"));
    }
    rig.ask(1, COMPLETE);

    Manifest manifest = rig.out().manifest(1);
    assertThat(manifest.getMembersCount()).isBetween(allCount ? 3000 : 500, allCount ? 3000 : 2999);
    assertThat(manifest.getRejectedList())
        .allMatch(receipt -> receipt.getMessage().contains("--state-budget"));
  }
}
