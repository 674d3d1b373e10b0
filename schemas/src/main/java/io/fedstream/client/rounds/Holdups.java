package io.fedstream.client.rounds;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.MissingClient;
import io.fedstream.proto.RoundReport;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.stream.Stream;

/** Says what a round is waiting for, to someone whose wait has run out. */
public final class Holdups {
  /** Not the caller's timeout, which may be too short for any answer. */
  private static final Duration PATIENCE = Duration.ofSeconds(5);

  private Holdups() {}

  /** Empty if no report comes soon: the job or Kafka is down, or the caller may not ask. */
  public static Optional<String> find(Function<Duration, Event> report) {
    // On its own thread, since each step of a command may take that long.
    FutureTask<Event> asking = new FutureTask<>(() -> report.apply(PATIENCE));
    Thread thread = new Thread(asking, "fedstream-report");
    thread.setDaemon(true);
    thread.start();
    try {
      return describe(asking.get(PATIENCE.toMillis(), TimeUnit.MILLISECONDS));
    } catch (ExecutionException e) {
      return e.getCause() instanceof FedstreamException refusal && refusal.code() == Code.NOT_FOUND
          ? Optional.of("it has not been started")
          : Optional.empty();
    } catch (TimeoutException e) {
      return Optional.empty();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    } finally {
      asking.cancel(/* mayInterruptIfRunning= */ true);
    }
  }

  /** As in {@code no offer from holder 'a'}. */
  public static String ofHolders(String what, List<String> holders) {
    return "no "
        + what
        + " from "
        + (holders.size() == 1 ? "holder " : "holders ")
        + Names.some(holders.stream().map(Text::quote), holders.size());
  }

  private static Optional<String> describe(Event event) {
    List<String> unanswered = event.getReport().getMissingAnswersList();
    return switch (event.getStatus().getState()) {
      case STARTED -> Optional.of(describeOpen(event));
      case COMPLETING ->
          Optional.of(
              "it is closed, and "
                  + (unanswered.isEmpty()
                      ? "the job is finishing it"
                      : "has " + ofHolders("answer", unanswered)));
      default -> Optional.empty();
    };
  }

  private static String describeOpen(Event event) {
    RoundReport report = event.getReport();
    List<String> parts = new ArrayList<>();
    parts.add(event.getStatus().getNumInputsAggregatedAndIncluded() + " included");
    if (report.getMissingOffersCount() > 0) {
      parts.add(ofHolders("offer", report.getMissingOffersList()));
    }
    if (report.getTotalMissing() > 0) {
      Stream<String> missing = report.getMissingList().stream().map(Holdups::name);
      parts.add("missing " + Names.some(missing, report.getTotalMissing()));
    }
    if (report.getTotalUploads() > 0) {
      Stream<String> senders = report.getUploadsList().stream().map(u -> Text.quote(u.getClient()));
      parts.add("unfinished uploads of " + Names.some(senders, report.getTotalUploads()));
    }
    if (report.getLanesBehindCount() > 0) {
      parts.add("the job is behind on " + report.getLanesBehindCount() + " partition(s)");
    }
    return String.join("; ", parts);
  }

  private static String name(MissingClient missing) {
    return Text.quote(missing.getClient())
        + (missing.hasLastRejection()
            ? " (rejected for " + missing.getLastRejection().getCause() + ")"
            : "");
  }
}
