package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.kafka.SettingsLog;
import io.fedstream.kafka.Submission;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A submission takes effect in its running job, and only once. */
@Tag("slow")
class SubmissionIT extends EndToEnd {
  @Test
  void buildingTheGraphWritesNothing() {
    OwnJob job = ownJob();
    job.define("--from-now");
    assertThat(join(job.admin().listTopics().names()))
        .noneMatch(name -> name.startsWith(job.topic("")));

    job.setUp();
    job.define("--from-now", "--partitions=3", "--max-clients=1");
    assertThat(job.wire().log("commands", 0)).hasSize(1);
    job.define("--partitions=2");
  }

  /** As when every TaskManager is lost before the first checkpoint. */
  @Test
  void aSecondAttemptKeepsTheNowOfTheFirst() {
    OwnJob job = ownJob();
    job.setUp();
    PlainRound round = job.round("t", 1);
    round.send(0, "skipped", Model.of(100));
    Submission submission = job.submission("--from-now");
    try (SettingsLog log = new SettingsLog(submission)) {
      log.takeEffect(false, 1 << 20);
    }
    job.wire().send(round.startCommand(Model.of(0)));
    round.send(0, "a", Model.of(1));

    job.submit(job.define(submission));
    job.awaitRunning();

    assertThat(job.wire().log("commands", 0)).as("two submissions and a Start").hasSize(3);
    assertThat(round.complete().awaitMembers()).containsExactly("a");
  }

  @Test
  void whereAFailoverMayHaveStateOnlyTheRunningJobRefuses() {
    OwnJob job = ownJob();
    job.setUp();
    job.trim("commands", 0);
    job.set("execution.target", "embedded").set("high-availability.type", "zookeeper");

    job.submit("--previous-secret-file", folder.resolve("deleted since").toString());

    assertThat(job.awaitFailure()).hasMessageContainingAll("was deleted", "--from-now");
  }

  @Test
  void onlyTheSubmitterNeedsThePreviousSecret() throws IOException {
    OwnJob job = ownJob();
    job.setUp();
    Path old = Files.copy(job.secret(), folder.resolve("previous"));
    job.changeSecret();
    var graph = job.define("--previous-secret-file", old.toString());
    Files.delete(old);

    job.submit(graph);
    job.awaitRunning();

    job.define(); // The new secret alone will do.
  }

  @Test
  void settingsThatHaveExpiredAreLoggedAgain() {
    OwnJob job = ownJob();
    job.start();
    job.round("t", 1).start(Model.of(0));
    job.trim("commands", 0);
    job.checkpoint();
    Wire.await("a copy of the expired settings")
        .until(() -> job.wire().log("commands", 0).size() == 1);
  }
}
