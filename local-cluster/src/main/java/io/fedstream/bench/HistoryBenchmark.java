package io.fedstream.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.Connection;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.rounds.HistoryJson;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.format.Format;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Role;
import java.io.ByteArrayInputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.io.function.Uncheck;
import org.jspecify.annotations.Nullable;

/**
 * Times the history of a long study: in a new process of the command line, and from a gateway with
 * a small heap in a process of its own.
 */
public final class HistoryBenchmark implements AutoCloseable {
  public static final int ROUNDS = 2_000;
  public static final int SITES = 100;

  /** What the launcher gives each of the two commands, but for the gateway's heap. */
  private static final List<String> FOR_HISTORY =
      List.of("-XX:-UsePerfData", "-XX:MaxRAMPercentage=50", "-XX:TieredStopAtLevel=1");

  private static final List<String> FOR_GATEWAY =
      List.of("-XX:-UsePerfData", "-Xmx256m", "-XX:+UseParallelGC", "-XX:NewRatio=7");

  private static final Pattern READY = Pattern.compile("ready: gateway (\\S+).*");

  private final HttpClient http =
      HttpClient.newBuilder()
          .version(HttpClient.Version.HTTP_1_1)
          .proxy(HttpClient.Builder.NO_PROXY)
          .build();
  private final Path scratch;
  private final Connection kafka;
  private final Workload workload;
  private final int rounds;
  private final LongStudy study;
  private @Nullable Process gateway;
  private String url = "";
  private String token = "";

  public HistoryBenchmark(LocalCluster cluster, Format format, int sites, int rounds) {
    this.scratch = cluster.scratch();
    this.kafka = cluster.connection().withTimeout(Duration.ofMinutes(5));
    this.workload = Workload.of("tiny", sites, Shapes.even(1, 40), format);
    this.rounds = rounds;
    this.study = new LongStudy(workload, rounds);
  }

  public List<Figure> run(int runs, Consumer<String> notes) {
    study.play(kafka, notes);
    Map<String, Supplier<Cost>> subjects = new LinkedHashMap<>();
    subjects.put("a new process, as a table", () -> timeCommand(this::checkTable));
    subjects.put("a new process, as JSON", () -> timeCommand(this::checkJson, "--json"));
    subjects.put(
        "a new process, as JSON with sites",
        () -> timeCommand(this::checkJson, "--json", "--sites"));
    subjects.put("a gateway that has just started", this::timeNewGateway);
    subjects.put("that gateway again", () -> timeRequest(""));
    subjects.put("that gateway, with sites", this::timeLastRequest);
    Iterator<List<Cost>> costs = new Turns(runs).of(List.copyOf(subjects.values())).iterator();
    return subjects.keySet().stream()
        .map(subject -> Figure.of("history", workload, subject, costs.next()).withRounds(rounds))
        .toList();
  }

  @Override
  public void close() {
    if (gateway != null) {
      gateway.destroyForcibly().onExit().join();
    }
  }

  private Cost timeCommand(Consumer<byte[]> check, String... options) {
    return time(
        check,
        () -> {
          Process process =
              start(FOR_HISTORY, "history", List.of("--task", LongStudy.TASK), List.of(options));
          byte[] out = Uncheck.get(process.getInputStream()::readAllBytes);
          process.onExit().join();
          return out;
        });
  }

  /** From the first request, which follows its {@code ready} at once. */
  private Cost timeNewGateway() {
    gateway = start(FOR_GATEWAY, "gateway", List.of("--port=0"), List.of("--data-dir=" + scratch));
    url = ChildJvm.awaitReady(gateway, READY);
    // The first gateway creates the topic of tokens. Its run is one of those that warm up.
    if (token.isEmpty()) {
      try (Invitations invitations = new Invitations(kafka)) {
        token = invitations.invite(LongStudy.TASK, "bench", Role.COORDINATOR, Duration.ofHours(1));
      }
    }
    return timeRequest("");
  }

  private Cost timeLastRequest() {
    Cost cost = timeRequest("?sites=true");
    close();
    return cost;
  }

  private Cost timeRequest(String query) {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(url + "/v1/tasks/" + LongStudy.TASK + "/history" + query))
            .header("Authorization", "Bearer " + token)
            .build();
    return time(
        this::checkJson,
        () -> http.sendAsync(request, HttpResponse.BodyHandlers.ofByteArray()).join().body());
  }

  private Process start(
      List<String> javaOptions, String command, List<String> own, List<String> more) {
    return ChildJvm.start(
        Stream.concat(
                javaOptions.stream(), Stream.of("-Dfedstream.log=" + scratch.resolve("child.log")))
            .toList(),
        Stream.of(List.of(command, "--bootstrap", kafka.bootstrap()), own, more)
            .flatMap(List::stream)
            .toList());
  }

  private static Cost time(Consumer<byte[]> check, Supplier<byte[]> read) {
    List<byte[]> answer = new ArrayList<>();
    Cost cost = Cost.of(() -> answer.add(read.get()));
    check.accept(answer.get(0));
    return cost;
  }

  private void checkJson(byte[] json) {
    List<HistoryEntry> history = new ArrayList<>();
    Uncheck.run(() -> HistoryJson.read(new ByteArrayInputStream(json), history::add));
    if (!study.isWhole(history)) {
      throw new IllegalStateException("the history is not whole");
    }
  }

  private void checkTable(byte[] table) {
    // With its heading, and the round that takes only scores.
    if (new String(table, UTF_8).lines().count() != rounds + 2) {
      throw new IllegalStateException("the table is not whole");
    }
  }
}
