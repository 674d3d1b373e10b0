package io.fedstream.cli.render;

import static java.util.Comparator.comparingLong;

import io.fedstream.Text;
import io.fedstream.proto.CauseCount;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.RoundStatus;
import io.fedstream.wire.EventTypes;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Where a task stands, as a few lines. Its events may repeat, and come out of order. */
public final class TaskView {
  private static final int BAR_WIDTH = 30;
  // With these, the view fits a terminal of 24 lines.
  private static final int MAX_CAUSES = 8;
  private static final int MAX_MESSAGE_LINES = 4;
  private static final Pattern MESSAGE_LINE = Pattern.compile("(.{1,76})(?: |$)|.{76}");

  private final String task;
  private @Nullable Event newest;
  private @Nullable Event previous;
  private boolean isDeleted;

  public TaskView(String task) {
    this.task = task;
  }

  public void add(Event event) {
    if (event.getType().equals(EventTypes.DELETED)) {
      isDeleted = true;
    }
    if (!Outlooks.isOfStartedRound(event)) {
      return;
    }
    if (newest == null || event.getRound() > newest.getRound()) {
      if (newest != null && Reports.isFinal(newest)) {
        previous = newest;
      }
      newest = event;
      isDeleted = false;
    } else if (event.getRound() == newest.getRound()) {
      if (Reports.isFinal(event) || (!Reports.isFinal(newest) && stage(event) >= stage(newest))) {
        newest = event;
      }
    } else if (Reports.isFinal(event)
        && (previous == null || event.getRound() > previous.getRound())) {
      previous = event;
    }
  }

  public List<String> lines(Function<Event, Outlook> outlooks) {
    String title = "task " + Text.quote(task);
    if (newest == null || isDeleted) {
      return List.of(title + (isDeleted ? " was deleted" : ": waiting for a round's events"));
    }
    RoundStatus status = newest.getStatus();
    Outlook outlook = outlooks.apply(newest);
    List<String> lines = new ArrayList<>();
    lines.add(title + ", round " + newest.getRound() + ": " + state(status));
    lines.add("  " + progress(status, outlook.goal()));
    outlook.timeLeftInWords().ifPresent(words -> lines.add("  " + words));
    others(status).ifPresent(words -> lines.add("  " + words));
    lines.addAll(rejections(status));
    if (!newest.getReport().getLanesBehindList().isEmpty()) {
      lines.add("  waiting for the lanes of partitions " + newest.getReport().getLanesBehindList());
    }
    if (newest.hasResult()) {
      lines.add(
          "  "
              + newest.getResult().getSize()
              + " bytes of "
              + Text.printable(newest.getResult().getFormat()));
    }
    if (newest.getCode() != Code.OK) {
      MESSAGE_LINE
          .matcher(newest.getCode() + ": " + Text.printable(newest.getMessage()))
          .results()
          .limit(MAX_MESSAGE_LINES)
          .forEach(line -> lines.add("  " + line.group().stripTrailing()));
    }
    if (previous != null) {
      RoundStatus last = previous.getStatus();
      lines.add("round " + previous.getRound() + " " + state(last) + ": " + Reports.counters(last));
    }
    return lines;
  }

  private static int stage(Event event) {
    return event.getStatus().getStateValue();
  }

  private static String state(RoundStatus status) {
    return switch (status.getState()) {
      case STARTED -> "open";
      case COMPLETING -> "closing";
      default -> Reports.state(status);
    };
  }

  private static String progress(RoundStatus status, long goal) {
    long included = status.getNumInputsAggregatedAndIncluded();
    if (goal <= 0) {
      return included + " included";
    }
    int filled = (int) (BAR_WIDTH * Math.min(1, (double) included / goal));
    return String.format(
        "[%s%s] %s of %s included",
        "#".repeat(filled), "-".repeat(BAR_WIDTH - filled), included, goal);
  }

  private static Optional<String> others(RoundStatus status) {
    return Optional.of(String.join(", ", Reports.notIncluded(status))).filter(s -> !s.isEmpty());
  }

  private static List<String> rejections(RoundStatus status) {
    List<CauseCount> causes = new ArrayList<>(status.getRejectionsList());
    causes.sort(comparingLong(CauseCount::getCount).reversed());
    long total = causes.stream().mapToLong(CauseCount::getCount).sum();
    String row = "    %" + Long.toString(total).length() + "s %s";
    List<String> lines = new ArrayList<>(List.of("  " + total + " rejected"));
    causes.stream()
        .limit(MAX_CAUSES)
        .forEach(cause -> lines.add(String.format(row, cause.getCount(), cause.getCause())));
    long rest = causes.stream().skip(MAX_CAUSES).mapToLong(CauseCount::getCount).sum();
    if (rest > 0) {
      lines.add(String.format(row, rest, "for other causes"));
    }
    return lines;
  }
}
