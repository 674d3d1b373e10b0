package io.fedstream.gateway.api;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import com.google.protobuf.Value;
import com.google.protobuf.util.Values;
import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.Studies;
import io.fedstream.client.rounds.TaskTable;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.wire.Draws;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Tells of a task's state, and has sites wait for its next round. */
public final class TaskRoutes {
  private enum Form {
    TRAINING_SUMMARY,
    IDLE_SUMMARY,
    REDACTED,
    FULL
  }

  private record Shown(String task, long version, Form form) {}

  private final TaskFeed feed;

  /** Every site asks for the same, and at the same moment. */
  private final Cache<Shown, byte[]> printed =
      CacheBuilder.newBuilder()
          .concurrencyLevel(1)
          .expireAfterAccess(Duration.ofMinutes(1))
          .maximumWeight(Runtime.getRuntime().maxMemory() / 16)
          .weigher((Shown key, byte[] json) -> json.length + 1_000)
          .build();

  public TaskRoutes(TaskFeed feed) {
    this.feed = feed;
  }

  public List<Route> routes() {
    return List.of(
        new Route(
            "GET", "token", Route.ANYONE, call -> Reply.json(200, call.caller().toJson()).now()),
        new Route("GET", "tasks/{task}", Route.ANYONE, this::summary),
        new Route("GET", "tasks/{task}/state", Route.ANYONE, this::state));
  }

  private CompletableFuture<Reply> summary(Call call) {
    long after = call.number("after").orElse(-1L);
    return feed.await(
            call, task -> Studies.hasTurnAfter(task.state(), after), call.patience(Duration.ZERO))
        .thenApply(
            task ->
                print(
                    task,
                    task.state().hasOpen()
                            && Draws.trains(
                                task.state().getOpen().getStart(), call.caller().client())
                        ? Form.TRAINING_SUMMARY
                        : Form.IDLE_SUMMARY));
  }

  private CompletableFuture<Reply> state(Call call) {
    Optional<Long> seen = call.number("seen");
    Optional<Long> after = call.number("after");
    return feed.await(
            call,
            task ->
                !seen.equals(Optional.of(task.version()))
                    && after.map(round -> Studies.hasTurnAfter(task.state(), round)).orElse(true),
            call.patience(Duration.ZERO))
        .thenApply(task -> print(task, call.isCoordinator() ? Form.FULL : Form.REDACTED));
  }

  private Reply print(TaskTable.Versioned task, Form form) {
    return Reply.json(
        printed
            .asMap()
            .computeIfAbsent(
                new Shown(task.state().getTask(), task.version(), form),
                key ->
                    (form == Form.FULL || form == Form.REDACTED
                            ? versioned(task, form)
                            : summaryOf(task.state(), form == Form.TRAINING_SUMMARY))
                        .toString()
                        .getBytes(UTF_8)));
  }

  private static JsonObject versioned(TaskTable.Versioned task, Form form) {
    JsonObject json = new JsonObject();
    json.addProperty("version", task.version());
    json.add("state", Reply.toJson(form == Form.FULL ? task.state() : Redaction.of(task.state())));
    return json;
  }

  private static JsonObject summaryOf(TaskState state, boolean trains) {
    TaskState.OpenRound open = state.getOpen();
    JsonArray tensors = new JsonArray();
    for (TensorDeclaration declared : PackedTensors.unpack(open.getStart()).getTensorsList()) {
      JsonArray shape = new JsonArray();
      declared.getShapeList().forEach(shape::add);
      JsonObject tensor = new JsonObject();
      tensor.addProperty("name", declared.getName());
      tensor.addProperty("dtype", declared.getDtype());
      tensor.add("shape", shape);
      tensors.add(tensor);
    }
    JsonObject json = new JsonObject();
    json.addProperty("task", state.getTask());
    json.addProperty("openRound", state.hasOpen() ? open.getRound() : null);
    json.addProperty("trains", trains);
    json.addProperty("model", ModelChoice.of(state).map(ModelChoice::sha256).orElse(null));
    json.add("config", plain(Values.of(open.getStart().getConfig())));
    json.add("tensors", tensors);
    json.addProperty(
        "deadline",
        open.hasDeadlineMs() ? Instant.ofEpochMilli(open.getDeadlineMs()).toString() : null);
    json.addProperty(
        "newestResult", state.hasNewestResult() ? state.getNewestResult().getRound() : null);
    json.addProperty("bestRound", state.hasBestResult() ? state.getBestResult().getRound() : null);
    json.addProperty("finished", TaskStates.isFinished(state));
    json.addProperty(
        "finishReason", TaskStates.finish(state).map(end -> end.getReason().name()).orElse(null));
    return json;
  }

  /** Protobuf would print 5 epochs as 5.0, which most languages then read as a float. */
  private static JsonElement plain(Value value) {
    double number = value.getNumberValue();
    return switch (value.getKindCase()) {
      case NUMBER_VALUE ->
          number == Math.rint(number) && Math.abs(number) <= 0x1p53
              ? new JsonPrimitive((long) number)
              : new JsonPrimitive(number);
      case STRING_VALUE -> new JsonPrimitive(value.getStringValue());
      case BOOL_VALUE -> new JsonPrimitive(value.getBoolValue());
      case LIST_VALUE -> {
        JsonArray list = new JsonArray();
        value.getListValue().getValuesList().forEach(element -> list.add(plain(element)));
        yield list;
      }
      case STRUCT_VALUE -> {
        JsonObject object = new JsonObject();
        value
            .getStructValue()
            .getFieldsMap()
            .forEach((name, field) -> object.add(name, plain(field)));
        yield object;
      }
      case NULL_VALUE, KIND_NOT_SET -> JsonNull.INSTANCE;
    };
  }
}
