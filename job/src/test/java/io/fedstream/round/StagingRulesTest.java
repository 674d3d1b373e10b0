package io.fedstream.round;

import static io.fedstream.round.Expect.assertAborted;
import static io.fedstream.round.Expect.assertRefused;
import static io.fedstream.round.Expect.rejections;
import static io.fedstream.round.harness.Draft.update;
import static io.fedstream.round.harness.Rig.ABORT;
import static io.fedstream.round.harness.Rig.COMPLETE;
import static io.fedstream.round.harness.Rig.STATUS;
import static io.fedstream.round.harness.Starts.mean;
import static io.fedstream.round.harness.Starts.rule;
import static io.fedstream.round.harness.Starts.sum;
import static io.fedstream.wire.EventTypes.STARTED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.MemoryUpdateLog;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.harness.Snapshot;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The design's rules 8 to 11: what is checked first, and what waits in the log. */
class StagingRulesTest {
  private static final long TEN_MINUTES = 600_000;

  private final Rig rig = new Rig(1, Settings.TIGHT);

  @Test
  void rule8_idsHaveAtMost256Bytes() {
    String longest = "é".repeat(128);
    rig.ask(1, sum());
    LogRecord fits = rig.send(update(longest, 1).chunks(longest, 2));
    LogRecord client = rig.send(update(longest + "x", 1));
    LogRecord upload = rig.send(update("a", 1).chunks(longest + "x", 2));
    rig.run();

    assertThat(rig.out().causes(fits)).containsExactly(Cause.NO_CAUSE);
    for (LogRecord record : List.of(client, upload)) {
      assertThat(rig.out().receipts(record))
          .singleElement()
          .returns(Cause.BAD_HEADER, Receipt::getCause)
          .matches(receipt -> receipt.getMessage().contains("257 bytes, and the limit is 256"));
    }
    assertThat(rig.answer(rig.command(longest, 1, sum())).getType()).isEqualTo(STARTED);
    assertRefused(rig.answer(rig.command(longest + "x", 1, sum())), Code.INVALID_ARGUMENT, "257");
  }

  @Test
  void rule8_aRecordWithNoUsableTaskOrRoundGetsAReceiptAndLeavesNoState() {
    Draft good = update("a", 1);
    List<LogRecord> sent =
        Stream.of(
                good.without("task"),
                good.with("task", ""),
                good.with("task", "x".repeat(257)),
                good.without("round"),
                good.with("round", "latest"),
                good.with("round", "1.0"),
                good.round(-1),
                good.with("round", "9223372036854775808"))
            .map(rig::send)
            .toList();
    rig.run();

    assertThat(sent).flatMap(rig.out()::causes).hasSize(8).containsOnly(Cause.BAD_HEADER);
    assertThat(rig.out().receipts()).extracting(Receipt::getClient).containsOnly("a");
    assertThat(rig.snapshot().stateBytes()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "chunk, 2/2, numbered from 0",
    "chunk, 0/0, numbered from 0",
    "chunk, -1/2, look like 0/4",
    "chunk, 0/100001, limit is 100000",
    "chunk, 0/2, upload header is missing",
    "version, 2, this release reads 1",
    "format, onnx, unknown format",
    "sha256, abc, 64 hex digits"
  })
  void rule8_aBadHeaderGetsOneReceiptEvenBeforeStartAndIsCounted(
      String header, String text, String why) {
    LogRecord sent = rig.send(update("a", 1).with(header, text));
    rig.run();
    assertThat(rig.out().receipts(sent).get(0).getMessage()).contains(why);

    rig.ask(1, sum());

    assertThat(rig.broker().records(Topic.RECEIPTS)).hasSize(1);
    assertThat(rejections(rig.ask(1, STATUS).getStatus())).isEqualTo(Map.of(Cause.BAD_HEADER, 1L));
  }

  @Test
  void rule8_spacesLetterCaseAndUnknownHeadersMakeNoDifference() {
    Draft plain = update("a", 4);
    rig.ask(1, mean());
    rig.send(
        plain
            .with("round", " 1\r\n")
            .weight(" +2.5E0 ")
            .with("format", "SafeTensors ")
            .with("chunk", " 0 / 1")
            .with("version", "1")
            .with("sha256", Sha256.of(plain.value()).toUpperCase(Locale.ROOT))
            .with("traceparent", "anything"));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(4);
    assertThat(rig.out().manifest(1).getTotalWeight()).isEqualTo(2.5);
  }

  @Test
  void rule9_anUpdateMayPrecedeItsStartByTenMinutesOfBrokerTime() {
    rig.send(update("too early", 100));
    rig.broker().advance(1);
    LogRecord justInTime = rig.send(update("just in time", 3));
    rig.broker().advance(TEN_MINUTES);
    rig.command(1, sum());
    rig.broker().advance(10 * TEN_MINUTES); // The job is down, so the marker is much later.
    rig.ask(1, COMPLETE);

    assertThat(rig.out().members(1)).containsExactly("just in time");
    assertThat(rig.out().manifest(1).getLanes(0).getFirstOffset()).isEqualTo(justInTime.offset());
  }

  @Test
  void rule9_anExpiredUpdateStaysOutWhenTheBrokersClockWentBack() {
    rig.send(update("a", 1));
    rig.broker().advance(-2 * TEN_MINUTES);
    rig.send(update("expired", 100));
    rig.broker().advance(2 * TEN_MINUTES);
    rig.command(1, sum());
    rig.ask(1, COMPLETE);

    assertThat(rig.out().members(1)).containsExactly("a");
  }

  @Test
  void rule9_anUpdateMayPrecedeItsAddClientsByTenMinutes() {
    rig.ask(1, sum("'clients': 0"));
    LogRecord expired = rig.send(update("0", 100));
    rig.broker().advance(1);
    LogRecord first = rig.send(update("1", 3));
    LogRecord second = update("2", 5).chunks("u", 2).stream().map(rig::send).toList().get(0);
    LogRecord never = rig.send(update("02", 100));
    rig.run();
    rig.broker().advance(TEN_MINUTES);
    rig.ask(1, "'addClients': {'count': 2}");
    rig.ask(1, "'addClients': {'count': 1}");
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(8);
    assertThat(rig.out().causes(first)).containsExactly(Cause.UNKNOWN_CLIENT, Cause.NO_CAUSE);
    assertThat(rig.out().causes(second)).containsExactly(Cause.UNKNOWN_CLIENT);
    Manifest manifest = rig.out().manifest(1);
    assertThat(manifest.getRejectedList())
        .map(receipt -> receipt.getPosition().getOffset())
        .containsExactly(expired.offset(), never.offset());
    assertThat(rejections(manifest.getStatus())).isEqualTo(Map.of(Cause.UNKNOWN_CLIENT, 2L));
  }

  @Test
  void rule9_addClientsDoesNotJudgeAnUpdateTwice() {
    rig.ask(1, sum("'clients': 1"));
    rig.send(update("1", 1));
    rig.send(update("0", 2));
    rig.send(update("0", 8).round(2));
    rig.send(update("2", 100).weight("heavy"));
    rig.send(update("2", 4));
    rig.ask(1, "'addClients': {'count': 2}");
    rig.ask(1, COMPLETE);
    rig.ask(2, sum());
    rig.ask(2, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(7);
    assertThat(rejections(rig.out().manifest(1).getStatus()))
        .isEqualTo(Map.of(Cause.BAD_WEIGHT, 1L));
    assertThat(rig.out().value(2)).isEqualTo(8);
  }

  @Test
  void rule9_addClientsDoesNotAdmitALateUpdateOfAnOlderRound() {
    rig.ask(1, sum("'clients': 0"));
    rig.send(List.of(update("0", 3), update("1", 100).round(0), update("1", 5)));
    rig.ask(1, "'addClients': {'count': 2}");
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(8);
  }

  @Test
  void rule9_aRescanPassesOverOtherTasks() {
    rig.send(List.of(update("a", 1), update("b", 100).with("task", "other"), update("c", 2)));
    rig.command(1, sum());
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(3);
  }

  @Test
  void rule9_theNextRoundsUpdatesKeepWaitingThroughAddClientsAndTheCut() {
    rig.ask(1, sum("'clients': 0"));
    rig.send(List.of(update("9", 100), update("0", 5).round(2), update("0", 3)));
    rig.ask(1, "'addClients': {'count': 1}");
    rig.ask(1, COMPLETE);
    rig.command(2, sum());
    rig.ask(2, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(3);
    assertThat(rig.out().value(2)).isEqualTo(5);
  }

  @Test
  void rule9_anUpdateBeforeALongPauseCountsIfItsStartCameInTime() {
    rig.send(update("a", 3));
    rig.command(1, sum());
    rig.broker().advance(2 * TEN_MINUTES); // The job is down.
    rig.send(update("b", 5));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(8);
  }

  @Test
  void rule9_earlyUpdatesCostAFewBytesHoweverManyThereAre() {
    for (int client = 0; client < 500; client++) {
      rig.send(update("client " + client, 1));
    }
    rig.run();
    assertThat(rig.snapshot().stateBytes()).containsOnlyKeys("lane/lane");
    assertThat(rig.snapshot().stateBytes().get("lane/lane")).isLessThan(100);

    rig.command(1, sum());
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(500);
  }

  @Test
  void rule9_aRescanBeginsAtTheFirstEarlyOffsetOrTenMinutesBackWhicheverIsLater() {
    for (int minute = 0; minute < 100; minute++) {
      rig.send(update("minute " + minute, 1));
      rig.run();
      rig.broker().advance(60_000);
    }
    long before = rig.log().reads();
    rig.command(1, sum());
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(10);
    assertThat(rig.log().reads() - before).isLessThan(20);
  }

  @Test
  void rule9_anUnfinishedUploadIsHeldAsOffsets() {
    rig.ask(1, rule("sum", "float32", 100_000));
    rig.send(update("a", new float[100_000]).chunks("u", 4).subList(0, 3));
    rig.run();

    assertThat(rig.snapshot().stateBytes())
        .containsKeys("lane/uploads", "lane/chunks")
        .allSatisfy((name, bytes) -> assertThat(bytes).as(name).isLessThan(500));
  }

  @Test
  void rule9_theStalestUploadIsEvictedAndOneIncompleteAtTheCutGetsAReceipt() {
    rig.limit(limits -> limits.setUploadsPerLane(2));
    rig.ask(1, sum());
    List<Draft> busy = update("busy", 3).chunks("u", 3);
    rig.send(update("finished", 5).chunks("u", 2));
    rig.send(busy.get(0));
    LogRecord stale = rig.send(update("stale", 100).chunks("u", 2).get(0));
    rig.send(busy.get(1));
    LogRecord incomplete = rig.send(update("incomplete", 100).chunks("u", 2).get(1));
    rig.send(busy.get(2));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().causes(stale)).containsExactly(Cause.EVICTED);
    assertThat(rig.out().causes(incomplete)).containsExactly(Cause.INCOMPLETE);
    assertThat(rig.out().value(1)).isEqualTo(8);
    rig.assertNoRoundIsHeld();
  }

  @Test
  void rule9_aBoundedCacheSavesTheUsualRead() {
    List<Draft> chunks = update("a", new float[1000]).chunks("u", 4);

    assertThat(readsToJoin(chunks, 5000)).isZero();
    assertThat(readsToJoin(chunks, 4300)).isEqualTo(1);
    assertThat(readsToJoin(chunks, 0)).isGreaterThanOrEqualTo(4);
  }

  @Test
  void rule10_aFailedReadFailsTheTaskAndNeverBecomesARejection() {
    for (Format format : Formats.all().stream().filter(f -> !f.equals(Formats.NPY)).toList()) {
      byte[] file = format.toBytes(Map.of("w", Tensor.ofFloats(Shape.of(1), 3)));
      for (int read = 0; read < 12; read++) {
        Rig flaky = new Rig(1, Settings.TIGHT);
        flaky.send(Draft.of("a", file).weight(1).chunks("u", 6));
        flaky.command(1, sum());
        flaky.command(1, COMPLETE);
        flaky.log().failAfter(read);

        assertThatThrownBy(flaky::run).isInstanceOf(MemoryUpdateLog.Unreachable.class);
        flaky.restore(Snapshot.NONE);
        flaky.run();

        assertThat(flaky.out().receipts()).singleElement().matches(Receipt::getAccepted);
        assertThat(flaky.out().value(1)).isEqualTo(3);
      }
    }
  }

  @Test
  void rule10_aDeletedChunkAbortsTheRoundByAnAbortInTheCommandsLog() {
    rig.ask(1, sum());
    List<Draft> chunks = update("a", 1).chunks("u", 2);
    rig.send(chunks.get(0));
    rig.send(update("b", 1));
    deleteAllThatWasRead();
    LogRecord last = rig.send(chunks.get(1));
    rig.runExcept("read commands");
    assertThat(rig.out().ending(1)).isEmpty();

    rig.run();

    assertAborted(rig, Code.DATA_LOSS, "offset 1 of partition 0", "retention");
    assertThat(rig.out().receipts(last)).isEmpty();
  }

  @Test
  void rule10_aDeletedEarlyUpdateAbortsTheRoundEvenIfCompleteCameFirst() {
    rig.send(update("a", 1));
    deleteAllThatWasRead();
    rig.send(update("b", 1));
    rig.command(1, sum());
    rig.ask(1, COMPLETE);
    assertAborted(rig, Code.DATA_LOSS, "offset 0");

    rig.send(update("a", 3).round(2));
    rig.command(2, sum());
    rig.ask(2, COMPLETE);

    assertThat(rig.out().value(2)).isEqualTo(3);
  }

  @Test
  void rule10_everyRoundThatMayHaveLostAnEarlyUpdateAborts() {
    rig.send(List.of(update("a", 1), update("a", 1).round(2)));
    deleteAllThatWasRead();
    rig.ask(1, sum());
    rig.ask(2, sum());

    assertThat(rig.out().manifest(2).getCode()).isEqualTo(Code.DATA_LOSS);
  }

  @Test
  void rule10_aRefoldThatLacksOnlyAnEarlyUpdateAbortsTheRound() {
    Rig two = new Rig(2);
    two.send(List.of(update("a", 1), update("a", 2).to(1), update("b", 4).to(1)));
    two.ask(1, sum());
    two.broker().updates(1).deleteBefore(1);
    two.ask(1, COMPLETE);

    assertAborted(two, Code.DATA_LOSS, "partition 1");
  }

  @Test
  void rule10_aLossBeforeARefoldAbortsTheRound() {
    Rig two = new Rig(2);
    two.ask(1, sum());
    two.send(update("a", 1));
    two.send(update("a", 2).to(1));
    two.send(update("b", 4).to(1));
    two.run();
    two.broker().updates(1).deleteBefore(2);
    two.ask(1, COMPLETE);

    assertAborted(two, Code.DATA_LOSS, "partition 1");
  }

  @Test
  void rule10_deletingEarlyUpdatesThatHadExpiredLosesNothing() {
    rig.send(update("expired", 100));
    deleteAllThatWasRead();
    rig.broker().advance(TEN_MINUTES + 1);
    rig.send(update("a", 3));
    rig.command(1, sum());
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(3);
  }

  @Test
  void rule10_aLossJustInsideTheTenMinutesIsNotTakenForExpiry() {
    rig.send(update("expired", 100));
    rig.broker().advance(TEN_MINUTES / 2);
    rig.send(update("deleted", 1));
    deleteAllThatWasRead();
    rig.broker().advance(TEN_MINUTES / 2 + 1);
    rig.send(update("a", 3));
    rig.command(1, sum());
    rig.ask(1, COMPLETE);

    assertAborted(rig, Code.DATA_LOSS, "was deleted");
  }

  @Test
  void rule10_aLongRescanGivesWayAndSurvivesARestoreAfterEveryStep() {
    for (int client = 0; client < 30; client++) {
      rig.send(update("client " + client, 1).to(0));
    }
    rig.command(1, sum());
    rig.command(1, COMPLETE);

    Random random = new Random(1);
    for (long reads = 0; rig.step(random, 1); reads = rig.log().reads()) {
      assertThat(rig.log().reads() - reads).isLessThan(2);
      rig.restore(rig.snapshot());
    }

    assertThat(rig.out().value(1)).isEqualTo(30);
  }

  @Test
  void rule11_chunksMayRepeatComeOutOfOrderAndCarryAHeaderOnce() {
    rig.ask(1, mean());
    List<Draft> chunks = update("a", 4).chunks("u", 4);
    Stream.of(3, 1, 1, 0, 3).map(chunks::get).forEach(rig::send);
    rig.send(chunks.get(1).weight(3));
    rig.send(update("b", 8).chunks("u", 3));
    rig.send(chunks.get(2));
    rig.send(chunks.get(2));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(5);
    assertThat(rig.out().receipts()).hasSize(2).allMatch(Receipt::getAccepted);
  }

  @Test
  void rule11_aRetryResumesAnUploadAndCountsOnce() {
    rig.ask(1, sum());
    List<Draft> chunks = update("a", 4).chunks("u", 4);
    rig.send(chunks.subList(0, 2));
    rig.send(chunks);
    rig.send(chunks);
    rig.ask(1, COMPLETE);

    assertThat(rig.out().value(1)).isEqualTo(4);
    assertThat(rig.out().receipts())
        .extracting(Receipt::getCause)
        .containsExactly(Cause.NO_CAUSE, Cause.DUPLICATE);
  }

  @Test
  void rule11_anUploadBelongsToOneClientAndEndsWhenThatClientCounts() {
    List<Draft> first = update("a", 100).chunks("bc", 2);
    List<Draft> second = update("ab", 3).chunks("c", 2);
    rig.ask(1, sum());
    rig.send(List.of(first.get(0), second.get(0), second.get(1), update("a", 5)));
    LogRecord overtaken = rig.send(first.get(1));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().causes(overtaken)).containsExactly(Cause.DUPLICATE);
    assertThat(rig.out().value(1)).isEqualTo(8);
  }

  @Test
  void rule11_chunksInTwoPartitionsNeverJoin() {
    Rig two = new Rig(2);
    two.ask(1, sum());
    List<Draft> chunks = update("a", 1).chunks("u", 2);
    two.send(List.of(chunks.get(0), chunks.get(1).to(1)));
    two.ask(1, COMPLETE);

    assertThat(rejections(two.out().manifest(1).getStatus()))
        .isEqualTo(Map.of(Cause.INCOMPLETE, 2L));
  }

  static Stream<Draft> conflictsWithTheLastChunk() {
    Draft same = update("a", 1).chunks("u", 3).get(2);
    return Stream.of(
        update("a", 2).chunks("u", 3).get(2),
        same.with("chunk", "2/4"),
        same.weight(2),
        same.with("format", "fcp"),
        same.with("sha256", "0".repeat(64)));
  }

  @ParameterizedTest(name = "conflict {index}")
  @MethodSource("conflictsWithTheLastChunk")
  void rule11_aChunkThatDiffersRejectsTheUploadAndNewBytesNeedANewId(Draft different) {
    Draft whole = update("a", 1).weight(1);
    List<Draft> chunks = whole.with("sha256", Sha256.of(whole.value())).chunks("u", 3);
    rig.ask(1, sum());
    rig.send(chunks.subList(1, 3));
    LogRecord conflict = rig.send(different);
    rig.send(chunks);
    rig.send(update("a", 5).chunks("new", 3));
    rig.ask(1, COMPLETE);

    assertThat(rig.out().causes(conflict)).containsExactly(Cause.CHUNK_CONFLICT);
    assertThat(rig.out().receipts()).hasSize(2);
    assertThat(rig.out().value(1)).isEqualTo(5);
    rig.assertNoRoundIsHeld();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void rule11_aSha256ThatDoesNotMatchRejectsTheUpload(int chunks) {
    Draft draft = update("a", 1);
    rig.ask(1, sum());
    LogRecord wrong = rig.send(draft.with("sha256", Sha256.of(new byte[0])).chunks("u", chunks));
    LogRecord right = rig.send(draft.with("sha256", Sha256.of(draft.value())).chunks("u", chunks));
    rig.run();

    assertThat(rig.out().causes(wrong)).containsExactly(Cause.DIGEST_MISMATCH);
    assertThat(rig.out().causes(right)).containsExactly(Cause.NO_CAUSE);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void anUpdateOverTheSizeLimitIsRejectedWithBothNumbers(int chunks) {
    Draft draft = update("a", 1);
    int size = draft.value().length;
    rig.limit(limits -> limits.setUpdateBytes(size - 1));
    rig.ask(1, sum());
    rig.send(draft.chunks("u", chunks));
    rig.ask(1, ABORT);

    assertThat(rig.out().receipts())
        .singleElement()
        .returns(Cause.OVER_LIMIT, Receipt::getCause)
        .matches(r -> r.getMessage().endsWith(size + " bytes, and the limit is " + (size - 1)));
    rig.assertNoRoundIsHeld();
  }

  private void deleteAllThatWasRead() {
    rig.run();
    rig.broker().updates(0).deleteBefore(rig.broker().updates(0).endOffset());
  }

  private static long readsToJoin(List<Draft> chunks, long cacheBytes) {
    Rig cached = new Rig(1, new Settings(cacheBytes, 1, Encoding.PROTOBUF));
    cached.ask(1, rule("sum", "float32", 1000));
    cached.send(chunks);
    cached.ask(1, COMPLETE);
    assertThat(cached.out().members(1)).containsExactly("a");
    return cached.log().reads();
  }
}
