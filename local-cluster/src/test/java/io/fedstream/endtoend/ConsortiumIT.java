package io.fedstream.endtoend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;

/** Rosters, keys and stuck rounds, from the command line. */
class ConsortiumIT extends EndToEnd {
  private final String task = SharedCluster.newTask();

  private Run run(Object... args) {
    return Run.fedstream(
        Stream.concat(
                Stream.of(args), Stream.of("--bootstrap", cluster.bootstrap(), "--task", task))
            .toArray());
  }

  private String keygen(String site) {
    return Run.fedstream("keygen", "-o", folder.resolve(site), "--client", site)
        .assertSucceeded()
        .out()
        .strip();
  }

  private Run send(String client, String key, int round, int weight, Path model) {
    return run(
        "send",
        "--round",
        round,
        "--client",
        client,
        "--key",
        folder.resolve(key),
        "--weight",
        weight,
        model);
  }

  @Test
  void aSiteCannotSpeakForAnotherReplayItselfOrExceedItsWeight() throws IOException {
    Path model = Files.write(folder.resolve("model"), Model.of(1).bytes());
    String entries = keygen("a").replace("}", ", \"maxWeight\": 10}") + ",\r\n" + keygen("b");
    Path roster =
        Files.writeString(folder.resolve("roster.json"), "\uFEFF[\r\n" + entries + "]\r\n");
    run("round", "start", "--like", model, "--roster", roster).assertSucceeded();

    assertThat(send("b", "a", 1, 1, model).err()).contains("BAD_SIGNATURE");
    assertThat(send("c", "a", 1, 1, model).err()).contains("NOT_ON_ROSTER");
    assertThat(send("a", "a", 1, 11, model).err()).contains("BAD_WEIGHT", "at most 10");
    send("a", "a", 1, 10, model).assertSucceeded();
    send("b", "b", 1, 1, model).assertSucceeded();
    PlainRound first = new PlainRound(wire(), task, 1).complete();
    Member member =
        first.awaitManifest().getMembersList().stream()
            .filter(each -> each.getClient().equals("a"))
            .findFirst()
            .orElseThrow();
    run("round", "start", "--round", 2, "--like", model, "--roster", roster).assertSucceeded();
    var sent =
        wire().log("updates", member.getPosition().getPartition()).stream()
            .filter(record -> record.offset() == member.getPosition().getOffset())
            .findFirst()
            .orElseThrow();
    var replay = new ProducerRecord<>(sent.topic(), null, sent.key(), sent.value(), sent.headers());
    replay.headers().remove("round").add("round", "2".getBytes(UTF_8));
    wire().send(replay);

    assertThat(first.next().awaitReceipts(1))
        .extracting(Receipt::getCause)
        .containsExactly(Cause.BAD_SIGNATURE);
    assertThat(first.awaitManifest().getSoftwareVersion()).matches("\\d+\\.\\d+.*");
    run("verify", "--round", 1).assertSucceeded();
  }

  @Test
  void aStuckRoundExplainsItselfAndCanBeExtended() throws IOException {
    Path model = Files.write(folder.resolve("model"), Model.of(1).bytes());
    Path roster =
        Files.writeString(
            folder.resolve("roster.json"),
            "[{\"client\": \"a\"}, {\"client\": \"b\"}, {\"client\": \"c\"}]");
    run(
            "round",
            "start",
            "--like",
            model,
            "--roster",
            roster,
            "--exclude",
            "c",
            "--deadline",
            "1h",
            "--wait-for-minimum",
            "--goal",
            2,
            "--grace",
            "1m")
        .assertSucceeded();
    wire()
        .send(new PlainRound(wire(), task, 1).chunks(null, "b", "u", Model.of(1), 4).subList(0, 3));
    run("round", "extend", "--by", "90m").assertSucceeded();

    assertThat(run("round", "status").assertSucceeded().out())
        .contains(
            "2 pending",
            "the deadline is in 2 h",
            "missing 'a'",
            "missing 'b'",
            "uploading 'b': 3 of 4 chunks",
            "last seen")
        .doesNotContain("'c'");
    assertThat(run("round", "status", "--json").out()).contains("\"receivedChunks\":3");
  }

  @Test
  void mistakesWithKeysAndRostersAreNamed() throws IOException {
    Path model = Files.write(folder.resolve("model"), Model.of(1).bytes());
    keygen("a");

    assertThat(Run.fedstream("keygen", "-o", folder.resolve("a")).err()).contains("exists already");
    assertThat(send("a", "model", 1, 1, model).err())
        .contains("no unencrypted Ed25519 private key");
    assertThat(
            run(
                    "round",
                    "start",
                    "--like",
                    model,
                    "--roster",
                    Files.writeString(folder.resolve("r"), "[]"))
                .err())
        .contains("'roster' is empty");
    assertThat(
            run(
                    "round",
                    "start",
                    "--like",
                    model,
                    "--roster",
                    Files.writeString(folder.resolve("r"), "a"))
                .err())
        .contains("a JSON list");
  }
}
