package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.header;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Complete;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Whatever happens to the job, the same log gives the same bytes. */
@Tag("slow")
class RecoveryIT extends EndToEnd {
  private static final int PARTITIONS = 4;
  private static final int CHUNKS = 4;
  private static final int ELEMENTS = 1000;
  private static final int REMEMBERED_ROUNDS = 8;

  /** In each partition one upload in chunks, and a whole update with each step of it. */
  private static final class SlowRound {
    final PlainRound round;
    final List<float[]> updates = new ArrayList<>();
    final List<List<ProducerRecord<String, byte[]>>> uploads = new ArrayList<>();

    SlowRound(OwnJob job) {
      round = job.round("t", 1).start(Model.of(new float[ELEMENTS]));
      for (int partition = 0; partition < PARTITIONS; partition++) {
        uploads.add(round.chunks(partition, "slow-" + partition, "u", newUpdate(), CHUNKS));
      }
    }

    void send(int chunk) {
      for (int partition = 0; partition < PARTITIONS; partition++) {
        round.wire().send(uploads.get(partition).get(chunk));
        round.send(partition, "quick-" + updates.size(), newUpdate());
      }
    }

    /**
     * Sends no marker, so that each partition ends in an update, which would show if read twice.
     */
    void awaitRead() {
      round.awaitReceipts(updates.size() - PARTITIONS);
    }

    void assertEachCountsOnce() {
      assertThat(round.complete().awaitResult().floats("w"))
          .isEqualTo(Model.mean(updates.toArray(float[][]::new)));
      assertThat(round.awaitMembers()).hasSize(updates.size());
      assertThat(round.awaitManifest().getRejectedList()).as("records read twice").isEmpty();
    }

    private Model newUpdate() {
      updates.add(Model.noise(updates.size(), ELEMENTS));
      return Model.of(updates.get(updates.size() - 1));
    }
  }

  @Test
  void unfinishedUploadsSurviveRestoresAtOtherParallelisms() {
    OwnJob job = ownJob();
    job.parallelism(2).start("--partitions", "4");
    SlowRound slow = new SlowRound(job);
    slow.send(0);
    slow.awaitRead();
    job.from(job.checkpoint()).stop();

    job.parallelism(1).start();
    slow.send(1);
    slow.awaitRead();
    job.from(job.checkpoint()).stop();
    slow.send(2);

    job.parallelism(3).start();
    slow.send(3);
    slow.assertEachCountsOnce();
    assertThat(job.restarts()).isZero();
  }

  @Test
  void unfinishedUploadsSurviveTaskFailuresBeforeAndAfterTheFirstCheckpoint() {
    OwnJob job = ownJob();
    job.start("--partitions", "4");
    SlowRound slow = new SlowRound(job);
    slow.send(0);
    slow.awaitRead();
    failTask(job, "updates", 3);
    failTask(job, "commands", 0);

    slow.send(1);
    slow.awaitRead();
    job.checkpoint();
    slow.send(2);
    slow.awaitRead();
    failTask(job, "commands", 0);
    failTask(job, "updates", 0);

    slow.send(3);
    slow.assertEachCountsOnce();
  }

  /** The assigner keeps no offsets itself, so the readers of a restored job must tell it again. */
  @Test
  void aRestoredJobWithAnIdleReaderSurvivesAFailureBeforeItsOwnFirstCheckpoint() {
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1).start(Model.of(0));
    var chunks = round.chunks(1, "a", "u", Model.of(1), 2);
    job.wire().send(chunks.get(0));
    round.send(0, "b", Model.of(3));
    round.status();
    job.from(job.checkpoint()).stop();
    job.trim("updates", 0); // A reader that forgot its offset would now fail.

    job.parallelism(3).start();
    failTask(job, "updates", 1);
    job.checkpoint();
    failTask(job, "updates", 0);
    job.wire().send(chunks.get(1));

    assertThat(round.complete().awaitResult().floats("w")).containsExactly(2);
  }

  private static void failTask(OwnJob job, String kind, int partition) {
    int before = job.restarts();
    job.wire().send(new ProducerRecord<>(job.topic(kind), partition, Tripwire.armKey(), null));
    await("a restart").pollInterval(OwnJob.GRAPH_POLL).until(() -> job.restarts() > before);
    job.awaitRunning();
  }

  @Test
  void aDeadlineThatPassesWhileTheJobIsDownCountsTheBacklog() {
    OwnJob job = ownJob();
    job.setUp();
    PlainRound round = job.round("t", 1);
    job.wire().send(round.startCommand(Model.of(0), "\"deadline\": \"0.001s\""));
    round.send(0, "a", Model.of(1));
    round.send(1, "b", Model.of(3));

    job.start();
    assertThat(round.awaitResult().floats("w")).containsExactly(2);
    assertThat(round.awaitManifest().getTrigger()).isEqualTo(Complete.Trigger.DEADLINE);
  }

  @Test
  void aRetryCountsOnceAcrossPartitionsRestartsAndTheEndOfItsRound() {
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1).start(Model.of(0));
    round.send(0, "a", Model.of(1));
    round.send(1, "b", Model.of(3));
    round.status();
    job.from(job.checkpoint()).stop();

    job.start();
    round.send(0, "a", Model.of(1));
    round.send(1, "a", Model.of(1));
    assertThat(round.complete().awaitResult().floats("w")).containsExactly(2);
    assertThat(round.awaitMembers()).containsExactly("a", "b");
    PlainRound last = round;
    while (last.number() <= REMEMBERED_ROUNDS + 1) {
      last = last.next();
      job.wire().send(List.of(last.startCommand(Model.of(0)), last.command("\"abort\": {}")));
    }
    last.awaitEnd();
    job.from(job.checkpoint()).stop();

    job.start();
    job.wire().send(round.startCommand(Model.of(0)));
    round.awaitEvent("refused");
    long offset = round.send(1, "a", Model.of(1)).offset();
    job.wire()
        .readUntil(
            "a receipt that says LATE",
            () -> round.awaitReceipts(0).stream().filter(r -> r.getCause() == Cause.LATE).toList(),
            late -> late.size() == 1 && late.get(0).getPosition().getOffset() == offset);
    assertThat(round.seen("manifests")).hasSize(1);
  }

  @Test
  void outcomesRepeatByteForByteFromAnOlderCheckpointAndFromNoState() {
    OwnJob job = ownJob();
    job.start();
    String older = playThreeRounds(job);
    job.checkpoint();
    job.stop();

    job.from(older).start();
    awaitCopies(job, 2);
    job.stop();
    job.withoutState().parallelism(1).start();
    awaitCopies(job, 3);

    Map<String, List<ConsumerRecord<String, byte[]>>> outcomes = outcomesById(job.wire());
    assertThat(outcomes.values()).allSatisfy(RecoveryIT::assertIdentical);
    assertThat(outcomes).as("2 + 1 result chunks, 3 manifests, 3 events").hasSize(9);
    for (String kind : Wire.OUTPUTS) {
      assertThat(job.wire().log(kind, 0))
          .as(kind)
          .isNotEmpty()
          .allSatisfy(record -> assertThat(header(record, "id")).isNotBlank());
    }
    job.wire().log("receipts", 0).stream()
        .collect(groupingBy(receipt -> header(receipt, "id")))
        .values()
        .forEach(RecoveryIT::assertIdentical);
  }

  /** One completes, one aborts and one reaches its goal. Returns a checkpoint of the first. */
  private static String playThreeRounds(OwnJob job) {
    int elements = 250_000;
    PlainRound first = job.round("t", 1).start(Model.of(new float[elements]));
    var unfinished = first.chunks(0, "slow", "u", Model.of(Model.noise(0, elements)), 3);
    job.wire().send(unfinished.get(0));
    first.send(1, "bad", Model.of(1));
    first.status();
    String checkpoint = job.checkpoint();
    job.wire().send(unfinished.subList(1, 3));
    for (int i = 1; i <= 4; i++) {
      Model model = Model.of(Model.noise(i, elements));
      for (var chunk : first.chunks(i % 2, "c" + i % 3, "u" + i, model, 2)) {
        chunk.headers().add("weight", ("0." + i).getBytes(UTF_8));
        job.wire().send(chunk);
      }
    }
    first.complete().awaitResult();

    PlainRound second = first.next().start(Model.of(0));
    second.send(0, "a", Model.of(1));
    job.wire().send(second.command("\"abort\": {\"message\": \"on purpose\"}"));
    second.awaitEvent("aborted");

    PlainRound third = second.next().start(Model.of(0), "\"goal\": 3");
    IntStream.range(0, 3).forEach(i -> third.send(i % 2, "c" + i, Model.of(i)));
    third.awaitResult();
    third.send(0, "late", Model.of(100));
    return checkpoint;
  }

  private static void awaitCopies(OwnJob job, int copies) {
    job.wire()
        .readUntil(
            copies + " copies of each outcome",
            () -> outcomesById(job.wire()).values().stream().map(List::size).toList(),
            counts -> counts.stream().allMatch(count -> count == copies));
  }

  private static Map<String, List<ConsumerRecord<String, byte[]>>> outcomesById(Wire wire) {
    List<String> types = List.of("completed", "aborted");
    return Stream.concat(
            Stream.concat(wire.seen("results").stream(), wire.seen("manifests").stream()),
            wire.seen("events").stream().filter(event -> types.contains(header(event, "type"))))
        .collect(groupingBy(record -> header(record, "id")));
  }

  private static void assertIdentical(List<ConsumerRecord<String, byte[]>> copies) {
    var original = copies.get(0);
    for (var copy : copies) {
      assertThat(copy.key()).isEqualTo(original.key());
      assertThat(copy.headers()).isEqualTo(original.headers());
      assertThat(copy.value()).as(header(copy, "id")).isEqualTo(original.value());
    }
  }
}
