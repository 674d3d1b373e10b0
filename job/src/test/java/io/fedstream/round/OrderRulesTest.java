package io.fedstream.round;

import static io.fedstream.round.Expect.assertAborted;
import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.harness.Draft.update;
import static io.fedstream.round.harness.Rig.ABORT;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static io.fedstream.round.harness.Rig.STATUS;
import static io.fedstream.round.harness.Starts.mean;
import static io.fedstream.round.harness.Starts.rule;
import static io.fedstream.round.harness.Starts.sum;
import static io.fedstream.wire.EventTypes.CLOSING;
import static io.fedstream.wire.EventTypes.REFUSED;
import static io.fedstream.wire.EventTypes.STARTED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.proto.Abort;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Event;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.TaskState;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The design's rules 2 to 7, on the order of things, and the budget of rule 18. */
class OrderRulesTest {
  private final Rig rig = new Rig(2);

  @Test
  void rule2_aTaskHasOneOpenRoundAtATime() {
    rig.ask(1, sum());

    assertRefused(rig.ask(2, sum()), Code.FAILED_PRECONDITION, "round 1 is still open");
    assertThat(rig.answer(rig.command("other", 1, sum())).getType()).isEqualTo(STARTED);
    rig.ask(1, ABORT);
    assertThat(rig.ask(2, sum()).getType()).isEqualTo(STARTED);
  }

  @Test
  void rule2_roundNumbersOnlyRise() {
    rig.ask(0, sum());
    rig.ask(0, ABORT);
    rig.ask(5, sum());
    rig.ask(5, ABORT);

    assertRefused(rig.ask(4, sum()), Code.FAILED_PRECONDITION, "only rise");
    assertRefused(rig.ask(5, mean()), Code.FAILED_PRECONDITION, "other settings");
    assertThat(rig.ask(Long.MAX_VALUE, sum()).getType()).isEqualTo(STARTED);
  }

  @Test
  void rule2_anUpdateForAClosedOlderOrSkippedRoundIsLate() {
    rig.ask(1, sum());
    rig.send(update("a", 1));
    LogRecord skipped = rig.send(update("b", 1).round(2));
    rig.ask(1, COMPLETE);
    LogRecord afterCut = rig.send(update("c", 1));
    rig.ask(3, sum());
    List<LogRecord> chunks = update("d", 1).chunks("u", 3).stream().map(rig::send).toList();
    rig.send(update("a", 7).round(3));
    rig.ask(3, COMPLETE);

    assertThat(rig.out().causes(skipped)).containsExactly(Cause.LATE);
    assertThat(rig.out().causes(afterCut)).containsExactly(Cause.LATE);
    assertThat(chunks).flatMap(rig.out()::causes).containsExactly(Cause.LATE);
    assertThat(rig.out().members(1)).containsExactly("a");
    assertThat(rig.out().value(3)).isEqualTo(7);
    assertThat(rig.out().manifest(3).getRejectedList()).isEmpty();
  }

  @Test
  void rule2_anUpdateThatWasJudgedIsNotCalledLateWhenTheNextStartPassesOverIt() {
    rig.ask(1, sum());
    rig.send(update("a", 2).round(2));
    LogRecord between = rig.send(update("a", 1));
    rig.send(update("b", 4).round(2));
    rig.ask(1, COMPLETE);
    rig.ask(2, sum());
    rig.ask(2, COMPLETE);

    assertThat(rig.out().causes(between)).containsExactly(Cause.NO_CAUSE);
    assertThat(rig.out().value(2)).isEqualTo(6);
  }

  @Test
  void rule2_aRepeatedStartOrCompleteIsHarmlessAndAnsweredAsTheFirst() {
    Event started = rig.ask(1, sum("'clients': 2", "'config': {'a': 1, 'b': 2}"));
    rig.send(update("0", 3));
    Event startedAgain = rig.ask(1, sum("'config': {'b': 2, 'a': 1}", "'clients': 2"));
    rig.send(update("1", 5));
    rig.ask(1, COMPLETE);
    rig.ask(2, sum());

    assertThat(startedAgain.getType()).isEqualTo(STARTED);
    assertThat(startedAgain.getClients()).isEqualTo(started.getClients());
    assertThat(rig.ask(1, COMPLETE).getType()).isEqualTo(CLOSING);
    assertThat(rig.ask(1, sum("'clients': 2", "'config': {'a': 1, 'b': 2}")).getType())
        .isEqualTo(STARTED);
    assertThat(rig.out().value(1)).isEqualTo(8);
    assertThat(rig.broker().records(Topic.RESULTS)).hasSize(1);
    assertThat(rig.out().taskState().getOpen().getRound()).isEqualTo(2);
    assertThat(rig.ask(2, STATUS).getStatus().getState()).isEqualTo(RoundStatus.State.STARTED);
  }

  @Test
  void rule2_aRepeatedAddClientsIsToldByItsCommandId() {
    rig.ask(1, sum("'clients': 1"));
    String add = "'addClients': {'count': 2}";

    assertThat(rig.ask(1, "'commandId': 'x', " + add).getClients().getFirst()).isEqualTo(1);
    assertThat(rig.ask(1, "'commandId': 'x', " + add).getClients().getFirst()).isEqualTo(1);
    assertThat(rig.ask(1, add).getClients().getFirst()).isEqualTo(3);
    assertThat(rig.ask(1, add).getClients().getFirst()).isEqualTo(5);
    assertThat(rig.ask(1, STATUS).getStatus().getNumClientsPending()).isEqualTo(7);
  }

  @Test
  void rule2_aRoundNeverReopensOnceItIsForgotten() {
    for (int round = 1; round <= 20; round++) {
      rig.ask(round, sum());
      rig.ask(round, ABORT);
    }

    assertRefused(rig.ask(1, sum()), Code.FAILED_PRECONDITION, "only rise");
    assertRefused(rig.ask(1, COMPLETE), Code.FAILED_PRECONDITION, "long over");
  }

  @Test
  void rule3_aReplayOfTheCommandsGivesTheSameMarkersAndRefusals() {
    rig.command(1, rule("sum", "float32", 100));
    rig.limit(limits -> limits.setStateBytes(1600));
    rig.command("refused", 1, sum());
    rig.command(1, COMPLETE);
    rig.command(1, ABORT);
    rig.command("admitted", 1, sum());
    rig.runExcept("read updates");
    List<String> markers = values(Topic.UPDATES, 0);
    List<String> refusals = values(Topic.EVENTS, 0);

    rig.broker().advance(3_600_000);
    rig.restore(Snapshot.NONE);
    rig.runExcept("read updates");

    assertThat(markers).hasSize(3);
    assertThat(refusals).hasSize(2);
    assertThat(values(Topic.UPDATES, 0).subList(3, 6)).isEqualTo(markers);
    assertThat(values(Topic.EVENTS, 0).subList(2, 4)).containsExactlyInAnyOrderElementsOf(refusals);
  }

  @Test
  void rule3_aRoundKeepsTheLimitsThatWereLoggedBeforeItsStart() {
    rig.limit(limits -> limits.setWeight(10));
    rig.ask(1, mean());
    rig.limit(limits -> limits.setWeight(1000));
    rig.run();
    LogRecord heavy = rig.send(update("a", 1).weight(11));
    rig.ask(1, COMPLETE);
    rig.ask(2, mean());
    LogRecord sameWeight = rig.send(update("a", 1).round(2).weight(11));
    rig.run();

    assertThat(rig.out().causes(heavy)).containsExactly(Cause.BAD_WEIGHT);
    assertThat(rig.out().manifest(1).getLimits().getWeight()).isEqualTo(10);
    assertThat(rig.out().causes(sameWeight)).containsExactly(Cause.NO_CAUSE);
  }

  @Test
  void rule3_limitsWithoutTheJobsSignatureAreIgnored() {
    LoggedSettings logged =
        LoggedSettings.newBuilder().setVersion(1).setLimits(Limits.newBuilder()).build();
    rig.broker().append(Settings.signer("other topic").sign(Topic.COMMANDS, 0, "", logged));

    assertThat(rig.ask(1, sum()).getType()).isEqualTo(STARTED);
  }

  @Test
  void rule4_aMarkerNamesItsCommandAndItsPredecessorInEveryPartition() {
    LogRecord start = rig.command(1, sum());
    rig.command("other", 1, sum());
    LogRecord complete = rig.command(1, COMPLETE);
    rig.run();

    for (int partition = 0; partition < 2; partition++) {
      assertThat(rig.broker().updates(partition).records())
          .allMatch(Settings.markers()::verifies)
          .map(record -> Encoding.PROTOBUF.decode(record.value(), Marker.newBuilder()).build())
          .filteredOn(marker -> marker.getTask().equals(Rig.TASK))
          .map(marker -> List.of(marker.getCommandOffset(), marker.getPredecessorOffset()))
          .containsExactly(
              List.of(start.offset(), -1L), List.of(complete.offset(), start.offset()));
    }
  }

  @Test
  void rule4_aMarkerWithAWrongSecretTopicPartitionOrContentDoesNotCloseTheRound() {
    Marker abort = abortAfter(rig.ask(1, sum()).getCommandOffset());
    OutRecord forPartition1 = Settings.markers().sign(Topic.UPDATES, 1, "t", abort);
    OutRecord otherContent =
        Settings.markers().sign(Topic.UPDATES, 0, "t", abort.toBuilder().setRound(2).build());
    List<OutRecord> forgeries =
        List.of(
            new Signer(new byte[] {1}, "updates-id").sign(Topic.UPDATES, 0, "t", abort),
            Settings.signer("other topic").sign(Topic.UPDATES, 0, "t", abort),
            new OutRecord(Topic.UPDATES, 0, "t", abort.toByteArray(), forPartition1.headers()),
            new OutRecord(Topic.UPDATES, 0, "t", abort.toByteArray(), otherContent.headers()));

    List<LogRecord> written = forgeries.stream().map(rig.broker()::append).toList();
    rig.send(update("a", 3));
    rig.ask(1, COMPLETE);

    assertThat(written).flatMap(rig.out()::causes).hasSize(4).containsOnly(Cause.BAD_HEADER);
    assertThat(rig.out().value(1)).isEqualTo(3);
  }

  @Test
  void rule4_aLaneIgnoresRepeatedAndOutOfTurnMarkers() {
    long start = rig.ask(1, sum()).getCommandOffset();
    LogRecord marker = rig.broker().records(Topic.UPDATES).get(0);
    rig.send(update("a", 3));
    rig.broker().append(Topic.UPDATES, 0, marker.key(), marker.value(), marker.headers());
    rig.broker().append(Settings.markers().sign(Topic.UPDATES, 0, "t", abortAfter(start + 7)));
    rig.send(update("b", 5));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(8);
    assertThat(rig.out().manifest(1).getLanes(0).getStartOffset()).isEqualTo(marker.offset());
  }

  @Test
  void rule4_aSignedMarkerOfALaterReleaseStopsTheJob() {
    Marker later = abortAfter(-1).toBuilder().setVersion(FormatVersion.CURRENT + 1).build();
    rig.broker().append(Settings.markers().sign(Topic.UPDATES, 0, "t", later));

    assertThatThrownBy(rig::run).hasMessageContaining("later fedstream");
  }

  @Test
  void rule5_aDeadlineRunsFromStartsBrokerTimeAndOnlyWritesComplete() {
    rig.command(1, sum("'deadline': '60s'"));
    rig.broker().advance(40_000); // The job reads Start late.
    rig.run();
    rig.broker().advance(19_990);
    rig.run();
    assertThat(rig.broker().records(Topic.COMMANDS)).hasSize(1);

    rig.broker().advance(10);
    rig.runExcept("read commands");
    assertThat(rig.broker().records(Topic.COMMANDS)).hasSize(2);
    rig.broker().advance(5_000);
    rig.send(update("after the deadline, before the cut", 3));
    rig.run();

    assertThat(rig.out().value(1)).isEqualTo(3);
    assertThat(rig.out().manifest(1).getTrigger()).isEqualTo(Complete.Trigger.DEADLINE);
  }

  @Test
  void rule5_aDeadlineThatFiresBeforeTheBacklogIsReadLosesNoUpdate() {
    rig.ask(1, sum("'deadline': '1s'"));
    rig.send(update("a", 3));
    rig.send(update("b", 5).to(1));
    rig.broker().advance(3_600_000);
    rig.restore(rig.snapshot());
    rig.runExcept("read updates");
    rig.run();

    assertThat(rig.out().value(1)).isEqualTo(8);
  }

  @Test
  void rule5_aGoalCountsDistinctAcceptedClientsAndIsALowerBound() {
    rig.ask(1, sum("'goal': 2"));
    rig.send(update("a", 1));
    rig.send(update("a", 1));
    rig.send(update("a", 1).to(1));
    rig.send(update("b", Float.NaN));
    rig.run();
    assertThat(rig.broker().records(Topic.COMMANDS)).hasSize(1);

    rig.send(update("b", 2));
    rig.runExcept("read commands");
    assertThat(rig.broker().records(Topic.COMMANDS)).hasSize(2);
    rig.send(update("c", 4));
    rig.run();

    assertThat(rig.broker().records(Topic.COMMANDS)).hasSize(2);
    assertThat(rig.out().value(1)).isEqualTo(7);
    assertThat(rig.out().manifest(1).getTrigger()).isEqualTo(Complete.Trigger.GOAL);
  }

  @Test
  void rule5_ofAGoalAndAnAbortTheFirstInTheCommandsLogWins() {
    rig.ask(1, sum("'goal': 1"));
    rig.send(update("a", 1));
    rig.runExcept("topic commands");
    rig.ask(1, "'abort': {'code': 'CANCELLED', 'message': 'enough'}");

    assertAborted(rig, Code.CANCELLED, "enough");
    assertThat(rig.out().events(REFUSED)).isEmpty();
  }

  @Test
  void rule5_aDeadlineBelowMinClientsAborts() {
    rig.ask(1, sum("'deadline': '1s'", "'minClients': 2"));
    rig.send(update("a", 1));
    rig.broker().advance(1000);
    rig.run();

    assertAborted(rig, Code.FAILED_PRECONDITION, "minClients is 2");
  }

  @Test
  void rule6_recordsAndMarkersWaitWhileALaneReadsAgain() {
    Rig tight = new Rig(1, Settings.TIGHT);
    tight.send(update("a", 1));
    tight.broker().updates(0).skip(3);
    tight.send(update("b", 2));
    tight.command(1, sum());
    tight.runExcept("wake lane");
    LogRecord second = tight.send(update("b", 100));
    LogRecord otherTask = tight.send(update("c", 100).with("task", "other"));
    LogRecord stray = tight.send(update("c", 100).without("round"));
    tight.broker().updates(0).skip(2);
    tight.send(update("c", 4));
    tight.command(1, COMPLETE);
    tight.runExcept("wake lane");
    LogRecord late = tight.send(update("d", 100));
    tight.runExcept("wake lane");
    assertThat(tight.out().events(CLOSING)).isEmpty();
    assertThat(tight.out().receipts()).extracting(Receipt::getClient).containsExactly("a", "c");

    tight.run();

    assertThat(tight.out().value(1)).isEqualTo(7);
    assertThat(tight.out().causes(second)).containsExactly(Cause.DUPLICATE);
    assertThat(tight.out().causes(otherTask)).isEmpty();
    assertThat(tight.out().causes(stray)).containsExactly(Cause.BAD_HEADER);
    assertThat(tight.out().causes(late)).containsExactly(Cause.LATE);
  }

  // Float64 addition shows the order: 1 is lost if it comes before the large terms cancel.

  @Test
  void rule6_anUploadFoldsAtTheChunkThatCompletesIt() {
    rig.ask(1, sum());
    List<Draft> chunks = update("small", 1).chunks("u", 2);
    rig.send(chunks.get(0));
    rig.send(update("up", 0x1p80f));
    rig.send(update("down", -0x1p80f));
    LogRecord last = rig.send(chunks.get(1));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(1);
    assertThat(rig.out().manifest(1).getMembers(2).getPosition().getOffset())
        .isEqualTo(last.offset());
  }

  @Test
  void rule6_anEarlyUpdateFoldsAtTheMarkerThatAdmitsIt() {
    rig.ask(1, sum("'clients': 2"));
    rig.send(update("2", 1));
    rig.send(update("0", 0x1p80f));
    rig.send(update("1", -0x1p80f));
    rig.ask(1, "'addClients': {'count': 1}");
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(1);
  }

  @Test
  void rule21_aRoundThatIsReadyFirstIsParkedUntilThePreviousOneEnds() {
    for (int round = 1; round <= 3; round++) {
      rig.send(update("a", round).round(round));
      rig.command(round, sum());
      if (round < 3) {
        rig.command(round, COMPLETE);
      }
    }
    rig.runExcept("> ledger 1/t");
    assertThat(rig.out().ending(1)).isEmpty();
    assertThat(rig.out().ending(2)).isEmpty();
    assertThat(rig.snapshot().stateBytes()).containsKey("publish/slices");

    rig.run();

    assertThat(rig.out().value(2)).isEqualTo(2);

    assertThat(rig.out().value(1)).isEqualTo(1);
    TaskState task = rig.out().taskState();
    assertThat(task.getNewestResult().getRound()).isEqualTo(2);
    assertThat(task.getLastEnded().getRound()).isEqualTo(2);
    assertThat(task.getOpen().getRound()).isEqualTo(3);
  }

  @ParameterizedTest
  @ValueSource(strings = {"lane 0/t > merge", "ledger 1/t > merge", "ledger 1/t > publish"})
  void rule7_sumsAndVerdictComeInEitherOrderAndLanesAddInPartitionOrder(String last) {
    Rig three = new Rig(3);
    three.ask(1, sum());
    three.send(update("a", 0x1p80f).to(0));
    three.send(update("b", -0x1p80f).to(1));
    three.send(update("c", 1).to(2));
    three.command(1, COMPLETE);
    three.runExcept(last);
    assertThat(three.out().hasResult(1)).isFalse();

    three.run();

    assertThat(three.out().value(1)).isEqualTo(1);
    three.assertNoRoundIsHeld();
  }

  @Test
  void rule7_anAbortFreesSumsThatComeAfterIt() {
    rig.ask(1, sum("'minClients': 3"));
    rig.send(update("a", 1));
    rig.send(update("b", 1).to(1));
    rig.command(1, COMPLETE);
    rig.runExcept("lane 0/t > merge", "lane 1/t > merge");
    assertThat(rig.out().ending(1)).isPresent();

    rig.step("lane 0/t > merge");
    assertThat(rig.snapshot().stateBytes()).doesNotContainKey("merge/sums");
    rig.run();

    assertAborted(rig, Code.FAILED_PRECONDITION, "minClients");
  }

  @Test
  void rule7_aCommandIsAnsweredOnceEveryLaneHasSeenItsMarker() {
    List<String> commands =
        List.of(
            sum("'clients': 1"),
            sum("'clients': 1"),
            "'addClients': {'count': 1}",
            "'closeClient': {'client': '0'}",
            STATUS,
            COMPLETE);
    for (String kind : commands) {
      LogRecord command = rig.command(1, "'commandId': 'mine', " + kind);
      rig.runExcept("read updates 1");
      assertThat(rig.out().answer(command)).as(kind).isEmpty();

      Event answer = rig.answer(command);
      assertThat(answer.getCode()).isEqualTo(Code.OK);
      assertThat(answer.getCommandId()).isEqualTo("mine");
    }
  }

  @Test
  void rule18_aStartOverTheStateBudgetIsRefusedWithBothNumbers() {
    rig.limit(limits -> limits.setStateBytes(16_000));

    assertRefused(
        rig.ask(1, rule("mean", "float16", 1001)), Code.RESOURCE_EXHAUSTED, "16016", "16000");
    assertRefused(
        rig.ask(1, rule("mean", "float32", 1L << 44)), Code.RESOURCE_EXHAUSTED, "281474976710656");
    assertThat(rig.ask(1, rule("mean", "float16", 1000)).getType()).isEqualTo(STARTED);
  }

  @Test
  void rule18_allTasksShareTheBudgetAndAClosedRoundReturnsItsPart() {
    rig.limit(limits -> limits.setStateBytes(16_000));
    String half = rule("sum", "float32", 500);
    rig.command("a", 1, half);
    rig.command("b", 1, half);
    assertRefused(rig.ask(1, half), Code.RESOURCE_EXHAUSTED, "8000", "16000");

    rig.command("a", 1, ABORT);
    rig.command("a", 1, ABORT);

    assertRefused(rig.ask(1, rule("sum", "float32", 501)), Code.RESOURCE_EXHAUSTED, "8016");
    assertThat(rig.ask(1, half).getType()).isEqualTo(STARTED);
  }

  @Test
  void rule18_theBudgetIsWhatTheLanesReallyHold() {
    rig.limit(limits -> limits.setStateBytes(32_000));
    assertRefused(rig.ask(1, rule("sum", "int64", 1001)), Code.RESOURCE_EXHAUSTED, "32032");
    rig.ask(1, rule("sum", "int64", 1000));
    Map<String, Tensor> zeros = Map.of("w", Tensor.ofLongs(Shape.of(1000), new long[1000]));
    rig.send(Draft.of("a", zeros));
    rig.send(Draft.of("b", zeros).to(1));
    rig.run();

    assertThat(rig.snapshot().stateBytes().get("lane/sums")).isBetween(32_000L, 32_100L);
  }

  @Test
  void openRoundsAndClientsHaveLimitsToo() {
    rig.limit(limits -> limits.setOpenRounds(1).setClientsPerRound(2));

    assertRefused(rig.ask(1, sum("'clients': 3")), Code.RESOURCE_EXHAUSTED, "3", "2");
    rig.ask(1, sum("'clients': 2"));
    assertRefused(rig.ask(1, "'addClients': {'count': 1}"), Code.RESOURCE_EXHAUSTED, "3", "2");
    assertRefused(rig.answer(rig.command("other", 1, sum())), Code.RESOURCE_EXHAUSTED, "open");

    rig.ask(1, ABORT);
    rig.ask(2, sum());
    List<LogRecord> sent =
        Stream.of("a", "b", "c").map(client -> rig.send(update(client, 1).round(2))).toList();
    rig.run();
    assertThat(sent)
        .flatMap(rig.out()::causes)
        .containsExactly(Cause.NO_CAUSE, Cause.NO_CAUSE, Cause.OVER_LIMIT);
  }

  private List<String> values(Topic topic, int partition) {
    return rig.broker().partition(topic, partition).records().stream()
        .map(record -> HexFormat.of().formatHex(record.value()))
        .toList();
  }

  private static Marker abortAfter(long predecessor) {
    return Marker.newBuilder()
        .setVersion(FormatVersion.CURRENT)
        .setTask(Rig.TASK)
        .setRound(1)
        .setCommandOffset(predecessor + 1)
        .setPredecessorOffset(predecessor)
        .setCommand(Command.newBuilder().setAbort(Abort.getDefaultInstance()))
        .build();
  }
}
