package io.fedstream.round;

import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.Tensors.floats;
import static io.fedstream.round.Tensors.play;
import static io.fedstream.round.Tensors.receipt;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Starts;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Keys;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a round takes over from those before it, when its Start says nothing. */
class FollowingRoundsTest {
  private static final String NOISE =
      "'base': 'none', 'privacy': {'clipNorm': 1, 'noiseMultiplier': 1}";
  private static final List<Map<String, Tensor>> ONE = List.of(Map.of("w", floats(1)));

  private final Rig rig = new Rig(2);

  @BeforeEach
  void allowNoise() {
    rig.allowNoise();
  }

  private Cause cause(long round, String client) {
    return receipt(rig, Draft.update(client, 1).round(round)).getCause();
  }

  private void next(long round, String... settings) {
    rig.command(round - 1, COMPLETE);
    Event answer = rig.ask(round, Starts.mean(settings));
    assertThat(answer.getType()).as(answer.getMessage()).isEqualTo(EventTypes.STARTED);
  }

  @Test
  void aRosterAndExclusionsHoldUntilTheyAreReplacedOrReset() {
    String key = Keys.hex(Keys.generate().getPublic());
    rig.ask(
        1,
        Starts.mean(
            "'roster': [{'client': 'a', 'publicKey': '" + key + "'}, 'b'], 'exclude': ['b']"));

    next(2);
    assertThat(List.of(cause(2, "a"), cause(2, "b"), cause(2, "c")))
        .containsExactly(Cause.BAD_SIGNATURE, Cause.EXCLUDED, Cause.NOT_ON_ROSTER);
    next(3, "'roster': ['b', 'c']");
    assertThat(List.of(cause(3, "a"), cause(3, "b"), cause(3, "c")))
        .containsExactly(Cause.NOT_ON_ROSTER, Cause.EXCLUDED, Cause.NO_CAUSE);
    next(4, "'reset': [' Roster']");
    assertThat(List.of(cause(4, "a"), cause(4, "b")))
        .containsExactly(Cause.NO_CAUSE, Cause.EXCLUDED);
    next(5, "'reset': ['exclude']");
    next(6);
    assertThat(cause(6, "b")).isEqualTo(Cause.NO_CAUSE);
    rig.assertVerifies(2);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'receipts': 'all'",
        "'privacy': {'clipNorm': 2}",
        "'privacy': {'maxEpsilon': 50}"
      })
  void noiseHoldsUnlessItIsReset(String setting) {
    play(rig, 1, Starts.mean(NOISE), ONE);

    play(rig, 2, Starts.mean(setting), ONE);

    assertThat(rig.out().value(2)).isNotEqualTo(1);
    assertThat(rig.out().manifest(2).getPrivacy().getRounds()).isEqualTo(2);
  }

  @Test
  void aStartThatCannotHaveWhatTheTaskKeepsIsToldHowToDropIt() {
    play(rig, 1, Starts.mean(NOISE), ONE);

    assertRefused(
        rig.ask(2, Starts.rule("median", "float32", 1)),
        Code.INVALID_ARGUMENT,
        "noise goes only with",
        "\"reset\": [\"privacy\"]");
    assertRefused(
        rig.ask(2, Starts.mean("'reset': ['noise']")),
        Code.INVALID_ARGUMENT,
        "reset takes roster, exclude, privacy and policy");
    assertThat(play(rig, 2, Starts.rule("median", "float32", 1, "'reset': ['privacy']"), ONE))
        .isEqualTo(ONE.get(0));
  }

  @Test
  void aRepeatedStartIsARepeatWhateverItInheritedOrElseIsToldWhatDiffers() {
    rig.ask(1, Starts.mean("'roster': ['a']"));
    next(2, "'goal': 5");
    Command readBack =
        Command.newBuilder()
            .setTask(Rig.TASK)
            .setRound(2)
            .setStart(rig.out().taskState().getOpen().getStart())
            .build();
    next(3, "'roster': ['b']");

    assertThat(
            rig.answer(
                    rig.broker().append(Topic.COMMANDS, 0, null, readBack.toByteArray(), List.of()))
                .getType())
        .isEqualTo(EventTypes.STARTED);
    assertThat(rig.ask(2, Starts.mean("'goal': 5")).getType()).isEqualTo(EventTypes.STARTED);
    assertThat(rig.ask(2, Starts.sum("'goal': 5, 'minClients': 1")).getMessage())
        .endsWith("with other settings for rule, minClients");
  }

  @Test
  void anUpdateFromAnOlderBaseThanTheNewestResultIsStale() {
    String first = rig.putModel(Map.of("w", floats(0)));
    play(rig, 1, Starts.mean("'base': '" + first + "'"), ONE);
    String newest = rig.out().manifest(1).getResult().getSha256();
    rig.command(2, Starts.mean());
    rig.ask(2, Rig.ABORT);
    rig.ask(3, Starts.mean());

    Draft update = Draft.update("a", 5).round(3);
    assertThat(receipt(rig, update.with(Headers.BASE, first)).getCause()).isEqualTo(Cause.STALE);
    assertThat(receipt(rig, update.with(Headers.BASE, newest)).getAccepted()).isTrue();
    rig.ask(3, COMPLETE);
    rig.assertVerifies(3);
  }

  @Test
  void theBaseIsCheckedEvenIfAllOfTheRoundPrecedesIt() {
    String result = Sha256.of(Formats.SAFETENSORS.toBytes(ONE.get(0)));
    rig.command(1, Starts.mean());
    rig.send(Draft.update("a", 1));
    rig.send(Draft.update("stale", 100).round(2).with(Headers.BASE, "0".repeat(64)));
    rig.send(Draft.update("fresh", 3).round(2).with(Headers.BASE, result));
    rig.send(Draft.update("fresh", 9).round(2).with(Headers.BASE, result).to(1));
    rig.send(Draft.update("other", 5).round(2).with(Headers.BASE, result).to(1));
    rig.command(1, COMPLETE);
    rig.command(2, Starts.mean());
    rig.command(2, COMPLETE);

    rig.runExcept("> publish");
    rig.run();

    assertThat(rig.out().value(2)).isEqualTo(4);
    rig.assertVerifies(2);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void anUpdateThatWaitedTooLongGetsAReceiptAtTheStart() {
    LogRecord old = rig.send(Draft.update("old", 1));
    rig.broker().advance(Duration.ofMinutes(10).toMillis() + 1);
    rig.send(Draft.update("new", 3));
    rig.command(1, Starts.mean());
    rig.ask(1, COMPLETE);

    assertThat(rig.out().causes(old)).containsExactly(Cause.EXPIRED);
    assertThat(rig.out().value(1)).isEqualTo(3);
    rig.assertVerifies(1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anUpdateGetsAReceiptEvenIfItsStartNeverComes(boolean hasEarlierRound) {
    if (hasEarlierRound) {
      play(rig, 1, Starts.mean(), ONE);
    }
    LogRecord waiting = rig.send(Draft.update("a", 1).round(2));
    for (int minute = 0; minute <= 12; minute++) {
      assertThat(minute > 10 || rig.out().causes(waiting).isEmpty()).isTrue();
      rig.run();
      rig.broker().advance(Duration.ofMinutes(1).toMillis());
    }

    assertThat(rig.out().causes(waiting)).containsExactly(Cause.EXPIRED);
  }
}
