package io.fedstream.round;

import static io.fedstream.round.harness.Draft.update;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static io.fedstream.round.harness.Rig.STATUS;
import static io.fedstream.round.harness.Starts.fcpSum;
import static io.fedstream.round.harness.Starts.mean;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.EventTypes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RosterTest {
  private static final String ROSTER =
      "'roster': [{'client': 'a', 'maxWeight': 10}, {'client': 'b'}, {'client': 'c'}]";

  private final Rig rig = new Rig(2);

  @Test
  void onlyTheRosterJoinsAndOnlyUpToItsWeights() {
    rig.ask(1, mean(ROSTER));
    LogRecord stranger = rig.send(update("x", 100));
    LogRecord heavy = rig.send(update("a", 100).weight(10.5));
    rig.send(update("a", 1).weight(10));
    rig.send(update("b", 5).weight(30).to(1));

    assertThat(rig.ask(1, STATUS).getStatus().getNumClientsPending()).isEqualTo(1);
    rig.ask(1, COMPLETE);

    assertThat(rig.out().causes(stranger)).containsExactly(Cause.NOT_ON_ROSTER);
    assertThat(rig.out().causes(heavy)).containsExactly(Cause.BAD_WEIGHT);
    assertThat(rig.out().value(1)).isEqualTo(4);
    assertThat(rig.out().receipts())
        .filteredOn(receipt -> receipt.getCause() == Cause.NO_UPDATE)
        .extracting(Receipt::getClient)
        .containsExactly("c");
    rig.assertVerifies(1);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void theDefaultWeightIsHeldToTheLimitToo() {
    rig.ask(1, mean("'roster': [{'client': 'a', 'maxWeight': 0.5}]"));
    LogRecord sent = rig.send(update("a", 1));
    rig.run();

    assertThat(rig.out().causes(sent)).containsExactly(Cause.BAD_WEIGHT);
  }

  @Test
  void anExcludedClientsUploadIsRejectedOnceAndNotHeld() {
    rig.send(update("b", 100).chunks("early", 3).subList(0, 2));
    rig.ask(1, fcpSum(ROSTER, "'exclude': ['b']"));

    assertThat(rig.out().receipts()).extracting(Receipt::getCause).containsExactly(Cause.EXCLUDED);
    assertThat(rig.snapshot().stateBytes()).doesNotContainKeys("lane/uploads", "lane/chunks");
    assertThat(rig.ask(1, STATUS).getStatus().getNumClientsPending()).isEqualTo(2);
  }

  @Test
  void closingAStrangerChangesNoCounter() {
    rig.ask(1, mean(ROSTER));

    assertThat(rig.ask(1, "'closeClient': {'client': 'x'}").getStatus().getNumClientsPending())
        .isEqualTo(3);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          'roster': [{'client': 'a'}, {'client': 'a'}] | twice
          'roster': [{'client': 'a'}, {}] | entry 2 is missing
          'roster': [{'client': 'a', 'maxWeight': 'NaN'}] | maxWeight
          'roster': [{'client': 'a', 'maxWeight': -1}] | maxWeight
          'roster': [{'client': 'a', 'publicKey': 'abcd'}] | no Ed25519 key
          'roster': [{'client': 'a', 'publicKey': 'MAowBQYDK2VwAwEA'}] | no Ed25519 key
          'roster': [{'client': 'a', 'publicKey': ' '}] | is empty
          'roster': [{'client': 'a'}], 'clients': 1 | not both
          'roster': [{'client': 'a'}], 'exclude': ['a'] | admits 0
          'exclude': [''] | to exclude is missing
          'grace': '5s' | needs a goal
          'goal': 1, 'grace': '-5s' | must be a time
          'waitForMinimum': true | needs a deadline
          """)
  void aBadStartIsRefusedWithItsCause(String settings, String words) {
    Event answer = rig.ask(1, mean(settings));

    assertThat(answer.getType()).isEqualTo(EventTypes.REFUSED);
    assertThat(answer.getMessage()).contains(words);
  }
}
