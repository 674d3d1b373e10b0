package io.fedstream.gateway.api;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.gson.JsonObject;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicView;
import io.fedstream.client.rounds.KafkaTransport;
import io.fedstream.client.rounds.TaskTable;
import io.fedstream.gateway.access.Invitation;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Role;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.gateway.http.Waiters;
import io.fedstream.gateway.proto.Grant;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.Sha256;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Tells a coordinator what its open round waits for, and where each site stands. It all comes from
 * the views, so that a page which is left open sends the job no command.
 */
public final class ProgressRoutes {
  /** Beyond the longest wait. */
  private static final Duration REMEMBERED = Duration.ofMinutes(10);

  private static final int MAX_TASKS = 10_000;
  private static final int VERSION_DIGITS = 16;

  private record Subject(String task) {}

  private record Counted(long round, RoundStatus status) {}

  private final TaskFeed feed;
  private final TopicView receipts;
  private final Invitations invitations;
  private final Waiters waiters;
  private final SiteRecords sites = new SiteRecords();
  private final Cache<String, Counted> counts =
      CacheBuilder.newBuilder().maximumSize(MAX_TASKS).build();

  /** A task's entry goes with any news of it, which is how a wait notices. */
  private final Cache<String, Object> unchanged =
      CacheBuilder.newBuilder().expireAfterAccess(REMEMBERED).build();

  public ProgressRoutes(
      KafkaTransport kafka, TaskFeed feed, Invitations invitations, Waiters waiters) {
    this.feed = feed;
    this.receipts = kafka.receiptTable().view();
    this.invitations = invitations;
    this.waiters = waiters;
    kafka.taskTable().view().listen(record -> changed(Records.key(record)));
    receipts.listen(this::noteReceipt);
    feed.events()
        .listen(
            record ->
                Records.decode(record, Event.getDefaultInstance()).ifPresent(this::noteEvent));
    invitations
        .view()
        .listen(
            record ->
                Records.decode(record, Grant.getDefaultInstance())
                    .ifPresent(grant -> changed(grant.getTask())));
  }

  public List<Route> routes() {
    return List.of(new Route("GET", "tasks/{task}/progress", Route.COORDINATOR, this::progress));
  }

  private CompletableFuture<Reply> progress(Call call) {
    Deadline deadline = new Deadline(call.patience(Duration.ZERO));
    return feed.current(call)
        .thenCompose(
            unused -> {
              receipts.catchUp();
              feed.events().catchUp();
              return whenChanged(call, deadline);
            });
  }

  private CompletableFuture<Reply> whenChanged(Call call, Deadline deadline) {
    Object mark = unchanged.asMap().computeIfAbsent(call.task(), task -> new Object());
    JsonObject json = describe(feed.known(call.task()));
    // Of the content, so that it means the same to every gateway.
    String version = Sha256.of(json.toString().getBytes(UTF_8)).substring(0, VERSION_DIGITS);
    if (!version.equals(call.query().get("seen")) || deadline.passed()) {
      json.addProperty("version", version);
      return Reply.json(200, json).now();
    }
    return call.await(
            new Subject(call.task()),
            () -> Optional.of(mark).filter(old -> !old.equals(unchanged.getIfPresent(call.task()))),
            deadline.remaining())
        .thenCompose(
            news -> whenChanged(call, news.isPresent() ? deadline : new Deadline(Duration.ZERO)));
  }

  private JsonObject describe(TaskTable.Versioned versioned) {
    TaskState task = versioned.state();
    List<Invitation> tokens = invitations.valid(task.getTask()).toList();
    RoundStatus status =
        Optional.ofNullable(counts.getIfPresent(task.getTask()))
            .filter(counted -> task.hasOpen() && counted.round() == task.getOpen().getRound())
            .map(Counted::status)
            .orElse(RoundStatus.getDefaultInstance());
    SiteStates states =
        new SiteStates(
            task,
            status,
            sites.of(task.getTask()),
            tokens.stream()
                .filter(one -> one.role() == Role.SITE)
                .map(Invitation::client)
                .collect(Collectors.toSet()));
    JsonObject json = states.toJson();
    json.addProperty("stateVersion", versioned.version());
    json.addProperty("openRound", task.hasOpen() ? task.getOpen().getRound() : null);
    // Receipts are ahead of events, but a round may send none for what it accepts.
    json.addProperty(
        "included", Math.max(states.sent(), status.getNumInputsAggregatedAndIncluded()));
    json.addProperty("closing", status.getStateValue() > RoundStatus.State.STARTED_VALUE);
    json.addProperty("invitations", tokens.size());
    return json;
  }

  private void noteReceipt(ConsumerRecord<byte[], byte[]> record) {
    Records.decode(record, Receipt.getDefaultInstance())
        .ifPresent(
            receipt -> {
              sites.add(receipt, Instant.ofEpochMilli(record.timestamp()));
              changed(receipt.getTask());
            });
  }

  private void noteEvent(Event event) {
    Counted known = counts.getIfPresent(event.getTask());
    if (event.getStatus().getStateValue() >= RoundStatus.State.STARTED_VALUE
        && (known == null || event.getRound() >= known.round())) {
      counts.put(event.getTask(), new Counted(event.getRound(), event.getStatus()));
      changed(event.getTask());
    }
  }

  private void changed(String task) {
    unchanged.invalidate(task);
    waiters.wake(new Subject(task));
  }
}
