package io.fedstream.gateway.api;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Tells of rounds that have ended. */
public final class ManifestRoutes {
  /** As objects, against its serialised size. */
  private static final int GROWTH = 8;

  private final KafkaTransport kafka;
  private final TaskFeed feed;
  private final Cache<RoundId, Manifest> manifests =
      CacheBuilder.newBuilder()
          .concurrencyLevel(1)
          .expireAfterAccess(Duration.ofMinutes(10))
          .maximumWeight(Runtime.getRuntime().maxMemory() / 8 / GROWTH)
          .weigher((RoundId round, Manifest manifest) -> manifest.getSerializedSize())
          .build();

  public ManifestRoutes(KafkaTransport kafka, TaskFeed feed) {
    this.kafka = kafka;
    this.feed = feed;
  }

  public List<Route> routes() {
    return List.of(
        new Route("GET", "tasks/{task}/rounds/{round}/manifest", Route.ANYONE, this::manifest));
  }

  /** One read serves all who ask at once, and only one manifest is read at a time. */
  Optional<Manifest> find(TaskState state, RoundId round) {
    Manifest known = manifests.getIfPresent(round);
    if (known != null || TaskStates.lastEnded(state) < round.number()) {
      return Optional.ofNullable(known);
    }
    return Optional.ofNullable(
        manifests
            .asMap()
            .computeIfAbsent(round, key -> kafka.findManifest(state, round).orElse(null)));
  }

  Manifest require(TaskState state, RoundId round) {
    return find(state, round)
        .orElseThrow(
            () ->
                Problem.notFound(
                    round
                        + (TaskStates.lastEnded(state) < round.number()
                            ? " has not ended"
                            : " has not been started, or Kafka has no manifest of it")));
  }

  private CompletableFuture<Reply> manifest(Call call) {
    RoundId round = call.round();
    return feed.current(call)
        .thenApply(task -> call.occupying(() -> require(task.state(), round)))
        .thenApply(
            manifest ->
                Reply.json(
                    call.isCoordinator()
                        ? manifest
                        : Redaction.of(manifest, call.caller().client())));
  }
}
