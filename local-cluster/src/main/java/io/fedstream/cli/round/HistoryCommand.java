package io.fedstream.cli.round;

import com.google.gson.GsonBuilder;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.client.Coordinator;
import io.fedstream.client.HistoryEntry;
import io.fedstream.proto.Code;
import java.util.List;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "history",
    sortOptions = false,
    description = "Show each round of a task that has ended, oldest first.")
public final class HistoryCommand extends RemoteCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--json", description = "Print one JSON list.")
  boolean json;

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(connection())) {
      List<HistoryEntry> rounds = coordinator.history(task);
      if (json) {
        terminal.print(new GsonBuilder().disableHtmlEscaping().create().toJson(rounds));
      } else if (rounds.isEmpty()) {
        terminal.note("no round of task " + Text.quote(task) + " has ended");
      } else {
        rounds.forEach(round -> terminal.print(describe(round)));
      }
    }
  }

  private static String describe(HistoryEntry round) {
    String metrics =
        round.metrics().entrySet().stream()
            .map(metric -> ", " + Text.printable(metric.getKey()) + " " + metric.getValue())
            .collect(Collectors.joining());
    return "round "
        + round.round()
        + ": "
        + (round.code() == Code.OK
            ? round.members() + " member(s)" + metrics
            : "aborted with " + round.code());
  }
}
