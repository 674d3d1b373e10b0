package io.fedstream.round;

import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.Vectors.base;
import static io.fedstream.round.Vectors.start;
import static io.fedstream.round.harness.Draft.score;
import static io.fedstream.round.harness.Draft.update;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.fedstream.audit.Differences;
import io.fedstream.audit.Replay;
import io.fedstream.audit.TrustedMarkers;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Draw;
import io.fedstream.proto.Event;
import io.fedstream.proto.Finish;
import io.fedstream.proto.Finish.Reason;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.proto.Study;
import io.fedstream.proto.TaskState;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Draws;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.TaskStates;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class StudiesTest {
  private static final String STOP = "'complete': {'last': true}";
  private static final String NOISE =
      "'privacy': {'clipNorm': 1, 'noiseMultiplier': 2, 'maxEpsilon': 3}";

  private final Rig rig = new Rig(2);

  private String study(String repeat, String... more) {
    return start(
        1,
        Stream.concat(Stream.of(base(rig, 0), "'repeat': {" + repeat + "}"), Stream.of(more))
            .toArray(String[]::new));
  }

  private void open(String repeat, String... more) {
    Event answer = rig.ask(1, study(repeat, more));
    assertThat(answer.getType()).as(answer.getMessage()).isEqualTo(EventTypes.STARTED);
  }

  private TaskState task() {
    return rig.out().taskState();
  }

  private long round() {
    return task().getOpen().getRound();
  }

  private Receipt deliver(Draft draft) {
    LogRecord sent = rig.send(draft.round(round()));
    rig.run();
    return rig.out().receipts(sent).get(0);
  }

  /** One site scores what it got, and then sends the round's number as its model. */
  private void play(double... scores) {
    for (double value : scores) {
      boolean trains = !task().getOpen().getStart().getResolved().getScoresOnly();
      assertThat(deliver(score("a", "{'acc': " + value + "}")).getAccepted()).isTrue();
      if (trains) {
        deliver(update("a", (float) round()));
      }
    }
  }

  private Finish assertFinished(Reason reason, long round) {
    Finish finish = TaskStates.finish(task()).orElseThrow();
    assertThat(List.of(finish.getReason(), finish.getRound()))
        .as(finish.getMessage())
        .containsExactly(reason, round);
    assertThat(rig.out().events(EventTypes.FINISHED))
        .last()
        .extracting(Event::getFinish)
        .isEqualTo(finish);
    rig.assertNoRoundIsHeld();
    LongStream.rangeClosed(1, round).forEach(rig::assertVerifies);
    return finish;
  }

  @Test
  void eachRoundStartsFromTheLastResultAndOneMoreTakesOnlyScores() {
    open("'lastRound': 2, 'metric': 'acc'", "'goal': 1");
    play(0.9, 0.2);

    assertThat(task().getOpen().getStart().getBase())
        .isEqualTo(rig.out().manifest(2).getResult().getSha256());
    assertThat(deliver(update("a", 9)).getMessage()).contains("takes only scores");
    play(0.3);

    assertFinished(Reason.LAST_ROUND, 3);
    assertThat(rig.out().manifest(1).getScores().hasRound()).as("the base is no result").isFalse();
    Manifest last = rig.out().manifest(3);
    assertThat(
            List.of(
                last.getCode(),
                last.hasResult(),
                last.getMembersCount(),
                last.getScores().getRound()))
        .containsExactly(Code.OK, false, 0, 2L);
    assertThat(task().getBestResult()).isEqualTo(task().getNewestResult());
    assertThat(task().getBestResult().getRound()).isEqualTo(2);
  }

  @ParameterizedTest
  @CsvSource({"max, 2", "' MIN', 1"})
  void theEarliestOfEqualResultsIsBestAndPatienceEndsTheStudy(String mode, long best) {
    open("'lastRound': 50, 'metric': 'acc', 'patience': 3, 'mode': '" + mode + "'", "'goal': 1");
    play(0, 0.5, 0.7, 0.5, 0.7);
    if (task().hasOpen()) {
      play(0.6);
    }

    assertThat(assertFinished(Reason.NO_IMPROVEMENT, best + 4).getMessage())
        .contains("'acc' of round " + best);
    assertThat(task().getBestResult().getResult()).isEqualTo(rig.out().manifest(best).getResult());
  }

  @ParameterizedTest
  @CsvSource({
    "loss, min",
    "val_loss, min",
    "valLoss, min",
    "eval/RMSE, min",
    "top1-error, min",
    "accuracy, max",
    "power, max",
    "gloss, max",
    "cancer_auc, max"
  })
  void theModeFollowsFromTheMetricsName(String metric, String mode) {
    open("'lastRound': 1, 'metric': '" + metric + "'");
    assertThat(task().getOpen().getStart().getRepeat().getMode()).isEqualTo(mode);
  }

  @Test
  void scoresHaveTheirOwnWeightsCountOnceAndReachNoGoal() {
    open("'lastRound': 5, 'metric': 'acc'", "'goal': 1");
    play(0);
    deliver(score("a", "{'acc': 1}").weight(3));
    deliver(score("b", "{'acc': 0}").to(1));

    assertThat(deliver(score("a", "{'acc': 9}")).getCause()).isEqualTo(Cause.DUPLICATE);
    assertThat(deliver(score("a", "{'acc': 9}").to(1)).getCause()).isEqualTo(Cause.DUPLICATE);
    assertThat(deliver(score("c", "{'acc': 9}").with("base", "0".repeat(64))).getCause())
        .isEqualTo(Cause.STALE);
    assertThat(deliver(score("c", "{'acc': 9}").weight(-1)).getCause()).isEqualTo(Cause.BAD_WEIGHT);
    assertThat(deliver(score("c", "[")).getCause()).isEqualTo(Cause.BAD_HEADER);
    assertThat(deliver(score("c", "{'accuracy': 9}")).getMessage())
        .contains("no finite number 'acc'");
    assertThat(round()).isEqualTo(2);
    deliver(update("d", 4).with("metrics", "{\"loss\": 2}").with("type", "score"));

    Manifest manifest = rig.out().manifest(2);
    assertThat(manifest.getScores().getMeans().getFieldsOrThrow("acc").getNumberValue())
        .isEqualTo(0.75);
    assertThat(manifest.getScorersList())
        .extracting(Member::getClient, Member::getWeight)
        .containsExactly(tuple("a", 3.0), tuple("c", 1.0), tuple("b", 1.0));
    assertThat(manifest.getMembers(0).getMetrics().getFieldsOrThrow("loss").getNumberValue())
        .isEqualTo(2);
    assertThat(rig.out().receipts()).filteredOn(r -> !r.getAccepted()).allMatch(Receipt::getScore);
    rig.assertVerifies(2);
  }

  @Test
  void threeShortRoundsInARowEndItAndFewerDoNot() {
    open("'lastRound': 50, 'metric': 'acc'", "'goal': 1", "'deadline': '60s'");
    String base = task().getOpen().getStart().getBase();
    rig.ask(1, Rig.COMPLETE);
    assertThat(task().getOpen().getStart().getBase()).isEqualTo(base);
    play(0);
    deliver(score("a", "{'acc': 0.9}"));
    rig.ask(3, Rig.COMPLETE);
    rig.ask(4, Rig.COMPLETE);
    play(0.4);
    assertThat(task().getStudy().getBestValue())
        .as("the score of the round that counted")
        .isEqualTo(0.4);

    for (int i = 0; i < 3; i++) {
      rig.broker().advance(60_001);
      rig.run();
    }

    assertThat(assertFinished(Reason.TOO_FEW_SITES, 8).getMessage())
        .contains("3 round(s)", "minClients is 1");
  }

  @ParameterizedTest
  @ValueSource(strings = {STOP, Rig.ABORT})
  void aStoppedStudyGoesOnWithItsBestResultAndItsOptimiser(String stop) {
    String rule = "'rule': {'fedAvgM': {'serverMomentum': 0.5}}, 'goal': 1";
    String repeat = "'lastRound': 4, 'metric': 'acc', 'patience': 2";
    open(repeat, rule);
    play(0, 0.9, 0.1);
    assertRefused(rig.ask(9, start(1)), Code.FAILED_PRECONDITION, "study is running");
    assertRefused(rig.ask(4, "'deleteTask': {}"), Code.FAILED_PRECONDITION, "stop it first");
    rig.ask(4, stop);
    assertFinished(Reason.STOPPED, 4);

    rig.ask(5, start(1, rule, "'repeat': {" + repeat.replace("4", "9") + "}"));
    assertThat(TaskStates.isFinished(task())).isFalse();
    play(0.2, 0.3);

    assertFinished(Reason.NO_IMPROVEMENT, 6);
    assertThat(task().getBestResult().getRound()).isEqualTo(1);
    assertThat(rig.out().manifest(5).getPreviousStateSha256())
        .isEqualTo(rig.out().manifest(3).getState().getSha256());
  }

  @Test
  void anotherBaseBeginsAnotherStudyAndDeletionForgetsIt() {
    open("'lastRound': 1, 'metric': 'acc'", "'goal': 1");
    play(0, 0.9);
    rig.ask(3, study("'lastRound': 3, 'metric': 'acc'", "'goal': 1"));
    play(0, 0.1);
    assertFinished(Reason.LAST_ROUND, 4);
    assertThat(task().getBestResult().getRound()).isEqualTo(3);

    rig.ask(4, "'deleteTask': {}");
    assertThat(task().hasBestResult() || task().hasStudy()).isFalse();
  }

  @Test
  void aStopBetweenTwoRoundsHoldsAndTheFirstStartCanAlwaysBeRepeated() {
    open("'lastRound': 50", "'goal': 1");
    play(new double[10]);
    assertThat(rig.ask(1, study("'lastRound': 50", "'goal': 1")).getType())
        .isEqualTo(EventTypes.STARTED);
    rig.send(update("a", 1).round(11));
    rig.runExcept("publish");

    rig.ask(1, STOP);

    assertFinished(Reason.STOPPED, 11);
    assertThat(rig.out().hasResult(11)).isTrue();
  }

  @Test
  void aSampleIsDrawnAnewAndOnlyItTrains() {
    List<String> sites = List.of("a", "b", "c", "d", "e");
    open(
        "'lastRound': 12, 'sample': 2",
        "'roster': ['a', 'b', 'c', 'd', 'e', 'x']",
        "'exclude': ['x']");
    Set<String> everDrawn = new HashSet<>();
    for (long round = 1; round <= 12; round++) {
      Start start = task().getOpen().getStart();
      List<String> drawn = sites.stream().filter(site -> Draws.trains(start, site)).toList();
      for (String other : sites.stream().filter(site -> !drawn.contains(site)).toList()) {
        assertThat(deliver(score(other, "{}")).getAccepted()).isTrue();
        assertThat(deliver(update(other, 1)).getCause()).isEqualTo(Cause.NOT_SAMPLED);
      }
      drawn.forEach(site -> deliver(update(site, 1)));
      assertThat(rig.out().members(round)).hasSize(2).isEqualTo(drawn);
      everDrawn.addAll(drawn);
    }
    Draw last = task().getOpen().getStart().getResolved().getDraw();
    assertThat(last.getBound()).as("too short to name a site").hasSizeLessThan(4);
    sites.stream()
        .sorted(Comparator.comparing(site -> Draws.includes(last, site)))
        .forEach(site -> deliver(score(site, "{}")));
    assertThat(rig.out().manifest(13).getScorersCount())
        .as("it waits for those drawn")
        .isEqualTo(5);

    assertThat(everDrawn).containsExactlyInAnyOrderElementsOf(sites);
    assertFinished(Reason.LAST_ROUND, 13);
  }

  @Test
  void noiseHidesScoresAndTheBudgetEndsTheStudy() {
    rig.allowNoise();
    open("'lastRound': 50", "'goal': 1", NOISE);
    play(0.125, 0.125);

    assertFinished(Reason.BUDGET_SPENT, 2);
    Manifest last = rig.out().manifest(2);
    assertThat(last.getScores().getCount()).isEqualTo(1);
    assertThat(last.toString()).doesNotContain("acc", "0.125", " norm:");
  }

  @Test
  void scoresThatAreAskedForUnderNoiseGetALastRoundThatSpendsNothing() {
    rig.allowNoise();
    open("'lastRound': 50, 'metric': 'acc'", "'goal': 1", NOISE, "'publishMetrics': true");
    play(0, 0.1, 0.2);

    assertFinished(Reason.BUDGET_SPENT, 3);
    assertThat(List.of(task().getBestResult().getRound(), task().getAccount().getRounds()))
        .containsExactly(2L, 2L);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'rule': 'mean'",
        "'rule': 'median'",
        "'rule': 'krum'",
        "'rule': 'fedAdam'",
        "'privacy': {'clipNorm': 1}"
      })
  void everyRuleGivesTheSizeOfEachChange(String rule) {
    rig.ask(1, start(2, base(rig, 1, 1), rule, "'goal': 3", "'repeat': {'lastRound': 1}"));
    deliver(update("a", 4, 5));
    deliver(update("b", 1, 2));
    deliver(update("c", 1, 1).to(1));

    assertThat(rig.out().manifest(1).getMembersList())
        .extracting(Member::hasNorm, Member::getNorm)
        .containsExactly(tuple(true, 5.0), tuple(true, 1.0), tuple(true, 0.0));
    rig.assertVerifies(1);
  }

  @Test
  void aBaseThatOnlyServesToMeasureCostsNoResult() {
    rig.ask(1, start(1, base(rig, 1, 1), "'goal': 1", "'repeat': {'lastRound': 2}"));
    deliver(update("a", 4));
    deliver(update("a", 6));

    assertThat(rig.out().value(1)).isEqualTo(4);
    assertThat(rig.out().manifest(1).getMembers(0).hasNorm()).isFalse();
    assertThat(rig.out().manifest(2).getMembers(0).getNorm()).isEqualTo(2);
  }

  @Test
  void aResultWithAnInfiniteScoreOrWithOnlyNanIsNoBetter() {
    open("'lastRound': 50, 'metric': 'loss', 'patience': 2", "'goal': 1");
    for (String both : List.of("9 9", "5 NaN", "1 Infinity", "'NaN' NaN")) {
      deliver(score("a", "{'loss': " + both.split(" ", 2)[0] + "}"));
      deliver(score("b", "{'loss': " + both.split(" ", 2)[1] + "}"));
      deliver(update("a", (float) round()));
    }

    assertFinished(Reason.NO_IMPROVEMENT, 4);
    assertThat(task().getStudy())
        .returns(1L, Study::getBestRound)
        .returns(5.0, Study::getBestValue);
    assertThat(rig.out().manifest(3).getScores().getMeans().getFieldsMap()).isEmpty();
  }

  @Test
  void theScoresOfAShortRoundCountIfNoOthersCome() {
    open("'lastRound': 50, 'metric': 'acc'", "'goal': 1");
    play(0);
    deliver(score("a", "{'acc': 0.9}"));
    LongStream.rangeClosed(2, 4).forEach(round -> rig.ask(round, Rig.COMPLETE));

    assertFinished(Reason.TOO_FEW_SITES, 4);
    assertThat(task().getBestResult().getResult()).isEqualTo(rig.out().manifest(1).getResult());
  }

  @ParameterizedTest
  @ValueSource(strings = {"'roster': ['0', '1']", "'clients': 2"})
  void aRoundClosesOnceNobodyIsLeftToWaitFor(String expected) {
    open("'lastRound': 9", expected);
    deliver(update("0", 1));
    rig.ask(1, "'closeClient': {'client': '1'}");
    assertThat(rig.out().members(1)).containsExactly("0");
    assertThat(round()).isEqualTo(2);
  }

  @Test
  void aManifestThatDropsTheEarlierBestDoesNotVerify() {
    open("'lastRound': 1, 'metric': 'acc'", "'goal': 1");
    play(0, 0.9);
    rig.ask(3, start(1, "'goal': 1", "'repeat': {'lastRound': 3, 'metric': 'acc'}"));
    play(0.1);
    Manifest.Builder forged = rig.out().manifest(3).toBuilder();
    forged.getStudyBuilder().clearFollowsRound().setBestValue(0.1);
    forged.getScoresBuilder().setRound(1);

    Replay.Evidence evidence = Rig.evidence(rig.broker(), Rig.TASK);
    Manifest replayed =
        Replay.of(forged.build(), evidence, new TrustedMarkers(forged.build(), rig.log()))
            .manifest();
    assertThat(Differences.between(forged.build(), replayed))
        .singleElement()
        .asString()
        .contains("best round");
  }

  @Test
  void anEmptyScoreIsNotHeldToTheRostersWeight() {
    open("'lastRound': 1", "'roster': [{'client': 'a', 'maxWeight': 0.25}]");
    deliver(update("a", 1).weight(0.25));

    assertThat(deliver(score("a", "{'acc': 1}")).getCause()).isEqualTo(Cause.BAD_WEIGHT);
    assertThat(deliver(score("a", "")).getAccepted()).isTrue();
    assertFinished(Reason.LAST_ROUND, 2);
  }

  @Test
  void anAbortForAnotherCauseEndsItAtOnce() {
    open("'lastRound': 9", "'rule': 'sum'", "'goal': 2");
    deliver(update("a", 3e38f));
    deliver(update("b", 3e38f));
    assertThat(assertFinished(Reason.FAILED, 1).getMessage()).contains("overflows");
  }

  @Test
  void aReplayWithNoStateWritesTheSame() {
    open("'lastRound': 3, 'metric': 'acc'", "'goal': 1");
    play(0, 0.9, 0.1, 0.2);

    rig.restore(Snapshot.NONE);
    rig.run();

    assertFinished(Reason.LAST_ROUND, 4);
    assertThat(task().getBestResult().getRound()).isEqualTo(1);
  }

  @Test
  void aStudyKeepsItsRoomBetweenRounds() {
    rig.limit(limits -> limits.setOpenRounds(1));
    open("'lastRound': 9", "'goal': 1");
    rig.send(update("a", 1));
    rig.runExcept("publish");

    assertRefused(rig.answer(rig.command("other", 1, start(1))), Code.RESOURCE_EXHAUSTED, "open");
    assertThat(round()).isEqualTo(2);
    rig.ask(2, Rig.ABORT);
    assertThat(rig.answer(rig.command("other", 1, start(1))).getType())
        .isEqualTo(EventTypes.STARTED);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "'metric': 'a' | 'goal': 1 | needs a lastRound",
        "'lastRound': 0 | 'goal': 1 | must not be below",
        "'lastRound': 1, 'patience': 2 | 'goal': 1 | needs a repeat.metric",
        "'lastRound': 1, 'metric': 'a', 'patience': 0 | 'goal': 1 | 1 or more",
        "'lastRound': 1, 'mode': 'up' | 'goal': 1 | max or min",
        "'lastRound': 1 | 'goal': 1, 'async': {} | either repeat or async",
        "'lastRound': 1, 'sample': 1 | 'goal': 1 | from a roster",
        "'lastRound': 1, 'sample': 2 | 'roster': ['a'] | from 1 to the 1",
        "'lastRound': 1, 'sample': 1 | 'roster': ['a', 'b'], 'goal': 2 | cannot reach a goal of 2",
        "'lastRound': 1, 'sample': 1 | 'roster': ['a', 'b'], 'sample': 2 | differ",
        "'lastRound': 1, 'metric': 'a' | " + NOISE + " | needs publishMetrics"
      })
  void aStartThatCannotWorkIsRefusedInWords(String repeat, String more, String words) {
    rig.allowNoise();
    assertRefused(rig.ask(1, study(repeat, more)), Code.INVALID_ARGUMENT, words);
  }
}
