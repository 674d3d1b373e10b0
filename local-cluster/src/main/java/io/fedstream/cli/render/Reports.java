package io.fedstream.cli.render;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.protobuf.Message;
import io.fedstream.Text;
import io.fedstream.client.Round;
import io.fedstream.proto.ClientRange;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.ExportOutcome;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.PrivacySpent;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.ResultSummary;
import io.fedstream.proto.RoundStatus;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.EventTypes;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The job's messages, each on one line. */
public final class Reports {
  public static final String ONLY_SCORES = "it took only scores, so it has no result";

  private Reports() {}

  /** As the job writes it when told to use JSON. */
  public static String json(Message message) {
    return new String(Encoding.JSON.encode(message), UTF_8);
  }

  /** The event's own fields, and those of the outlook that are known. */
  public static String json(Event event, Outlook outlook) {
    JsonObject object = JsonParser.parseString(json(event)).getAsJsonObject();
    // As in proto3 JSON, 64-bit integers are strings.
    if (outlook.goal() > 0) {
      object.addProperty("goal", Long.toString(outlook.goal()));
    }
    outlook
        .timeLeft()
        .ifPresent(left -> object.addProperty("timeLeftMs", Long.toString(left.toMillis())));
    return object.toString();
  }

  public static String json(Round round) {
    JsonObject started = new JsonObject();
    started.addProperty("task", round.task());
    started.addProperty("round", round.number());
    return started.toString();
  }

  /** {@code repeat} is empty outside a study. */
  public static String started(Round round, Repeat repeat) {
    return round
        + " started"
        + (repeat.hasLastRound()
            ? ", in a study that trains up to round " + repeat.getLastRound()
            : "");
  }

  /** Of a round that did not abort. */
  public static String outcome(Manifest manifest) {
    return counters(manifest.getStatus())
        + "; "
        + (manifest.hasResult() ? result(manifest.getResult()) : ONLY_SCORES);
  }

  public static boolean isFinal(Event event) {
    return event.getType().equals(EventTypes.COMPLETED)
        || event.getType().equals(EventTypes.ABORTED);
  }

  public static String state(RoundStatus status) {
    return status.getState().name().toLowerCase(Locale.ROOT);
  }

  public static String counters(RoundStatus status) {
    List<String> parts = new ArrayList<>();
    parts.add(status.getNumInputsAggregatedAndIncluded() + " included");
    parts.addAll(notIncluded(status));
    addIfAny(
        parts,
        status.getRejectionsList().stream().mapToLong(count -> count.getCount()).sum(),
        status.getRejectionsList().stream()
            .map(count -> count.getCause() + " " + count.getCount())
            .collect(joining(", ", "rejected (", ")")));
    return String.join(", ", parts);
  }

  static List<String> notIncluded(RoundStatus status) {
    List<String> parts = new ArrayList<>();
    addIfAny(parts, status.getNumClientsPending(), "pending");
    addIfAny(parts, status.getNumClientsFailed(), "failed");
    addIfAny(parts, status.getNumInputsDiscarded(), "discarded");
    addIfAny(parts, status.getNumClientsAborted(), "cut off");
    return parts;
  }

  public static String result(ResultSummary result) {
    return result.getSize() + " bytes of " + result.getFormat() + ", sha256 " + result.getSha256();
  }

  public static String privacy(PrivacySpent spent) {
    return String.format(
        Locale.ROOT,
        "the task has spent epsilon %.4g at delta %.3g, in %d round(s)",
        spent.getEpsilon(),
        spent.getDelta(),
        spent.getRounds());
  }

  public static String export(ExportOutcome outcome) {
    String message = Text.printable(outcome.getMessage());
    return outcome.getCode() == Code.OK
        ? "exported to "
            + Text.printable(outcome.getPath())
            + (message.isEmpty() ? "" : "; " + message)
        : "the export failed: " + message;
  }

  public static String clients(ClientRange range) {
    return "clients " + range.getFirst() + " to " + (range.getFirst() + range.getCount() - 1);
  }

  public static String event(Event event, Outlook outlook) {
    List<String> details = new ArrayList<>();
    if (event.getCode() != Code.OK) {
      details.add(event.getCode() + ": " + Text.printable(event.getMessage()));
    } else if (event.getType().equals(EventTypes.STARTED) && !event.getMessage().isEmpty()) {
      details.add(Text.printable(event.getMessage()));
    }
    if (event.getClients().getCount() > 0) {
      details.add(clients(event.getClients()));
    }
    if (event.hasStatus() && event.getStatus().getState() != RoundStatus.State.COMPLETING) {
      details.add(counters(event.getStatus()));
    }
    details.addAll(WaitingLines.lanes(event.getReport()));
    if (event.getType().equals(EventTypes.EXTENDED)) {
      details.add("the deadline is " + Instant.ofEpochMilli(event.getStatus().getDeadlineMs()));
    }
    if (event.getType().equals(EventTypes.EXPORTED)) {
      details.add(export(event.getExport()));
    }
    if (event.hasResult()) {
      details.add(result(event.getResult()));
    } else if (event.getType().equals(EventTypes.COMPLETED)) {
      details.add(ONLY_SCORES);
    }
    if (event.hasFinish()) {
      details.add(
          event.getFinish().getReason() + ": " + Text.printable(event.getFinish().getMessage()));
    }
    if (outlook.goal() > 0) {
      details.add("goal " + outlook.goal());
    }
    outlook.timeLeftInWords().ifPresent(details::add);
    return Text.printable(event.getTask())
        + (event.hasRound() ? " round " + event.getRound() : "")
        + " "
        + Text.printable(event.getType())
        + (details.isEmpty() ? "" : ": " + String.join("; ", details));
  }

  private static void addIfAny(List<String> parts, long count, String label) {
    if (count > 0) {
      parts.add(count + " " + label);
    }
  }
}
