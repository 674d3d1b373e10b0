package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.PrivacySpent;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What an operator does over months: prune, delete, pause, rotate and recover. */
@Tag("slow")
class HousekeepingIT extends EndToEnd {
  private static final Model ZERO = Model.of(0);
  private static final String ADAM =
      "\"tensorRules\": [{\"pattern\": \"*\", \"rule\": {\"fedAdam\": {}}}]";
  private static final String FROM_ZEROS = "\"base\": \"none\"";
  private static final String BUDGET =
      "\"privacy\": {\"clipNorm\": 1, \"noiseMultiplier\": 1, \"maxEpsilon\": 7}";

  private static Run run(OwnJob job, Object... args) {
    return Run.fedstream(
        Stream.concat(
                Stream.of(args),
                Stream.of("--bootstrap", job.bootstrap(), "--prefix", job.prefix()))
            .toArray());
  }

  private Coordinator coordinator(OwnJob job) {
    return closeLater(new Coordinator(Connection.to(job.bootstrap()).withPrefix(job.prefix())));
  }

  private static Manifest finish(PlainRound round, String... settings) {
    round.start(ZERO, settings).send(0, "a", Model.of(1));
    return round.complete().awaitManifest();
  }

  /** Round 1 gives the best result, round 2 the newest, and round 3 is open. */
  private static TaskState beginStudy(OwnJob job, Coordinator coordinator) {
    PlainRound first =
        job.round("study", 1)
            .start(ZERO, "\"goal\": 1", "\"repeat\": {\"lastRound\": 9, \"metric\": \"fit\"}");
    first.send(0, "a", Model.of(7));
    first.next().score("a", 0.5).send(0, "a", Model.of(8));
    return await("the third round")
        .until(() -> coordinator.state("study"), state -> state.getOpen().getRound() == 3);
  }

  private static long startOffset(OwnJob job, String kind) {
    TopicPartition partition = new TopicPartition(job.topic(kind), 0);
    return join(job.admin()
            .listOffsets(Map.of(partition, OffsetSpec.earliest()))
            .partitionResult(partition))
        .offset();
  }

  @Test
  void pruneDeletesClosedRoundsOnceACheckpointIsPastThemAndNeverAnOpenRound() {
    OwnJob job = ownJob();
    job.start();
    finish(job.round("t", 1));
    PlainRound open = job.round("t", 2);
    var chunks = open.chunks(0, "slow", "u", Model.of(5), 2);
    long needed = job.wire().send(chunks.get(0)).offset();
    open.start(ZERO);
    finish(job.round("other", 1));

    assertThat(run(job, "prune").assertSucceeded().out())
        .contains("deleted 0 record(s)", "checkpoint");
    job.from(job.checkpoint());
    await("the job's report")
        .untilAsserted(
            () ->
                assertThat(run(job, "prune", "--dry-run").out())
                    .contains(
                        "partition 0: would delete " + needed + " ",
                        "round 2 of task 't' is open"));
    assertThat(startOffset(job, "updates")).isZero();
    run(job, "prune").assertSucceeded();
    assertThat(startOffset(job, "updates")).isEqualTo(needed);

    job.stop();
    job.start();
    job.wire().send(chunks.get(1));
    assertThat(open.complete().awaitResult().floats("w")).containsExactly(5);
    run(job, "verify", "--task", "t").assertSucceeded();
  }

  @Test
  void prunedCommandsStillTieTheTopicsToTheSecret() {
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1).start(ZERO);
    job.wire().send(Stream.generate(() -> round.command("\"status\": {}")).limit(100).toList());
    round.status();
    Coordinator coordinator = coordinator(job);
    job.from(job.checkpoint());
    await("the job's report")
        .until(() -> coordinator.planPruning().commands().get(0).count() > 100);
    run(job, "prune", "--commands").assertSucceeded();
    job.stop();

    assertThat(startOffset(job, "commands")).isGreaterThan(100);
    job.changeSecret();
    assertRefused(job::define, "another secret");
  }

  @Test
  void aDeletedTaskLeavesTheListAndGoesOnFromItsLastNumber() {
    OwnJob job = ownJob();
    job.start();
    finish(job.round("kept", 1));
    job.round("old", 4).start(ZERO);
    await("the list")
        .untilAsserted(
            () ->
                assertThat(run(job, "task", "list").out())
                    .contains("kept: the newest result is of round 1", "old: round 4 is open"));

    assertThat(run(job, "task", "delete", "--task", "old").err()).contains("still open");
    run(job, "task", "delete", "--task", "old", "--abort").assertSucceeded();

    assertThat(run(job, "task", "list").out()).contains("kept").doesNotContain("old");
    finish(job.round("old", 5));
    await("the list")
        .untilAsserted(
            () ->
                assertThat(run(job, "task", "list").out())
                    .contains("old: the newest result is of round 5"));
  }

  @Test
  void theBestAndNewestModelsAndTheStateOutliveRetention(MiniCluster flink) {
    OwnJob job = ownJob();
    job.start();
    TaskState study = beginStudy(job, coordinator(job));
    Manifest first = finish(job.round("t", 1), ADAM, FROM_ZEROS);
    Coordinator coordinator = coordinator(job);
    coordinator.round("t", 1).awaitResult();
    long original = coordinator.state("t").getNewestResult().getResultPosition().getOffset();
    configureResults(job, "compact", 1); // Everything is old, and Kafka does not race the test.

    await("a copy")
        .until(
            () -> {
              job.checkpoint();
              return firstOffset(coordinator) > original;
            });
    configureResults(job, "delete", 3_600_000);
    Dashboard dashboard = new Dashboard(join(flink.getRestAddress()));
    await("the margin")
        .until(
            () -> {
              job.checkpoint();
              return dashboard.gauge(job.id(), "Needed_updates.retentionMarginSeconds");
            },
            margin -> margin > 3000 && margin <= 3600);
    join(
        job.admin()
            .deleteRecords(
                Map.of(
                    new TopicPartition(job.topic("results"), 0),
                    RecordsToDelete.beforeOffset(original + 1)))
            .all());

    assertThat(coordinator(job).round("study", 1).awaitResult().sha256())
        .isEqualTo(study.getBestResult().getResult().getSha256());

    assertThat(coordinator(job).newestResult("t").orElseThrow().sha256())
        .isEqualTo(first.getResult().getSha256());
    assertThat(finish(job.round("t", 2), ADAM))
        .returns(Code.OK, Manifest::getCode)
        .returns(first.getState().getSha256(), Manifest::getPreviousStateSha256);
  }

  private static long firstOffset(Coordinator coordinator) {
    return Stream.of(
            coordinator.state("t").getNewestState(),
            coordinator.state("t").getNewestResult(),
            coordinator.state("study").getBestResult())
        .mapToLong(file -> file.getResultPosition().getOffset())
        .min()
        .orElseThrow();
  }

  private static void configureResults(OwnJob job, String policy, long retentionMs) {
    var changes =
        Stream.of(
                new ConfigEntry("cleanup.policy", policy),
                new ConfigEntry("retention.ms", Long.toString(retentionMs)))
            .map(entry -> new AlterConfigOp(entry, AlterConfigOp.OpType.SET))
            .toList();
    join(
        job.admin()
            .incrementalAlterConfigs(
                Map.of(
                    new ConfigResource(ConfigResource.Type.TOPIC, job.topic("results")), changes))
            .all());
  }

  @Test
  void theSecretIsRotatedInMidRoundAndTheOldOneThenClosesNothing() throws IOException {
    OwnJob job = ownJob();
    job.start();
    job.from(job.checkpoint());
    PlainRound round = job.round("t", 1).start(ZERO);
    round.send(0, "a", Model.of(1));
    job.stop();
    Path old = Files.copy(job.secret(), folder.resolve("old"));
    job.changeSecret();
    job.setUp("--previous-secret-file", old.toString());

    job.start();
    var start = job.wire().log("updates", 0).get(0);
    long copied =
        job.wire()
            .send(
                new ProducerRecord<>(
                    job.topic("updates"), 0, start.key(), start.value(), start.headers()))
            .offset();
    round.send(1, "b", Model.of(3));

    assertThat(round.complete().awaitResult().floats("w")).containsExactly(2);
    job.wire()
        .readUntil(
            "a receipt for the marker with the old secret",
            () ->
                job.wire().seen("receipts").stream()
                    .map(record -> PlainRound.parse(Receipt.parser(), record.value()))
                    .toList(),
            receipts ->
                receipts.stream()
                    .anyMatch(
                        receipt ->
                            receipt.getPosition().getOffset() == copied
                                && receipt.getMessage().contains("signature is wrong")));
    job.stop();
    Path second = Files.copy(job.secret(), folder.resolve("second"));
    job.changeSecret();
    job.withoutState().start("--previous-secret-file", second.toString());
    assertThat(finish(round.next()).getPreviousRound())
        .as("after a replay under a third secret")
        .isEqualTo(1);
    Files.write(job.secret(), Files.readAllBytes(old));
    assertRefused(job::define, "was retired");
    assertRefused(() -> job.define("--from-now"), "was retired");
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void roundNumbersBudgetAndOptimiserSurviveLostStateAndMorePartitions(int partitions)
      throws IOException {
    String noise =
        Files.writeString(folder.resolve("noise"), "a noise secret for the test").toString();
    OwnJob job = ownJob();
    job.start("--noise-secret-file", noise);
    Manifest adam = finish(job.round("adam", 1), ADAM, FROM_ZEROS);
    double spent = finish(job.round("private", 1), BUDGET, FROM_ZEROS).getPrivacy().getEpsilon();
    Coordinator coordinator = coordinator(job);
    TaskState study = beginStudy(job, coordinator);
    job.round("adam", 2).start(ZERO);
    await("the announcements")
        .until(
            () ->
                coordinator.state("adam").getOpen().getRound() == 2
                    && coordinator.state("private").hasPrivacy());
    job.stop();
    job.trim("updates", 0);
    job.trim("commands", 0);

    job.start(
        "--from-now", "--partitions", Integer.toString(partitions), "--noise-secret-file", noise);

    assertRefused(() -> coordinator.round("adam", 2).awaitResult(), "left the round behind");
    assertThat(refusal(job.round("adam", 2))).contains("only rise");
    Manifest next = finish(job.round("adam", 3), ADAM);
    assertThat(next.getLanesList()).hasSize(partitions);
    assertThat(next.getBaseSha256()).isEqualTo(adam.getResult().getSha256());
    assertThat(next.getPreviousStateSha256()).isEqualTo(adam.getState().getSha256());
    await("the round's end").until(() -> coordinator.state("adam").getLastEnded().getRound() == 3);
    run(job, "verify", "--task", "adam").assertSucceeded();
    await("the study's end").until(() -> TaskStates.isFinished(coordinator.state("study")));
    job.round("study", 4)
        .start(ZERO, "\"goal\": 1", "\"repeat\": {\"lastRound\": 9, \"metric\": \"fit\"}")
        .score("a", 0.25)
        .send(0, "a", Model.of(9));
    assertThat(
            await("the round after")
                .until(() -> coordinator.state("study"), state -> state.getOpen().getRound() == 5)
                .getBestResult())
        .isEqualTo(study.getBestResult());
    run(job, "verify", "--task", "study").assertSucceeded();

    assertThat(refusal(job.round("private", 2), "\"reset\": [\"privacy\"]"))
        .contains("has a privacy budget");
    assertThat(finish(job.round("private", 3), BUDGET).getPrivacy())
        .returns(2L, PrivacySpent::getRounds)
        .matches(now -> now.getEpsilon() > spent);
    assertThat(refusal(job.round("private", 4), BUDGET)).contains("its privacy budget is 7");
  }

  private static String refusal(PlainRound round, String... settings) {
    round.wire().send(round.startCommand(ZERO, settings));
    return round.awaitEvent("refused").getMessage();
  }
}
