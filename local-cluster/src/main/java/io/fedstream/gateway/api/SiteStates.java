package io.fedstream.gateway.api;

import com.google.common.collect.Maps;
import com.google.common.collect.Streams;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import io.fedstream.Text;
import io.fedstream.gateway.api.SiteRecords.Site;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.spec.ClientNumbers;
import io.fedstream.wire.Draws;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Works out where each site stands in a task's open round. */
final class SiteStates {
  private static final int MAX_LISTED = 1_000;

  private enum State {
    SENT,
    SCORED,
    REJECTED,
    WAITING,
    NOT_DRAWN,
    NOT_ADMITTED,
    UNKNOWN,
    IDLE
  }

  private record Row(String client, Site site, State state, boolean isMissing) {}

  private final TaskState task;
  private final Start start;
  private final long round;
  private final Set<String> roster;
  private final Set<String> excluded;
  private final Set<String> invited;
  private final RoundStatus status;
  private final long numbered;
  private final List<Row> rows;

  /** {@code status} is the open round's newest, or the default instance. */
  SiteStates(TaskState task, RoundStatus status, Map<String, Site> heard, Set<String> invited) {
    this.task = task;
    this.start = task.getOpen().getStart();
    this.round = task.getOpen().getRound();
    this.roster =
        start.getRosterList().stream().map(Participant::getClient).collect(Collectors.toSet());
    this.excluded = Set.copyOf(start.getExcludeList());
    this.invited = invited;
    this.status = status;
    long counted =
        status.getNumClientsCompleted()
            + status.getNumClientsFailed()
            + status.getNumClientsPending();
    this.numbered = start.hasClients() ? Math.max(start.getClients(), counted) : 0;
    Stream<String> numbers =
        LongStream.range(0, Math.min(numbered, MAX_LISTED)).mapToObj(Long::toString);
    Stream<String> current = Maps.filterValues(heard, site -> !wasDeleted(site)).keySet().stream();
    this.rows =
        Streams.concat(roster.stream(), numbers, invited.stream(), current)
            .distinct()
            .map(client -> rowOf(client, heard.getOrDefault(client, Site.UNHEARD)))
            .toList();
  }

  /** How many have an accepted receipt for what the open round takes. */
  long sent() {
    return rows.stream().filter(row -> row.state() == State.SENT).count();
  }

  /** The list is cut, and has the missing first. The counts are whole. */
  JsonObject toJson() {
    JsonArray sites = new JsonArray();
    rows.stream()
        .sorted(Comparator.comparing((Row row) -> !row.isMissing()).thenComparing(Row::client))
        .limit(MAX_LISTED)
        .forEach(row -> sites.add(toJson(row)));
    JsonObject json = new JsonObject();
    json.addProperty("totalSites", rows.size());
    json.addProperty("totalMissing", totalMissing());
    json.add("sites", sites);
    return json;
  }

  /** Only the job's count knows of clients that a coordinator has closed. */
  private long totalMissing() {
    long missing =
        start.hasClients()
            ? numbered
                - rows.stream()
                    .filter(row -> isExpected(row.client(), row.site()) && !row.isMissing())
                    .count()
            : rows.stream().filter(Row::isMissing).count();
    boolean isCounted =
        status.getState() == RoundStatus.State.STARTED && (start.hasClients() || !roster.isEmpty());
    return isCounted ? Math.min(missing, status.getNumClientsPending()) : missing;
  }

  private boolean isExpected(String client, Site site) {
    if (start.hasClients()) {
      return ClientNumbers.isAmong(client, numbered);
    }
    // Without a roster any id may join, but one that has only ever been rejected is not expected.
    return !start.hasAsync()
        && (!roster.isEmpty() || invited.contains(client) || site.hasCounted());
  }

  private boolean wasDeleted(Site site) {
    return task.hasDeletedThroughRound() && site.newestRound() <= task.getDeletedThroughRound();
  }

  private Row rowOf(String client, Site site) {
    State state = stateOf(client, site);
    boolean isAwaited =
        state == State.REJECTED
            ? site.rejection().filter(last -> !last.receipt().getClosesClient()).isPresent()
            : state == State.SCORED || state == State.WAITING;
    return new Row(client, site, state, isAwaited && isExpected(client, site));
  }

  private State stateOf(String client, Site site) {
    boolean takesOnlyScores = start.getResolved().getScoresOnly();
    if (!task.hasOpen()) {
      return State.IDLE;
    }
    if (takesOnlyScores ? site.hasScored(round) : site.hasSent(round)) {
      return State.SENT;
    }
    if (excluded.contains(client) || !(roster.isEmpty() || roster.contains(client))) {
      return State.NOT_ADMITTED;
    }
    if (!Draws.includes(start.getResolved().getDraw(), client)) {
      return State.NOT_DRAWN;
    }
    if (start.getReceipts().equalsIgnoreCase("rejections")) {
      return State.UNKNOWN;
    }
    boolean wasRejected =
        site.rejection()
            .map(SiteRecords.Rejection::receipt)
            .filter(last -> last.hasRound() && last.getRound() == round)
            .filter(last -> last.getScore() == takesOnlyScores)
            .isPresent();
    if (wasRejected) {
      return State.REJECTED;
    }
    return site.hasScored(round) ? State.SCORED : State.WAITING;
  }

  private static JsonObject toJson(Row row) {
    JsonObject json = new JsonObject();
    json.addProperty("client", row.client());
    json.addProperty("state", row.state().name());
    json.addProperty("missing", row.isMissing());
    json.add("lastRejection", row.site().rejection().map(SiteStates::toJson).orElse(null));
    return json;
  }

  private static JsonObject toJson(SiteRecords.Rejection rejection) {
    Receipt receipt = rejection.receipt();
    JsonObject json = new JsonObject();
    json.addProperty("round", receipt.hasRound() ? receipt.getRound() : null);
    json.addProperty("score", receipt.getScore());
    json.addProperty(
        "cause",
        (receipt.getCause() == Cause.NO_CAUSE ? receipt.getCode() : receipt.getCause()).name());
    json.addProperty("message", Text.printable(receipt.getMessage()));
    json.addProperty("time", rejection.time().toString());
    return json;
  }
}
