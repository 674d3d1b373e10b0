package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.join;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.cli.Run;
import io.fedstream.client.SigningKey;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What goes into an archive. {@code ArchivedRoundTest} damages one in every way. */
@Tag("slow")
class ArchiveIT extends EndToEnd {
  private String prefix = "fedstream";
  private OwnJob job;
  private Path noise;

  private void startOwnJob() throws IOException {
    noise = Files.writeString(folder.resolve("noise"), "a secret for the noise");
    job = ownJob();
    prefix = job.prefix();
    job.start("--noise-secret-file", noise.toString());
  }

  @Test
  void aRoundVerifiesAfterItsTopicsAreDeletedAndHoldsNoOtherTask() throws IOException {
    startOwnJob();
    PlainRound other = job.round("neighbour", 1);
    PlainRound round = job.round("t", 2);
    job.round("t", 1).send(0, "skipped", Model.of(50));
    round.send(0, "early", Model.of(1));
    round.start(Model.of(0));
    other.start(Model.of(0)).send(0, "outsider", Model.of(7));
    job.wire().send(round.update(0, "a", Model.of(2).bytes(), "weight", "2"));
    job.wire().send(round.chunks(1, "b", "u", Model.of(7), 2));
    round.send(1, "a", Model.of(100));
    var odd = round.update(1, "nan", Model.of(Float.NaN).bytes());
    odd.headers().add("binary", new byte[] {-1}).add("empty", null);
    job.wire().send(odd);
    other.complete().awaitEnd();
    round.complete().awaitEnd();
    byte[] result = round.awaitFile("results");
    job.stop();
    Path archive = Files.createDirectory(folder.resolve("archive"));

    Run first = archive("t", archive).assertSucceeded();
    archive("neighbour", archive).assertRefused("another archive", "round 2 of task 't'");
    archive("t", folder).assertRefused("is not empty");
    archive("t", noise).assertRefused("is a file");
    archive("t", noise.resolve("below")).assertRefused("could not write");
    var genuine = round.seen("results").get(0);
    job.wire()
        .send(new ProducerRecord<>(job.topic("results"), 0, "t", new byte[1], genuine.headers()));
    Run evidence = archive("t", folder.resolve("evidence")).assertSucceeded();
    job.trim("updates", 1);
    archive("t", folder.resolve("late")).assertRefused("cannot be archived", "pruned");
    assertThat(archive("t", archive)).isEqualTo(first);
    deleteTopics();

    assertThat(first.err()).doesNotContain("warning");
    assertThat(verify(archive).assertSucceeded().out()).contains("verified: 3 member(s)");
    assertThat(archive.resolve("result.bin")).hasBinaryContent(result);
    for (String name : names(archive)) {
      assertThat(Files.readString(archive.resolve(name), ISO_8859_1))
          .doesNotContain("neighbour", "outsider", "skipped");
    }
    assertThat(evidence.err()).contains("warning: the round does not verify");
    assertFails(verify(folder.resolve("evidence")), "is not part of the result");
    assertThat(names(folder)).noneMatch(name -> name.equals("late") || name.contains("draft"));
  }

  @Test
  void everyKindOfRoundVerifiesFromItsArchive() throws IOException {
    startOwnJob();
    Path base = Files.write(folder.resolve("base.safetensors"), Model.of(1).bytes());
    run("adam", "round", "start", "--rule", "fedAdam", "--base", base).assertSucceeded();
    finish(job.round("adam", 1));
    run("median", "round", "start", "--rule", "median", "--like", base).assertSucceeded();
    finish(job.round("median", 1));
    run("adam", "round", "start", "--rule", "fedAdam", "--like", base).assertSucceeded();
    finish(job.round("adam", 2));
    job.round("aborted", 1).start(Model.of(0)).complete().awaitEnd();
    String privacy = "\"base\": \"none\", \"privacy\": {\"clipNorm\": 1, \"noiseMultiplier\": 1}";
    finish(job.round("private", 1).start(Model.of(0), privacy));
    run("async", "round", "start", "--async", "--goal", 9, "--base", base).assertSucceeded();
    var slow = job.round("async", 1).chunks(0, "slow", "u", Model.of(4), 2);
    job.wire().send(forCurrentRound(slow.get(0)));
    job.wire().send(forCurrentRound(job.round("async", 1).update(1, "quick", Model.of(2).bytes())));
    job.round("async", 1).complete().awaitEnd();
    job.wire().send(forCurrentRound(slow.get(1)));
    job.round("async", 2).complete().awaitEnd();
    job.stop();

    for (String task : List.of("adam", "median", "aborted", "private", "async")) {
      archive(task, folder.resolve(task)).assertSucceeded();
    }
    archive("adam", folder.resolve("adam-1"), "--round", 1).assertSucceeded();
    deleteTopics();

    assertVerified("adam-1", "round 1 of task 'adam' verified: 2 member(s)");
    assertVerified("adam", "round 2 of task 'adam' verified: 2 member(s)");
    assertVerified("median", "verified: 2 member(s)");
    assertVerified("aborted", "verified: aborted with");
    assertVerified("async", "round 2 of task 'async' verified: 1 member(s)");
    assertVerified("private", "result not checked");
    assertThat(folder.resolve("adam/inputs.jsonl")).content().doesNotContain("median");
    assertThat(verify(folder.resolve("private"), "--noise-secret-file", noise).out())
        .contains("verified: 2 member(s)", "sha256");
    assertFails(verify(folder.resolve("private"), "--noise-secret-file", job.secret()), "sha256");
    Files.delete(folder.resolve("adam/manifest-1.json"));
    verify(folder.resolve("adam")).assertRefused("manifest-1.json is missing");
  }

  @Test
  void aSignatureExposesAnUpdateWhoseDigestsWereAllRewritten() throws IOException {
    Path key = folder.resolve("key");
    String roster =
        "\"roster\": [{\"client\": \"signer\", \"publicKey\": \"%s\"}, {\"client\": \"b\"}]";
    PlainRound round = newRound().start(Model.of(0), roster.formatted(SigningKey.create(key)));
    Path update = Files.write(folder.resolve("update"), Model.of(2).bytes());
    run(round.task(), "send", "--round", 1, "--client", "signer", "--key", key, update)
        .assertSucceeded();
    round.send(0, "b", Model.of(4));
    round.complete().awaitEnd();
    Path archive = folder.resolve("archive");
    archive(round.task(), archive).assertSucceeded();
    Run.fedstream("verify", "--archive", archive).assertSucceeded();

    rewrite(archive, Model.of(2).bytes(), Model.of(3).bytes());

    Run run = Run.fedstream("verify", "--archive", archive);
    assertFails(run, "client 'signer'", "BAD_SIGNATURE");
    assertThat(run.err()).doesNotContain("changed");
  }

  @Test
  void aRoundThatSawTheSecretRotateNeedsBothSecrets() throws IOException {
    startOwnJob();
    PlainRound round = job.round("t", 1).start(Model.of(0));
    String checkpoint = job.checkpoint();
    job.stop();
    Path old = Files.copy(job.secret(), folder.resolve("old"));
    job.changeSecret();
    job.from(checkpoint)
        .start("--noise-secret-file", noise.toString(), "--previous-secret-file", old.toString());
    finish(round);
    Path archive = folder.resolve("archive");
    archive("t", archive).assertSucceeded();

    run("t", "verify", "--secret-file", old, "--secret-file", job.secret()).assertSucceeded();
    verify(archive, "--secret-file", old).assertSucceeded();
    verify(archive).assertRefused("secret");
    Run.fedstream("verify", "--archive", archive, "--secret-file", old).assertRefused("secret");
  }

  /** Swaps an update for one as long, and computes every digest again as the manual gives it. */
  private static void rewrite(Path archive, byte[] before, byte[] after) throws IOException {
    byte[] values = Files.readAllBytes(archive.resolve("updates.bin"));
    List<String> lines = new ArrayList<>();
    StringBuilder digests = new StringBuilder();
    for (String text : Files.readAllLines(archive.resolve("updates.jsonl"))) {
      JsonObject line =
          JsonParser.parseString(text.replace(Sha256.of(before), Sha256.of(after)))
              .getAsJsonObject();
      int at = line.get("at").getAsInt();
      if (Arrays.equals(before, Arrays.copyOfRange(values, at, at + before.length))) {
        System.arraycopy(after, 0, values, at, after.length);
      }
      line.remove("lineSha256");
      String digest = Sha256.of(line.toString().getBytes(UTF_8));
      line.addProperty("lineSha256", digest);
      digests.append(digest);
      lines.add(line.toString());
    }
    Files.write(archive.resolve("updates.bin"), values);
    Files.write(archive.resolve("updates.jsonl"), lines);
    JsonElement contents =
        JsonParser.parseString(Files.readString(archive.resolve("archive.json")));
    contents
        .getAsJsonObject()
        .getAsJsonObject("digests")
        .addProperty("updates.jsonl", Sha256.of(digests.toString().getBytes(UTF_8)));
    Files.writeString(archive.resolve("archive.json"), contents.toString());
  }

  private static ProducerRecord<String, byte[]> forCurrentRound(
      ProducerRecord<String, byte[]> record) {
    record.headers().remove("round").add("round", "current".getBytes(UTF_8));
    record.headers().add("base", "0".getBytes(UTF_8));
    return record;
  }

  private static void finish(PlainRound round) {
    round.send(0, "a", Model.of(2));
    round.send(1, "b", Model.of(6));
    round.complete().awaitEnd();
  }

  private static List<String> names(Path folder) throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.map(entry -> entry.getFileName().toString()).toList();
    }
  }

  private static void assertFails(Run run, String... words) {
    assertThat(run.err()).contains(words);
    assertThat(run.exitCode()).isOne();
  }

  private void assertVerified(String archive, String words) {
    assertThat(verify(folder.resolve(archive)).assertSucceeded().out()).contains(words);
  }

  private void deleteTopics() {
    Stream<String> kinds = Stream.concat(Stream.of("commands", "updates"), Wire.OUTPUTS.stream());
    join(job.admin().deleteTopics(kinds.map(job::topic).toList()).all());
  }

  private Run archive(String task, Path to, Object... more) {
    return run(task, concat(more, "archive", "--to", to));
  }

  private Run verify(Path archive, Object... more) {
    return Run.fedstream(
        concat(more, "verify", "--archive", archive, "--secret-file", job.secret()));
  }

  private Run run(String task, Object... words) {
    Object[] where = {"--bootstrap", cluster.bootstrap(), "--prefix", prefix, "--task", task};
    return Run.fedstream(concat(where, words));
  }

  private static Object[] concat(Object[] last, Object... first) {
    return Stream.concat(Stream.of(first), Stream.of(last)).toArray();
  }
}
