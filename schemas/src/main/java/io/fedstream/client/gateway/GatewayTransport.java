package io.fedstream.client.gateway;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.protobuf.util.JsonFormat;
import io.fedstream.FedstreamException;
import io.fedstream.client.Connection;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.Progress;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.rounds.Commands;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Studies;
import io.fedstream.client.rounds.Transport;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import okhttp3.HttpUrl;
import okhttp3.MediaType;
import okhttp3.Request;
import okhttp3.RequestBody;
import org.apache.commons.io.function.Uncheck;

/** Reaches the job through a gateway, which keeps it to the token's task. */
public final class GatewayTransport implements Transport {
  private final Connection connection;
  private final GatewayHttp http;

  public GatewayTransport(Connection connection) {
    this.connection = connection;
    this.http = new GatewayHttp(connection);
  }

  @Override
  public Connection connection() {
    return connection;
  }

  @Override
  public Broker broker() {
    throw new FedstreamException(
        Code.FAILED_PRECONDITION,
        "this works on the topics, so it needs Kafka's address and not a gateway's");
  }

  @Override
  public Event ask(Command.Builder addressed, Duration patience) {
    Command command = Commands.identified(addressed);
    HttpUrl url =
        http.waitingOnce(http.url("tasks", command.getTask(), "commands"), patience).build();
    // Without defaults, since an empty roster would be taken for a mistake.
    String json =
        Uncheck.get(() -> JsonFormat.printer().omittingInsignificantWhitespace().print(command));
    RequestBody body = RequestBody.create(json, MediaType.get(Encoding.JSON.contentType()));
    return GatewayHttp.decode(
            http.send(new Request.Builder().url(url).post(body), GatewayHttp::json),
            Event.newBuilder())
        .build();
  }

  @Override
  public TaskState state(String task) {
    return stateIn(http.get(http.url("tasks", task, "state")));
  }

  @Override
  public List<TaskState> states() {
    return Stream.of(state(http.invitation().task()))
        .filter(state -> TaskStates.lastStarted(state) >= 0)
        .toList();
  }

  @Override
  public Optional<TaskState> awaitState(
      String task, Predicate<TaskState> condition, Deadline deadline) {
    HttpUrl.Builder url = http.url("tasks", task, "state");
    while (true) {
      JsonElement answer = http.get(url);
      Optional<TaskState> state = Optional.of(stateIn(answer)).filter(condition);
      if (state.isPresent() || deadline.passed()) {
        return state;
      }
      GatewayHttp.waiting(url, deadline)
          .setQueryParameter("seen", answer.getAsJsonObject().get("version").getAsString());
    }
  }

  @Override
  public TaskState awaitTurn(String task, long after, Deadline deadline) {
    HttpUrl.Builder url =
        http.url("tasks", task, "state").setQueryParameter("after", Long.toString(after));
    TaskState state;
    do {
      state = stateIn(http.get(GatewayHttp.waiting(url, deadline)));
    } while (!Studies.hasTurnAfter(state, after) && !deadline.passed());
    return state;
  }

  @Override
  public String clientId(String given) {
    return http.invitation().client();
  }

  @Override
  public Optional<Manifest> findManifest(TaskState state, RoundId round) {
    try {
      return TaskStates.lastEnded(state) < round.number()
          ? Optional.empty()
          : Optional.of(
              GatewayHttp.decode(http.get(url(round, "manifest")), Manifest.newBuilder()).build());
    } catch (GatewayHttp.Refusal e) {
      if (e.code() != Code.NOT_FOUND) {
        throw e;
      }
      return Optional.empty();
    }
  }

  @Override
  public Bytes result(RoundId round, TaskState.EndedRound ended, Spool spool, Progress progress) {
    return Download.fetch(
        http, url(round, "result"), ended.getResult().getSha256(), spool, progress);
  }

  @Override
  public Bytes request(RoundId round, TaskState.EndedRound where) {
    return Download.fetch(
        http, url(round, "request"), where.getResult().getSha256(), Spool.onHeap(), Progress.NONE);
  }

  @Override
  public String putModel(String task, Bytes model, Progress progress) {
    Formats.detect(model).layout(model);
    var body = new BytesBody("application/octet-stream", model, 0, model.size(), progress);
    Request.Builder put =
        new Request.Builder().url(http.url("tasks", task, "models").build()).put(body);
    return http.send(put, GatewayHttp::json).getAsJsonObject().get("sha256").getAsString();
  }

  @Override
  public Bytes model(String sha256, Progress progress) {
    return Download.fetch(
        http,
        http.url("tasks", http.invitation().task(), "models", sha256),
        sha256,
        Spool.inFile(),
        progress);
  }

  @Override
  public List<Receipt> receipts(RoundId round, String client) {
    return http
        .get(http.url("tasks", round.task(), "rounds", round.number(), "receipts", client))
        .getAsJsonArray()
        .asList()
        .stream()
        .map(receipt -> GatewayHttp.decode(receipt, Receipt.newBuilder()).build())
        .toList();
  }

  @Override
  public void history(String task, HistoryEntry.Detail detail, Consumer<HistoryEntry> action) {
    new HistoryDownload(http, task, detail, action).run();
  }

  @Override
  public Events eventsFromStart() {
    return new PolledEvents("start");
  }

  @Override
  public Events eventsFromNow() {
    PolledEvents events = new PolledEvents("now");
    events.poll(new Deadline(Duration.ZERO)); // Fixes what now is.
    return events;
  }

  @Override
  public void close() {
    http.close();
  }

  private HttpUrl.Builder url(RoundId round, String part) {
    return http.url("tasks", round.task(), "rounds", round.number(), part);
  }

  private static TaskState stateIn(JsonElement answer) {
    return GatewayHttp.decode(answer.getAsJsonObject().get("state"), TaskState.newBuilder())
        .build();
  }

  private final class PolledEvents implements Events {
    private final Deque<Event> fetched = new ArrayDeque<>();
    private String from;

    PolledEvents(String from) {
      this.from = from;
    }

    @Override
    public Optional<Event> next(Duration patience) {
      Deadline deadline = new Deadline(patience);
      for (boolean first = true;
          fetched.isEmpty() && (first || !deadline.passed());
          first = false) {
        poll(deadline);
      }
      return Optional.ofNullable(fetched.poll());
    }

    void poll(Deadline deadline) {
      HttpUrl.Builder url =
          http.url("tasks", http.invitation().task(), "events").setQueryParameter("from", from);
      JsonObject answer = http.get(GatewayHttp.waiting(url, deadline)).getAsJsonObject();
      answer
          .getAsJsonArray("events")
          .forEach(event -> fetched.add(GatewayHttp.decode(event, Event.newBuilder()).build()));
      from = answer.get("next").getAsString();
    }

    @Override
    public void close() {
      fetched.clear();
    }
  }
}
