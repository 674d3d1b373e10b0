package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.render.LiveLines;
import io.fedstream.cli.render.Outlook;
import io.fedstream.cli.render.Outlooks;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.render.StudyLines;
import io.fedstream.cli.render.TaskView;
import io.fedstream.client.Coordinator;
import io.fedstream.client.EventStream;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.TaskStates;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "watch",
    sortOptions = false,
    description = {
      "Show a task live, or print the job's events.",
      "The live view needs --task and a terminal. Otherwise each event, past and new, is a line.",
      "It ends with the round that --round names, at a --timeout that is given, or on Ctrl-C."
    })
public final class WatchCommand extends RemoteCommand {
  private static final Duration TICK = Duration.ofMillis(200);
  private static final Duration FOR_EVER = Duration.ofDays(36_500);

  private final Set<String> namedTransactions = new HashSet<>();

  @Option(names = "--task", paramLabel = "NAME", description = "Default: all tasks.")
  @Nullable String task;

  @Option(names = "--round", paramLabel = "N", description = "Default: all rounds.")
  @Nullable Long round;

  @Option(names = "--from-now", description = "Leave out past events.")
  boolean fromNow;

  @Option(names = "--json", description = "Print each event as JSON.")
  boolean json;

  @Override
  public void run() {
    if (round != null && task == null) {
      throw FedstreamException.invalid("--round needs --task");
    }
    try (Coordinator coordinator = new Coordinator(connection());
        EventStream events = fromNow ? coordinator.watch() : coordinator.watchFromStart()) {
      boolean ended =
          (task != null && isLive()) ? show(task, coordinator, events) : print(coordinator, events);
      if (!ended && round != null && task != null) {
        String holdups = coordinator.round(task, round).waitingFor().map(": "::concat).orElse("");
        throw new FedstreamException(
            Code.DEADLINE_EXCEEDED, "round " + round + " did not end before the timeout" + holdups);
      }
    }
  }

  private boolean isLive() {
    return !json && terminal.outIsScreen() && !"dumb".equals(System.getenv("TERM"));
  }

  private boolean print(Coordinator coordinator, EventStream events) {
    Outlooks outlooks = new Outlooks(coordinator::state, terminal::note);
    return follow(
        events,
        event -> {
          Outlook outlook = outlooks.of(event, Instant.now());
          terminal.print(json ? Reports.json(event, outlook) : Reports.event(event, outlook));
          outlooks.noteFinish(event);
          if (!json) {
            printBest(event, outlooks.known(event.getTask()));
          }
          explainWait(event, terminal::note);
        },
        () -> {});
  }

  private boolean show(String task, Coordinator coordinator, EventStream events) {
    LiveLines screen = new LiveLines(terminal);
    Outlooks outlooks = new Outlooks(coordinator::state, screen::note);
    TaskView view = new TaskView(task);
    return follow(
        events,
        event -> {
          view.add(event);
          outlooks.noteFinish(event);
          explainWait(event, screen::note);
        },
        () -> {
          List<String> lines = new ArrayList<>(view.lines(e -> outlooks.of(e, Instant.now())));
          lines.addAll(StudyLines.of(outlooks.known(task)));
          screen.draw(lines);
        });
  }

  /** Only the present best is known, so past events go without it. */
  private void printBest(Event event, TaskState state) {
    if ((event.hasFinish() || event.getType().equals(EventTypes.STARTED))
        && event.getRound() == TaskStates.lastStarted(state)) {
      StudyLines.best(state)
          .ifPresent(line -> terminal.print(Text.printable(event.getTask()) + ": " + line));
    }
  }

  /** The job knows only that a lane is behind, and Kafka whether a transaction is why. */
  private void explainWait(Event event, Consumer<String> notes) {
    if (event.getReport().getLanesBehindCount() > 0) {
      OpenTransactions.of(connection()).stream().filter(namedTransactions::add).forEach(notes);
    }
  }

  /** Ticks at intervals, and once more at the end. False if the time ran out. */
  private boolean follow(EventStream events, Consumer<Event> listener, Runnable tick) {
    Duration allowed = timeout == null ? FOR_EVER : timeout;
    long start = System.nanoTime();
    Duration nextTick = TICK;
    boolean ended = false;
    for (Duration passed = Duration.ZERO;
        !ended && passed.compareTo(allowed) <= 0;
        passed = Duration.ofNanos(System.nanoTime() - start)) {
      if (passed.compareTo(nextTick) >= 0) {
        tick.run();
        nextTick = passed.plus(TICK);
      }
      Duration patience = Collections.min(List.of(allowed, nextTick)).minus(passed);
      Optional<Event> event = events.next(patience).filter(this::isWanted);
      event.ifPresent(listener);
      ended = round != null && event.filter(Reports::isFinal).isPresent();
    }
    tick.run();
    return ended;
  }

  private boolean isWanted(Event event) {
    return (task == null || task.equals(event.getTask()))
        && (round == null || (event.hasRound() && round == event.getRound()));
  }
}
