package io.fedstream.endtoend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.round.proto.Marker;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Only the job's own markers, in their own place and turn, move a round. */
@Tag("slow")
class MarkersIT extends EndToEnd {
  @Test
  void forgedAndCopiedMarkersChangeNothing() {
    OwnJob job = ownJob();
    job.start();
    Wire wire = job.wire();
    PlainRound first = job.round("t", 1).start(Model.of(0));
    first.send(0, "a", Model.of(1));
    first.complete().awaitResult();
    PlainRound second = first.next().start(Model.of(0));
    second.send(0, "a", Model.of(2));

    wire.readUntil("tasks", () -> wire.seen("tasks"), all -> all.size() >= 3);
    var genuine = List.of(markers(wire, 0), markers(wire, 1));
    for (int partition = 0; partition < 2; partition++) {
      assertThat(genuine.get(partition)).as("two Starts, a Complete and a base").hasSize(4);
      var start = genuine.get(partition).get(2);
      wire.send(copy(wire, start, partition, completeAfter(start)));
      for (var marker : genuine.get(partition)) {
        wire.send(copy(wire, marker, partition, marker.value()));
        wire.send(copy(wire, marker, 1 - partition, marker.value()));
      }
    }

    assertThat(second.status().getState()).isEqualTo(RoundStatus.State.STARTED);
    second.send(0, "b", Model.of(4));
    second.send(1, "c", Model.of(6));
    assertThat(second.complete().awaitResult().floats("w")).containsExactly(4);
    assertThat(second.awaitMembers()).containsExactly("a", "b", "c");
    assertThat(wire.log("results", 0)).hasSize(2);
    assertThat(wire.readUntil("receipts", () -> wire.seen("receipts"), all -> all.size() >= 14))
        .map(record -> PlainRound.parse(Receipt.parser(), record.value()))
        .filteredOn(receipt -> receipt.getCause() == Cause.BAD_HEADER)
        .as("two that were forged, and eight in the other partition")
        .hasSize(10)
        .allMatch(receipt -> receipt.getMessage().contains("signature"));
    assertThat(job.restarts()).isZero();
  }

  @Test
  void afterFromNowOldMarkersAreVoidAndRoundNumbersStillRise() {
    OwnJob job = ownJob();
    job.start();
    Wire wire = job.wire();
    PlainRound old = job.round("t", 5).start(Model.of(0));
    old.send(0, "a", Model.of(1));
    old.complete().awaitEnd();
    job.stop();

    job.start("--from-now");
    var firstMarker = markers(wire, 0).get(0);
    wire.send(copy(wire, firstMarker, 0, firstMarker.value()));
    wire.send(old.startCommand(Model.of(0)));
    assertThat(old.awaitEvent("refused").getMessage()).contains("only rise", "5");
    PlainRound next = old.next().start(Model.of(0));
    next.send(0, "a", Model.of(2));
    assertThat(next.complete().awaitResult().floats("w")).containsExactly(2);
  }

  @Test
  void aCommandThatPosesAsTheJobsOwnIsRefusedAndBlocksNoRestart() {
    OwnJob job = ownJob();
    job.setUp();
    PlainRound round = job.round("t", 1);
    var posing = round.startCommand(Model.of(0));
    posing.headers().add("fedstream-mac", "x".getBytes(UTF_8));
    job.wire().send(posing);

    job.start();
    assertThat(round.awaitEvent("refused").getMessage()).contains("signature");
  }

  @Test
  void theSecretIsInNoLogAndOnNoDashboardPage() throws IOException {
    PlainRound round = newRound().start(Model.of(0));
    round.send(0, "a", Model.of(1));
    round.complete().awaitResult();

    List<String> pages = new ArrayList<>(List.of("/config", "/jobmanager/config"));
    for (JsonElement job :
        JsonParser.parseString(page("/jobs")).getAsJsonObject().getAsJsonArray("jobs")) {
      String path = "/jobs/" + job.getAsJsonObject().get("id").getAsString();
      List.of("", "/config", "/plan", "/exceptions").forEach(part -> pages.add(path + part));
    }
    StringBuilder dashboard = new StringBuilder();
    for (String path : pages) {
      dashboard.append(page(path));
    }
    String log = log();
    assertThat(dashboard.toString().contains("Check headers")).as("these are its pages").isTrue();
    assertThat(log.contains("Check headers")).as("this is its log").isTrue();

    String secret = Files.readString(cluster.secretFile()).strip();
    byte[] bytes = secret.getBytes(UTF_8);
    for (String form :
        List.of(
            secret,
            HexFormat.of().formatHex(bytes),
            Base64.getEncoder().withoutPadding().encodeToString(bytes))) {
      assertThat(dashboard.toString().contains(form)).as("the dashboard shows it").isFalse();
      assertThat(log.contains(form)).as("the log shows it").isFalse();
    }
  }

  private String page(String path) throws IOException {
    try (InputStream in = cluster.dashboard().resolve(path).toURL().openStream()) {
      return new String(in.readAllBytes(), UTF_8);
    }
  }

  private static List<ConsumerRecord<String, byte[]>> markers(Wire wire, int partition) {
    return wire.log("updates", partition).stream()
        .filter(record -> Wire.header(record, "fedstream-mac") != null)
        .toList();
  }

  /** The marker that the job itself would write next, if Complete came. */
  private static byte[] completeAfter(ConsumerRecord<String, byte[]> start) {
    Marker marker = PlainRound.parse(Marker.parser(), start.value());
    Command complete =
        marker.getCommand().toBuilder().setComplete(Complete.getDefaultInstance()).build();
    return marker.toBuilder()
        .setPredecessorOffset(marker.getCommandOffset())
        .setCommandOffset(marker.getCommandOffset() + 1)
        .setCommand(complete)
        .build()
        .toByteArray();
  }

  private static ProducerRecord<String, byte[]> copy(
      Wire wire, ConsumerRecord<String, byte[]> marker, int partition, byte[] value) {
    return new ProducerRecord<>(
        wire.topic("updates"), partition, marker.key(), value, marker.headers());
  }
}
