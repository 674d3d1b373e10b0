package io.fedstream.gateway.api;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/** Lists the tasks that a token may see. */
public final class TaskListRoutes {
  private final KafkaTransport kafka;
  private final Supplier<Optional<URI>> dashboard;

  public TaskListRoutes(KafkaTransport kafka, Supplier<Optional<URI>> dashboard) {
    this.kafka = kafka;
    this.dashboard = dashboard;
  }

  public List<Route> routes() {
    return List.of(new Route("GET", "tasks", Route.ANYONE, call -> list(call).now()));
  }

  private Reply list(Call call) {
    JsonArray tasks = new JsonArray();
    (call.caller().isOperator() ? kafka.states() : List.of(kafka.state(call.task())))
        .stream()
            .filter(state -> TaskStates.lastStarted(state) >= 0 && !state.getDeleted())
            .forEach(state -> tasks.add(rowOf(state)));
    JsonObject json = new JsonObject();
    json.add("tasks", tasks);
    json.addProperty(
        "dashboard",
        dashboard.get().filter(known -> call.isCoordinator()).map(URI::toString).orElse(null));
    return Reply.json(200, json);
  }

  private static JsonObject rowOf(TaskState state) {
    JsonObject json = new JsonObject();
    json.addProperty("task", state.getTask());
    json.addProperty("round", TaskStates.lastStarted(state));
    json.addProperty("running", state.hasOpen() || TaskStates.isBetweenRounds(state));
    json.addProperty(
        "bestRound", state.getStudy().hasBestRound() ? state.getStudy().getBestRound() : null);
    json.addProperty(
        "finishReason",
        TaskStates.finish(state).map(finish -> finish.getReason().name()).orElse(null));
    return json;
  }
}
