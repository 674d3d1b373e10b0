package io.fedstream.gateway;

import static io.fedstream.gateway.TestGateway.model;
import static io.fedstream.gateway.TestGateway.start;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.cluster.Child;
import io.fedstream.proto.Manifest;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A gateway with a heap of 256 MB in a process of its own, which is killed, as is its broker. */
class OutagesInterop {
  private static final String TASK = "t";
  private static final int ELEMENTS = 135_000_000;

  @TempDir Path folder;
  private int children;

  @Test
  @Tag("long")
  void aGigabyteGoesOnAfterAKillAndACutAndCountsOnce() throws IOException {
    Bytes update = largeUpdate();
    long length = update.size();
    try (Child up =
        Child.fedstream(
            folder.resolve("up"),
            List.of(
                "-Xmx5g",
                "-XX:+UseParallelGC",
                "-XX:+UseTransparentHugePages",
                "-Djava.io.tmpdir=" + folder),
            "up",
            "--kafka-port=0",
            "--web-port=0",
            "--gateway-port=0",
            "--partitions=1",
            "-Dexecution.checkpointing.interval=1h")) {
      String bootstrap = up.awaitReady();
      Api site;
      String upload;
      long acknowledged;
      try (Child first = gateway(bootstrap)) {
        URI url = URI.create(first.awaitReady());

        new Api(url, invite(bootstrap, "coordinator"))
            .command(TASK, start(1, ELEMENTS, ", 'rule': 'sum'").replace("float32", "float64"))
            .is(200);
        site = new Api(url, invite(bootstrap, "site"));
        upload = site.begin(length, "task", TASK, "round", 1, "sha256", Sha256.of(update));
        acknowledged = site.patch(upload, 0, body(update.slice(0, 300_000_001))).is(204).offset();
        try (Socket unusedCut =
            site.open(
                "PATCH",
                upload,
                length - acknowledged,
                update.slice(acknowledged, 150_000_000),
                part(acknowledged))) {
          first.kill();
        }
      }
      try (Child second = gateway(bootstrap)) {
        site = site.at(URI.create(second.awaitReady()));
        long afterKill = site.head(upload).is(200).offset();
        assertThat(afterKill).isBetween(acknowledged + 1, acknowledged + 150_000_000);
        site.open(
                "PATCH",
                upload,
                length - afterKill,
                update.slice(afterKill, 150_000_000),
                part(afterKill))
            .close();
        Api resumed = site;
        await()
            .atMost(Duration.ofMinutes(2))
            .until(() -> resumed.head(upload).offset() == afterKill + 150_000_000);
        site.patch(
                upload,
                afterKill + 150_000_000,
                body(update.slice(afterKill + 150_000_000, length - afterKill - 150_000_000)))
            .is(204);
        site.get(upload + "/receipt?wait=300").is(200);

        Connection lead =
            Connection.to(site.url().toString())
                .withToken(invite(bootstrap, "coordinator"))
                .withTimeout(Duration.ofMinutes(5));
        try (Coordinator coordinator = new Coordinator(lead);
            Result result = coordinator.round(TASK, 1).complete()) {
          Manifest manifest = coordinator.round(TASK, 1).awaitManifest();
          assertThat(manifest.getMembersCount()).isOne();
          assertThat(manifest.getRejectedList()).isEmpty();
          long values = 8L * ELEMENTS;
          assertThat(result.bytes().slice(result.bytes().size() - values, values))
              .isEqualTo(update.slice(length - values, values));
        }
      }
    }
  }

  @Test
  void withoutItsBrokerAGatewayAsksSitesToComeBack() throws IOException {
    int port = Child.freePort();
    String bootstrap = "127.0.0.1:" + port;
    Supplier<Child> cluster =
        () ->
            Child.fedstream(
                folder.resolve("up-" + children++),
                Child.QUICK_START,
                "up",
                "--kafka-port=" + port,
                "--web-port=0",
                "--gateway-port=0",
                "--data-dir=" + folder.resolve("data"));
    byte[] update = model(1, 1);
    try (Child up = cluster.get();
        Child gateway = gateway(bootstrap)) {
      URI url = URI.create(gateway.awaitReady());
      up.awaitReady();
      new Api(url, invite(bootstrap, "coordinator"))
          .command(TASK, start(1, 1, ", 'goal': 1"))
          .is(200);
      Api site = new Api(url, invite(bootstrap, "site"));
      String upload = site.begin(update.length, "task", TASK, "round", 1);
      String[] expecting = {"Expect", "100-continue"};
      try (Socket underWay =
          site.open(
              "PUT",
              "tasks/t/rounds/1/update",
              update.length,
              Bytes.wrap(new byte[0]),
              expecting)) {
        assertThat(Api.statusLine(underWay)).contains("100");
        up.kill();
        underWay.getOutputStream().write(update);
        var answers =
            List.of(
                site.sendLater("GET", "tasks/t", BodyPublishers.noBody()),
                site.sendLater(
                    "PUT",
                    "tasks/t/rounds/1/update",
                    BodyPublishers.ofByteArray(new byte[20_000_000])),
                site.sendLater("PATCH", upload, BodyPublishers.ofByteArray(update), part(0)));
        for (var answer : answers) {
          assertThat(answer.join().is(503).header("Retry-After")).containsOnlyDigits();
          assertThat(answer.join().text()).doesNotContain(bootstrap);
        }
        assertThat(Api.statusLine(underWay)).contains("503");
      }
      try (Child again = cluster.get()) {
        again.awaitReady();
        await().atMost(Duration.ofMinutes(2)).until(() -> site.head(upload).status() == 200);
        site.patch(upload, update, 0, update.length).is(204);
        site.get("tasks/t/rounds/1/receipt").is(200);
      }
    }
  }

  private Child gateway(String bootstrap) {
    return Child.fedstream(
        folder.resolve("gateway-" + children++),
        Stream.concat(
                Child.FEW_HOT_LOOPS.stream(),
                Stream.of("-Xmx256m", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"))
            .toList(),
        "gateway",
        "--port=0",
        "--bootstrap=" + bootstrap,
        "--data-dir=" + folder);
  }

  private static String invite(String bootstrap, String role) {
    return Run.fedstream(
            "invite", "--bootstrap", bootstrap, "--task", TASK, "--client", role, "--role", role)
        .assertSucceeded()
        .out()
        .strip();
  }

  private static String[] part(long offset) {
    return new String[] {Api.PART[0], Api.PART[1], "Upload-Offset", Long.toString(offset)};
  }

  private static HttpRequest.BodyPublisher body(Bytes bytes) {
    int step = 1 << 20;
    return BodyPublishers.ofByteArrays(
        () ->
            LongStream.iterate(0, from -> from < bytes.size(), from -> from + step)
                .mapToObj(from -> bytes.slice(from, Math.min(step, bytes.size() - from)).toArray())
                .iterator());
  }

  /** No two pages are alike, so a part in the wrong place would show. */
  private static Bytes largeUpdate() {
    String header =
        "{\"w\":{\"dtype\":\"F64\",\"shape\":[%d],\"data_offsets\":[0,%d]}}"
            .formatted(ELEMENTS, 8L * ELEMENTS);
    byte[] padded = (header + " ".repeat(-header.length() & 7)).getBytes(UTF_8);
    byte[] size =
        ByteBuffer.allocate(Long.BYTES)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(padded.length)
            .array();
    return Bytes.joined(
        List.of(
            Bytes.wrap(size),
            Bytes.wrap(padded),
            Bytes.computed(
                8L * ELEMENTS,
                1 << 18,
                (page, index) ->
                    ByteBuffer.wrap(page)
                        .order(ByteOrder.LITTLE_ENDIAN)
                        .asDoubleBuffer()
                        .put(
                            new SplittableRandom(index)
                                .doubles(page.length / Double.BYTES)
                                .toArray()))));
  }
}
