package io.fedstream.gateway.api;

import com.google.common.util.concurrent.Striped;
import com.google.common.util.concurrent.Uninterruptibles;
import io.fedstream.Text;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.rounds.Histories;
import io.fedstream.client.rounds.Histories.History;
import io.fedstream.client.rounds.HistoryJson;
import io.fedstream.gateway.access.Role;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.Encoding;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import org.eclipse.jetty.io.Content;

/** Sends a task's history as it is made, so that its length takes no memory. */
public final class HistoryRoutes {
  /** Each holds a fetch from Kafka, and the sites of two rounds. */
  private static final int MAX_WITH_SITES = 8;

  /** So that one task's slow readers leave turns for the others. */
  private static final int MAX_WITH_SITES_OF_TASK = 3;

  private static final int STRIPES = 1_024;
  private static final Duration FOR_TURN = Duration.ofSeconds(10);
  private static final int BUFFER_BYTES = 64 << 10;

  private final Histories histories;
  private final TaskFeed feed;
  private final Semaphore withSites = new Semaphore(MAX_WITH_SITES, true);
  private final Striped<Semaphore> byTask = Striped.semaphore(STRIPES, MAX_WITH_SITES_OF_TASK);

  public HistoryRoutes(Histories histories, TaskFeed feed) {
    this.histories = histories;
    this.feed = feed;
  }

  public List<Route> routes() {
    return List.of(
        new Route(
            "GET", "tasks/{task}/history", Set.of(Role.VIEWER, Role.COORDINATOR), this::history));
  }

  private CompletableFuture<Reply> history(Call call) {
    long from = call.number("from").orElse(0L);
    Detail detail = detailOf(call);
    return feed.current(call).thenApply(task -> reply(call, task.state(), from, detail));
  }

  private static Detail detailOf(Call call) {
    String sites = call.query().getOrDefault("sites", "false");
    Detail detail =
        switch (sites.toLowerCase(Locale.ROOT)) {
          case "true" -> Detail.SITES;
          case "false" -> Detail.ROUNDS;
          default ->
              throw Problem.malformed("sites must be true or false, unlike " + Text.quote(sites));
        };
    if (detail == Detail.SITES && !call.isCoordinator()) {
      throw Problem.forbidden(
          "the token is a "
              + call.caller().role()
              + "'s, and each site's history needs a coordinator's");
    }
    return detail;
  }

  private Reply reply(Call call, TaskState state, long from, Detail detail) {
    History history = call.occupying(() -> histories.of(state, from));
    Call.Permit turn = takeTurn(call, detail);
    return new Reply(
        200,
        Map.of("Content-Type", Encoding.JSON.contentType()),
        (response, done) -> {
          OutputStream out =
              new BufferedOutputStream(Content.Sink.asOutputStream(response), BUFFER_BYTES);
          try (turn) {
            HistoryJson.write(
                action ->
                    history.forEach(
                        detail,
                        entry -> {
                          call.requireValid();
                          action.accept(entry);
                        }),
                out);
            out.close();
          } catch (IOException | RuntimeException e) {
            // The stream is left open: to close it would end the answer as if it were whole.
            done.failed(e);
            return;
          }
          done.succeeded();
        });
  }

  private Call.Permit takeTurn(Call call, Detail detail) {
    Call.Permit own = call.occupy();
    return detail == Detail.ROUNDS ? own : also(withSites, also(byTask.get(call.task()), own));
  }

  /** Gives up what is held, if no turn comes. */
  private static Call.Permit also(Semaphore turns, Call.Permit held) {
    if (!Uninterruptibles.tryAcquireUninterruptibly(turns, FOR_TURN)) {
      held.close();
      throw Problem.full("the gateway is sending as many histories with sites as it can");
    }
    return () -> {
      turns.release();
      held.close();
    };
  }
}
