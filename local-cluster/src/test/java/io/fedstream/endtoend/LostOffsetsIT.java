package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import io.fedstream.cli.Run;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The job never skips records, unless {@code --from-now} tells it to. */
@Tag("slow")
class LostOffsetsIT extends EndToEnd {
  @Test
  void stateSurvivesTrimmingUnlessUnreadRecordsWereDeleted() {
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1).start(Model.of(0));
    round.send(1, "a", Model.of(7));
    round.status();

    // The markers that end transactions are no data, so retention may take them from a running job.
    var producer = transactional(job, "site");
    producer.beginTransaction();
    join(producer.send(round.command("\"abort\": {}")));
    producer.abortTransaction();
    producer.beginTransaction();
    join(producer.send(round.update(0, "b", Model.of(5).bytes())));
    producer.commitTransaction();
    producer.beginTransaction();
    join(producer.send(round.update(0, "aborted", Model.of(100).bytes())));
    producer.abortTransaction();
    await("a checkpoint past both markers")
        .until(
            job::checkpoint,
            path -> job.restoresEnd(path, "updates") && job.restoresEnd(path, "commands"));
    job.trim("updates", 0);
    job.trim("commands", 0);

    job.from(job.checkpoint()).stop();
    job.trim("updates", 1);
    job.start();
    assertThat(round.complete().awaitResult().floats("w")).containsExactly(6);
    job.from(job.checkpoint()).stop();

    long unread = round.next().send(1, "a", Model.of(1)).offset();
    job.trim("updates", 1);
    job.submit();
    assertDataLoss(
        job,
        "offsets " + unread + " to " + unread + " of partition 1",
        "deleted before the job read them");
  }

  /** As after a power cut, since Kafka does not sync each write. */
  @Test
  void aLogThatLostItsEndFailsTheJob() throws IOException {
    Path logs = folder.resolve("kafka");
    OwnJob job;
    int port;
    try (EmbeddedBroker broker = EmbeddedBroker.start(logs, 0)) {
      port = URI.create("kafka://" + broker.bootstrap()).getPort();
      job = ownJob(broker.bootstrap());
      job.start();
      job.round("t", 1).start(Model.of(0));
      job.from(job.checkpoint()).close();
    }
    Files.write(logs.resolve(job.topic("updates-1/00000000000000000000.log")), new byte[0]);

    try (EmbeddedBroker unused = EmbeddedBroker.start(logs, port)) {
      job.submit();
      assertDataLoss(job, "offsets 0 to 0 of partition 1", "lost by Kafka");
    }
  }

  @Test
  void withNoStateTrimmedTopicsNeedFromNow() {
    OwnJob job = ownJob();
    job.setUp();
    PlainRound round = job.round("t", 1);
    round.send(0, "deleted", Model.of(100));
    job.trim("updates", 0);
    round.send(1, "skipped", Model.of(100));
    assertRefused(job::define, job.topic("updates"), "--from-now");

    job.start("--from-now");
    round.start(Model.of(0)).send(0, "a", Model.of(1));
    round.status();
    job.from(job.checkpoint()).stop();
    round.send(1, "while-stopped", Model.of(3));

    job.start("--from-now");
    assertThat(round.complete().awaitMembers())
        .as("with state, --from-now skips nothing")
        .containsExactly("a", "while-stopped");
    Run.fedstream("verify", "--bootstrap", job.bootstrap(), "--prefix", job.prefix(), "--task", "t")
        .assertSucceeded();
  }

  @Test
  void stateThatFromNowLeftBehindIsRefused() {
    OwnJob job = ownJob();
    job.start();
    job.round("t", 1).start(Model.of(0));
    String checkpoint = job.checkpoint();
    job.stop();
    job.setUp("--from-now");

    job.from(checkpoint).submit();

    assertThat(job.awaitFailure()).hasMessageContaining("left this state behind");
  }

  @Test
  void withNoStateTrimmedCommandsAreRefused() {
    OwnJob job = ownJob();
    job.setUp();
    job.trim("commands", 0);

    assertRefused(job::define, job.topic("commands"), "--from-now");
  }

  /** A replay would see the skipped records, and so end the later rounds differently. */
  @Test
  void historyThatFromNowSkippedIsNotReplayedLater() {
    OwnJob job = ownJob();
    job.setUp("--from-now");
    job.setUp(); // That one had nothing to skip.
    job.setUp("--from-now");

    assertRefused(job::define, "left behind", "--from-now again");
  }

  private static void assertDataLoss(OwnJob job, String... words) {
    assertThat(job.awaitFailure())
        .hasMessageContainingAll(words)
        .isInstanceOfSatisfying(
            FedstreamException.class, e -> assertThat(e.code()).isEqualTo(Code.DATA_LOSS));
  }
}
