package io.fedstream.endtoend;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.flink.Auditor;
import io.fedstream.format.Formats;
import io.fedstream.proto.Manifest;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;

/** A round with an early update, a duplicate in another partition and a NaN, whose mean is 3. */
class VerifyIT extends EndToEnd {
  private String prefix = "fedstream";
  private PlainRound round;

  private OwnJob playOnOwnJob() {
    OwnJob job = ownJob();
    job.start();
    prefix = job.prefix();
    play(job.round("t", 1));
    return job;
  }

  private void play(PlainRound first) {
    round = first;
    round.send(0, "early", Model.of(1));
    round.start(Model.of(0));
    round.send(0, "a", Model.of(2));
    round.send(1, "b", Model.of(6));
    round.send(1, "a", Model.of(100));
    round.send(1, "nan", Model.of(Float.NaN));
  }

  @Test
  void aTrueRoundVerifiesWithNoJobAndGivesItsResultWithoutOneClient() throws IOException {
    OwnJob job = playOnOwnJob();
    round.complete().awaitEnd();
    job.stop();
    Path without = folder.resolve("without.safetensors");
    Path otherSecret = Files.writeString(folder.resolve("other"), "not the secret of the job");

    Run trusting = run("verify").assertSucceeded();
    Run checking = run("verify", "--secret-file", job.secret()).assertSucceeded();
    run("verify", "--without", "a", "-o", without).assertSucceeded();

    assertThat(trusting.out()).contains("verified: 3 member(s)").isEqualTo(checking.out());
    assertThat(trusting.err()).contains("trusted");
    assertThat(checking.err()).hasLineCount(1).contains(round.awaitManifest().getSoftwareVersion());
    assertThat(Formats.read(without)).isEqualTo(Map.of("w", Tensor.ofFloats(Shape.of(1), 3.5f)));
    run("verify", "--secret-file", otherSecret).assertRefused("secret");
    run("verify", "--round", 2).assertRefused("no round 2");
    Wire.join(
        job.admin()
            .createPartitions(Map.of(job.topic("updates"), NewPartitions.increaseTo(8)))
            .all());
    Wire.await("more partitions")
        .until(
            () ->
                Wire.join(job.admin().describeTopics(List.of(job.topic("updates"))).allTopicNames())
                        .get(job.topic("updates"))
                        .partitions()
                        .size()
                    == 8);
    run("verify", "--secret-file", job.secret()).assertSucceeded();
    job.trim("updates", 1);
    Run pruned = run("verify", "--secret-file", job.secret());
    pruned.assertRefused("cannot be judged again", "pruned", "--archive");
    assertThat(pruned.err()).doesNotContain("retention");
  }

  @Test
  void aWrongManifestOrResultIsNamed() {
    OwnJob job = playOnOwnJob();
    round.complete().awaitEnd();
    Manifest manifest = round.awaitManifest();
    Auditor auditor = new Auditor(cluster.bootstrap(), job.prefix(), null, null);
    Manifest.Builder hidesEarly = manifest.toBuilder().removeMembers(0);
    hidesEarly.getLanesBuilder(0).setFirstOffset(manifest.getLanes(0).getStartOffset());
    Manifest.Builder heavier = manifest.toBuilder();
    heavier.getMembersBuilder(2).setWeight(9);
    Manifest.Builder otherDigest = manifest.toBuilder();
    otherDigest.getResultBuilder().setSha256("0".repeat(64));

    assertThat(auditor.verify(hidesEarly.build()))
        .containsExactly(
            "the manifest leaves out client 'early' (partition 0, offset 0, weight 1.0)");
    assertThat(auditor.verify(heavier.build()))
        .singleElement()
        .asString()
        .contains("'b'", "weight 9.0");
    assertThat(auditor.verify(manifest.toBuilder().setTotalWeight(9).build()))
        .containsExactly("the manifest's total weight is not the one that the log gives");
    assertThat(auditor.verify(otherDigest.build()))
        .singleElement()
        .asString()
        .contains("sha256 0000");

    var genuine = job.wire().log("results", 0).get(0);
    byte[] changed = genuine.value().clone();
    changed[changed.length - 1] ^= 1;
    job.wire().send(new ProducerRecord<>(job.topic("results"), 0, "t", changed, genuine.headers()));
    Run failed = run("verify");
    assertThat(failed.exitCode()).isOne();
    assertThat(failed.err()).contains("offset 1 of partition 0", "does not match the log");
  }

  @Test
  void aClientLearnsItsVerdictBeforeAndAfterTheRoundEnds() {
    play(newRound());
    for (int pass = 0; pass < 2; pass++) {
      assertThat(run("round", "status", "--client", "a").out()).contains("'a' was accepted");
      assertThat(run("round", "status", "--client", "nan").out()).contains("NOT_FINITE");
      run("round", "status", "--client", "nobody").assertRefused("no receipt", "'nobody'");
      round.complete().awaitEnd();
    }
  }

  private Run run(Object... words) {
    Stream<Object> where =
        Stream.of("--bootstrap", cluster.bootstrap(), "--prefix", prefix, "--task", round.task());
    return Run.fedstream(Stream.concat(Stream.of(words), where).toArray());
  }
}
