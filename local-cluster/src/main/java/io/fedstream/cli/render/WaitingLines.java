package io.fedstream.cli.render;

import io.fedstream.Text;
import io.fedstream.proto.Event;
import io.fedstream.proto.MissingClient;
import io.fedstream.proto.RoundReport;
import io.fedstream.proto.UploadProgress;
import io.fedstream.wire.Receipts;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;

/** What a round is waiting for, one thing a line. */
public final class WaitingLines {
  private WaitingLines() {}

  public static List<String> of(Event event, Instant now) {
    RoundReport report = event.getReport();
    List<String> lines = new ArrayList<>();
    if (event.getStatus().hasDeadlineMs()) {
      Instant deadline = Instant.ofEpochMilli(event.getStatus().getDeadlineMs());
      lines.add(
          "the deadline "
              + (deadline.isAfter(now)
                  ? "is in " + span(now, deadline)
                  : "passed " + span(deadline, now) + " ago"));
    }
    report
        .getMissingOffersList()
        .forEach(holder -> lines.add("missing the offer of holder " + Text.quote(holder)));
    report
        .getMissingAnswersList()
        .forEach(holder -> lines.add("missing the answer of holder " + Text.quote(holder)));
    for (MissingClient missing : report.getMissingList()) {
      lines.add(
          "missing "
              + Text.quote(missing.getClient())
              + (missing.hasLastRejection()
                  ? ", last rejected for " + Receipts.rejection(missing.getLastRejection())
                  : ""));
    }
    addRest(lines, report.getTotalMissing() - report.getMissingCount(), "missing");
    for (UploadProgress upload : report.getUploadsList()) {
      lines.add(
          String.format(
              "uploading %s: %s of %s chunks, %s bytes, last seen %s ago",
              Text.quote(upload.getClient()),
              upload.getReceivedChunks(),
              upload.getChunks(),
              upload.getReceivedBytes(),
              span(Instant.ofEpochMilli(upload.getLastSeenMs()), now)));
    }
    addRest(lines, report.getTotalUploads() - report.getUploadsCount(), "uploading");
    lines.addAll(lanes(report));
    return lines;
  }

  static List<String> lanes(RoundReport report) {
    return report.getLanesBehindList().stream()
        .map(
            lane ->
                "the lane of partition "
                    + lane
                    + (report.getLanesBeforeCutList().contains(lane)
                        ? " has not reached the cut"
                        : " is behind, so its newest updates are not counted here"))
        .toList();
  }

  /** As in {@code 2 min 5 s}. */
  static String span(Instant from, Instant to) {
    Duration span = from.isAfter(to) ? Duration.ZERO : Duration.between(from, to);
    return span.toHours() > 0
        ? span.toHours() + " h " + span.toMinutesPart() + " min"
        : (span.toMinutes() > 0 ? span.toMinutes() + " min " : "") + span.toSecondsPart() + " s";
  }

  private static void addRest(List<String> lines, long count, String what) {
    if (count > 0) {
      lines.add("and " + count + " more " + what);
    }
  }
}
