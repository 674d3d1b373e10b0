package io.fedstream.gateway.api;

import com.google.gson.JsonObject;
import io.fedstream.Text;
import io.fedstream.client.rounds.ModelChoice;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.Studies;
import io.fedstream.gateway.access.Role;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.RequestBody;
import io.fedstream.gateway.http.Route;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Serves a task's models, and takes a coordinator's. */
public final class ModelRoutes {
  private static final Duration FOR_RESULT = Duration.ofSeconds(30);

  private final TaskFeed feed;
  private final ModelFiles files;
  private final ManifestRoutes manifests;
  private final long maxBytes;

  public ModelRoutes(TaskFeed feed, ModelFiles files, ManifestRoutes manifests, long maxBytes) {
    this.feed = feed;
    this.files = files;
    this.manifests = manifests;
    this.maxBytes = maxBytes;
  }

  public List<Route> routes() {
    return List.of(
        new Route(
            "GET",
            "tasks/{task}/model",
            Route.ANYONE,
            call -> feed.current(call).thenCompose(task -> toTrainFrom(call, task.state()))),
        new Route(
            "GET",
            "tasks/{task}/models/{sha256}",
            Route.ANYONE,
            call -> feed.current(call).thenCompose(task -> named(call, task.state()))),
        new Route(
            "GET",
            "tasks/{task}/best",
            Route.ANYONE,
            call -> feed.current(call).thenCompose(task -> best(call, task.state()))),
        new Route(
            "GET",
            "tasks/{task}/rounds/{round}/request",
            Set.of(Role.HOLDER, Role.COORDINATOR),
            call -> feed.current(call).thenCompose(task -> request(call, task.state()))),
        new Route("PUT", "tasks/{task}/models", Route.COORDINATOR, this::put),
        new Route("GET", "tasks/{task}/rounds/{round}/result", Route.ANYONE, this::result));
  }

  private CompletableFuture<Reply> toTrainFrom(Call call, TaskState state) {
    ModelChoice choice =
        ModelChoice.of(state)
            .orElseThrow(
                () ->
                    Problem.notFound(
                        "task "
                            + Text.quote(call.task())
                            + " has no result, and no open round that names a base"));
    return call.after(files.named(state, choice.sha256()))
        .thenApply(file -> file.reply(call).with("Fedstream-Version", choice.version()));
  }

  private CompletableFuture<Reply> named(Call call, TaskState state) {
    String sha256 = call.variable("sha256").toLowerCase(Locale.ROOT);
    Optional<RecentBases.Base> base = feed.bases().find(state, sha256);
    Optional<TaskState.EndedRound> result =
        Stream.of(state.getNewestResult(), state.getBestResult())
            .filter(own -> own.getResult().getSha256().equals(sha256))
            .findFirst()
            .or(() -> base.flatMap(RecentBases.Base::result));
    if (!call.isCoordinator()
        && base.isEmpty()
        && result.isEmpty()
        && !state.getOpen().getStart().getBase().strip().equalsIgnoreCase(sha256)) {
      throw Problem.forbidden(
          "only a coordinator may name another model than a recent round's base, or the newest or"
              + " the best result");
    }
    return call.after(
            result
                .map(ended -> files.result(state, ended))
                .orElseGet(() -> files.named(state, sha256)))
        .thenApply(file -> file.reply(call));
  }

  private CompletableFuture<Reply> best(Call call, TaskState state) {
    TaskState.EndedRound best = Studies.best(state);
    return call.after(files.result(state, best))
        .thenApply(file -> file.reply(call).with("Fedstream-Version", best.getRound()));
  }

  private CompletableFuture<Reply> request(Call call, TaskState state) {
    TaskState.OpenRound open = state.getOpen();
    if (!open.getSecure().hasRequest() || open.getRound() != call.round().number()) {
      throw Problem.notFound(call.round() + " is not waiting for its holders");
    }
    return call.after(files.result(state, open.getSecure().getRequest()))
        .thenApply(file -> file.reply(call));
  }

  private CompletableFuture<Reply> put(Call call) {
    RequestBody body = call.body("the model", maxBytes);
    JsonObject answer = new JsonObject();
    answer.addProperty(
        "sha256", call.occupying(() -> files.put(feed.known(call.task()).state(), body)));
    return Reply.json(200, answer).now();
  }

  private CompletableFuture<Reply> result(Call call) {
    RoundId round = call.round();
    // The goal may close a round at any moment, so one that is open is waited for too.
    return feed.await(
            call,
            task ->
                TaskStates.lastEnded(task.state()) >= round.number()
                    || TaskStates.lastStarted(task.state()) < round.number(),
            call.patience(FOR_RESULT))
        .thenCompose(
            task -> call.after(files.result(task.state(), completed(call, task.state(), round))))
        .thenApply(file -> file.reply(call));
  }

  private TaskState.EndedRound completed(Call call, TaskState state, RoundId round) {
    if (TaskStates.lastStarted(state) < round.number()) {
      throw Problem.notFound(round + " has not been started");
    }
    if (state.hasDeletedThroughRound() && round.number() <= state.getDeletedThroughRound()) {
      throw Problem.notFound(round + " was deleted with its task");
    }
    TaskState.EndedRound ended =
        TaskStates.outcome(state, round.number())
            .or(() -> feed.bases().resultOf(round))
            .orElseGet(
                () -> TaskStates.outcome(call.occupying(() -> manifests.require(state, round))));
    if (ended.getCode() != Code.OK) {
      throw new Problem(
          410,
          ended.getCode(),
          round
              + " was aborted: "
              + (call.isCoordinator()
                  ? Text.printable(ended.getMessage())
                  : Redaction.ABORT_REASON));
    }
    Studies.requireResult(round, ended);
    return ended;
  }
}
