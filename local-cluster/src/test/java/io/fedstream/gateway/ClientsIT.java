package io.fedstream.gateway;

import static io.fedstream.gateway.TestGateway.model;
import static java.nio.charset.StandardCharsets.UTF_16;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.awaitility.Awaitility.await;

import com.google.common.collect.ObjectArrays;
import io.fedstream.FedstreamException;
import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.EventStream;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.client.Update;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.gateway.access.Role;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** The Java client and the command line, over TLS with a private authority. */
@ExtendWith(SharedCluster.class)
class ClientsIT {
  @TempDir static Path folder;
  private static TestCertificate certificate;
  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();

  @BeforeAll
  static void serve(Connection kafka) throws IOException {
    certificate = TestCertificate.in(folder);
    gateway = new TestGateway(kafka, (Object[]) certificate.options());
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @Test
  void theCommandLineRunsRoundsWithOnlyTheConnectionChanged() throws IOException {
    Path lead =
        Files.writeString(
            folder.resolve("lead"), gateway.token(task, "lead", Role.COORDINATOR) + "\r\n", UTF_16);
    Path site =
        Files.writeString(folder.resolve("site"), gateway.token(task, "a", Role.SITE) + "\n");
    Path base = Files.write(folder.resolve("base.safetensors"), model(300_000, 1));
    Path update = Files.write(folder.resolve("update.safetensors"), model(300_000, 3));
    Path key = folder.resolve("site.key");
    Path roster =
        Files.writeString(
            folder.resolve("roster.json"),
            "[" + Run.fedstream("keygen", "-o", key, "--client", "a").out() + "]");
    Path fetched = folder.resolve("fetched.safetensors");

    run(lead, "round", "start", "--base", base, "--roster", roster).assertSucceeded();
    run(lead, "round", "extend", "--by", "1m").assertRefused("deadline");
    String digest = run(site, "model", "get", "-o", fetched).assertSucceeded().out().strip();
    assertThat(fetched).hasSameBinaryContentAs(base);
    assertThat(run(site, "send", "--round", 1, update).err()).contains("BAD_SIGNATURE");
    assertThat(
            run(site, "send", "--key", key, "--base", digest, "--weight", 2, "--round", 1, update)
                .assertSucceeded()
                .out())
        .contains("'a' was accepted");
    assertThat(
            run(site, "send", "--key", key, "--base", digest, "--weight", 2, "--round", 1, update)
                .err())
        .contains("DUPLICATE");
    assertThat(run(site, "round", "status", "--client", "a").out()).contains("was accepted");
    assertThat(run(lead, "round", "status").out()).contains("1 included");
    run(site, "round", "complete").assertRefused("coordinator's");
    run(lead, "round", "complete").assertSucceeded();
    assertThat(run(site, "result", "--latest").stdout().toArray()).isEqualTo(model(300_000, 3));
    assertThat(run(lead, "watch", "--round", 1).assertSucceeded().out())
        .contains("started", "completed");
    assertThat(run(lead, "history").out()).isEqualTo("round  members\n    1        1\n");
    run(lead, "task", "delete").assertSucceeded();
  }

  @Test
  void historyIsTheSameOnKafka(Coordinator direct) {
    try (Coordinator lead = new Coordinator(login(gateway.url(), Role.COORDINATOR));
        Sender site = new Sender(login(gateway.url(), Role.SITE))) {
      Round round =
          lead.start(
              task, 1, Starts.like(Formats.SAFETENSORS.read(Bytes.wrap(model(1, 0)))).build());
      try (EventStream events = lead.watch()) {
        site.send(round.update("a", Bytes.wrap(model(1, 1))).withMetrics(Map.of("loss", 0.25)));
        assertThatThrownBy(() -> site.send(round.update("b", Bytes.wrap(model(1, 1)))))
            .hasMessageContaining("one client");
        round.complete();
        assertThat(
                Stream.generate(() -> events.next(Duration.ofMinutes(1)).orElseThrow().getType())
                    .takeWhile(type -> !type.equals("completed")))
            .doesNotContain("started");
      }
      lead.start(task, 2, Starts.like(Formats.SAFETENSORS.read(Bytes.wrap(model(1, 0)))).build())
          .abort("enough");
      assertThat(lead.tasks()).extracting(TaskState::getTask).containsExactly(task);
      assertThat(lead.history(task))
          .isEqualTo(direct.history(task))
          .extracting(HistoryEntry::code, HistoryEntry::members, HistoryEntry::metrics)
          .containsExactly(
              tuple(Code.OK, 1L, Map.of("loss", 0.25)), tuple(Code.ABORTED, 0L, Map.of()));
    }
  }

  @Test
  void transfersGoOnOverALinkThatKeepsBreaking(Coordinator direct) throws IOException {
    Bytes update = Bytes.wrap(model(2_000_000, 3));
    Round round =
        direct.start(task, 1, Starts.like(Formats.SAFETENSORS.read(update)).setGoal(1).build());
    try (FaultyLink link = new FaultyLink(gateway.url().getPort(), 3_000_000)) {
      Connection site = login(URI.create("https://127.0.0.1:" + link.port()), Role.SITE);
      try (Sender sender = new Sender(site);
          Coordinator reader = new Coordinator(site)) {
        assertThat(sender.deliver(round.update("a", update)).getAccepted()).isTrue();
        assertThat(reader.round(task, 1).awaitResult().bytes()).isEqualTo(update);
      }
      assertThat(link.cuts()).isGreaterThanOrEqualTo(4);
    }
  }

  @Test
  void aNewSenderSkipsWhatAnEarlierOneSent(Coordinator direct) {
    Bytes content = Bytes.wrap(model(2_000_000, 3));
    Update update =
        direct
            .start(task, 1, Starts.like(Formats.SAFETENSORS.read(content)).build())
            .update("a", content);
    Connection site = login(gateway.url(), Role.SITE);
    try (Sender first = new Sender(site)) {
      assertThatThrownBy(
              () ->
                  first.send(
                      update,
                      (done, total) -> {
                        if (done > total * 0.9) {
                          throw new IllegalStateException("stopped");
                        }
                      }))
          .hasMessage("stopped");
    }
    List<String> notes = new ArrayList<>();
    try (Sender second = new Sender(site, notes::add)) {
      assertThat(second.deliver(update).getAccepted()).isTrue();
    }
    assertThat(notes).singleElement().asString().startsWith("resuming: skipped");
    assertThat(direct.round(task, 1).complete().bytes()).isEqualTo(content);
  }

  @Test
  void aConnectionThatIsNotSafeIsRefusedInWords() throws IOException {
    Path token = Files.writeString(folder.resolve("token"), gateway.token(task, "a", Role.SITE));
    BiFunction<Object, Object[], Run> list =
        (url, more) ->
            Run.fedstream(
                ObjectArrays.concat(
                    new Object[] {"task", "list", "--url", url, "--token-file", token},
                    more,
                    Object.class));
    Object[] trusting = {"--ca-file", certificate.authority()};
    list.apply(gateway.url(), new Object[0]).assertRefused("no trusted authority");
    list.apply("https://localhost:" + gateway.url().getPort(), trusting)
        .assertRefused("another name");
    list.apply(gateway.url(), new Object[] {"--ca-file", token}).assertRefused("no certificate");
    list.apply(gateway.url(), new Object[] {"--bootstrap", "127.0.0.1:1"}).assertRefused("--url");
    assertThatThrownBy(() -> Connection.to("http://gateway.invalid"))
        .hasMessageContaining("https://");
    Run.fedstream("gateway", "--host", "0.0.0.0").assertRefused("--tls-cert", "--behind-proxy");
    Path other = TestCertificate.in(Files.createDirectory(folder.resolve("other"))).key();
    Run.fedstream("gateway", "--tls-cert", certificate.chain(), "--tls-key", other)
        .assertRefused("is not that of");
  }

  @Test
  void aRenewedCertificateIsTakenUp(Connection kafka, @TempDir Path own) throws IOException {
    try (TestGateway renewing =
        new TestGateway(kafka, (Object[]) TestCertificate.in(own).options())) {
      Connection site =
          login(renewing.url(), Role.SITE)
              .withCertificateAuthority(TestCertificate.in(own).authority());
      try (Coordinator reader = new Coordinator(site)) {
        await()
            .atMost(Duration.ofMinutes(1))
            .ignoreException(FedstreamException.class)
            .until(() -> reader.state(task).getTask().equals(task));
      }
    }
  }

  private Connection login(URI url, Role role) {
    return Connection.to(url.toString())
        .withToken(gateway.token(task, "a", role))
        .withCertificateAuthority(certificate.authority());
  }

  private Run run(Path token, Object... words) {
    Object[] where = {
      "--url",
      gateway.url(),
      "--token-file",
      token,
      "--ca-file",
      certificate.authority(),
      "--task",
      task
    };
    return Run.fedstream(ObjectArrays.concat(words, where, Object.class));
  }
}
