package io.fedstream.endtoend;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.junit.jupiter.api.Test;

/** Kafka is the staging area: what a lane needs again, it reads from the real log. */
class RereadsIT extends EndToEnd {
  private static final float[] A = Model.noise(1, 300_000);
  private static final float[] B = Model.noise(2, 300_000);
  private static final float[] C = Model.noise(3, 300_000);

  @Test
  void chunkedUpdatesMayComeBeforeStart() {
    PlainRound round = newRound();
    RecordMetadata first = wire().send(round.chunks(0, "early", "u", Model.of(A), 3)).get(0);
    var straddling = round.chunks(1, "straddling", "u", Model.of(B), 3);
    wire().send(List.of(straddling.get(2), straddling.get(0)));
    wire().send(round.next().chunks(0, "next-round", "u", Model.of(C), 3));
    round.start(Model.of(A));
    wire().send(straddling.get(1));

    assertThat(round.complete().awaitResult().floats("w")).isEqualTo(Model.mean(A, B));
    assertThat(round.awaitManifest().getLanes(0).getFirstOffset()).isEqualTo(first.offset());
    assertThat(round.next().start(Model.of(C)).complete().awaitResult().floats("w")).isEqualTo(C);
  }

  @Test
  void withNoCacheEveryChunkIsReadAgain() {
    OwnJob job = ownJob();
    job.start("--cache-size", "0");
    PlainRound round = job.round("t", 1);
    job.wire().send(round.chunks(0, "early", "u", Model.of(C), 5));
    round.start(Model.of(A));
    var a = round.chunks(0, "a", "u", Model.of(A), 4);
    var b = round.chunks(0, "b", "u", Model.of(B), 4);
    job.wire().send(List.of(a.get(3), b.get(0), a.get(1), a.get(3), b.get(2), a.get(0)));
    job.wire().send(List.of(b.get(1), a.get(2), b.get(3)));

    assertThat(round.complete().awaitResult().floats("w")).isEqualTo(Model.mean(A, B, C));
    assertThat(round.awaitMembers()).containsExactly("early", "a", "b");
    assertThat(job.restarts()).isZero();
  }

  /** More than a lane reads in one step, so that Complete's marker waits in the backlog. */
  @Test
  void aLongRescanGoesOnByTimerWhileLaterRecordsWait() {
    PlainRound round = newRound();
    Model model = Model.of(Model.noise(4, 200_000));
    for (int client = 0; client < 90; client++) {
      round.send(0, "c" + client, model);
    }
    wire().send(List.of(round.startCommand(model), round.command("\"complete\": {}")));

    assertThat(round.awaitResult().floats("w")).isEqualTo(model.floats("w"));
    assertThat(round.awaitMembers()).hasSize(90);
  }

  @Test
  void deletedEarlyUpdatesAbortTheRound() {
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1);
    round.send(0, "lost", Model.of(1));
    round.send(1, "kept", Model.of(3));
    job.round("other", 1).start(Model.of(0)); // Now both lanes are past those updates.
    job.trim("updates", 0);
    job.wire().send(round.startCommand(Model.of(0)));

    assertLostButTaskGoesOn(job, round);
  }

  @Test
  void deletedChunksOfAnUnfinishedUploadAbortTheRound() {
    OwnJob job = ownJob();
    job.start("--cache-size", "0");
    PlainRound round = job.round("t", 1).start(Model.of(0));
    var chunks = round.chunks(0, "lost", "u", Model.of(1), 3);
    job.wire().send(chunks.subList(0, 2));
    round.status();
    job.trim("updates", 0);
    job.wire().send(chunks.get(2));

    assertLostButTaskGoesOn(job, round);
  }

  private static void assertLostButTaskGoesOn(OwnJob job, PlainRound round) {
    Event end = round.awaitEnd();
    assertThat(end.getType()).isEqualTo("aborted");
    assertThat(end.getCode()).isEqualTo(Code.DATA_LOSS);
    assertThat(end.getMessage()).contains("partition 0", "retention");
    assertThat(round.awaitManifest().getRejectedList()).as("no client is blamed").isEmpty();

    PlainRound next = round.next().start(Model.of(0));
    next.send(0, "lost", Model.of(5));
    assertThat(next.complete().awaitResult().floats("w")).containsExactly(5);
    assertThat(round.seen("results")).isEmpty();
    assertThat(job.restarts()).isZero();
  }

  @Test
  void aClientInBothPartitionsCountsOnceAndTheOtherLaneIsFoldedAgain() {
    float[] huge = new float[A.length];
    Arrays.fill(huge, 1e30f); // Subtracting it again would leave nothing of B.
    PlainRound round = newRound();
    wire().send(round.chunks(1, "b", "u", Model.of(B), 2));
    round.start(Model.of(A));
    RecordMetadata winner = wire().send(round.chunks(0, "twice", "u", Model.of(A), 2)).get(1);
    RecordMetadata loser = wire().send(round.chunks(1, "twice", "v", Model.of(huge), 2)).get(1);
    wire().send(round.chunks(1, "c", "u", Model.of(C), 2));

    assertThat(round.complete().awaitResult().floats("w")).isEqualTo(Model.mean(A, B, C));
    assertThat(round.awaitManifest().getMembersList())
        .filteredOn(Member::getClient, "twice")
        .extracting(m -> m.getPosition().getPartition(), m -> m.getPosition().getOffset())
        .containsExactly(tuple(0, winner.offset()));
    assertThat(round.awaitManifest().getRejectedList())
        .extracting(Receipt::getCause, receipt -> receipt.getPosition().getOffset())
        .containsExactly(tuple(Cause.DUPLICATE, loser.offset()));
  }

  @Test
  void onlyCommittedTransactionsCountLiveInARescanAndInARefold() {
    OwnJob job = ownJob(); // An open transaction hides all later records from other tests.
    job.start();
    PlainRound round = job.round("t", 1);
    var producer = transactional(job, "site");
    abort(producer, List.of(round.update(1, "early-aborted", Model.of(100).bytes())));
    commit(producer, List.of(round.update(1, "early", Model.of(1).bytes())));
    abort(producer, round.chunks(1, "early-chunked", "u", Model.of(200), 2).subList(0, 1));
    commit(producer, round.chunks(1, "early-chunked", "u", Model.of(2), 2));
    round.start(Model.of(0));
    abort(producer, List.of(round.update(0, "aborted", Model.of(300).bytes())));
    abort(producer, List.of(round.command("\"abort\": {}")));
    commit(producer, List.of(round.update(0, "twice", Model.of(6).bytes())));
    commit(producer, List.of(round.update(1, "twice", Model.of(400).bytes())));
    abort(producer, List.of(round.update(1, "aborted", Model.of(500).bytes())));
    commit(producer, List.of(round.command("\"complete\": {}")));

    assertThat(round.awaitResult().floats("w")).containsExactly(3);
    assertThat(round.awaitMembers()).containsExactly("twice", "early", "early-chunked");
    assertThat(round.awaitReceipts(4)).noneMatch(receipt -> receipt.getClient().contains("abort"));
    assertThat(job.restarts()).isZero();
  }

  private static void commit(
      KafkaProducer<String, byte[]> producer, List<ProducerRecord<String, byte[]>> records) {
    write(producer, records);
    producer.commitTransaction();
  }

  private static void abort(
      KafkaProducer<String, byte[]> producer, List<ProducerRecord<String, byte[]>> records) {
    write(producer, records);
    producer.abortTransaction();
  }

  private static void write(
      KafkaProducer<String, byte[]> producer, List<ProducerRecord<String, byte[]>> records) {
    producer.beginTransaction();
    records.forEach(record -> Wire.join(producer.send(record)));
  }
}
