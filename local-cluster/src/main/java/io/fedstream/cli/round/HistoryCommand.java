package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.client.Coordinator;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.rounds.HistoryJson;
import io.fedstream.history.HistoryCsv;
import io.fedstream.history.HistoryTable;
import io.fedstream.history.TensorBoardFolder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "history",
    sortOptions = false,
    description = "Show each round of a task that has ended, with its metrics and scores.")
public final class HistoryCommand extends RemoteCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--sites", description = "Give each site's metrics and scores.")
  boolean sites;

  @Option(names = "--json", description = "Print one JSON list.")
  boolean json;

  @Option(names = "--csv", description = "Print CSV.")
  boolean csv;

  @Option(
      names = "--tensorboard",
      paramLabel = "DIR",
      description = "Write events for TensorBoard there, in place of any that it wrote before.")
  @Nullable Path tensorBoard;

  private long rounds;

  @Override
  public void run() {
    if (json && csv) {
      throw FedstreamException.invalid("--json and --csv both print to stdout, so give only one");
    }
    TensorBoardFolder events = tensorBoard == null ? null : new TensorBoardFolder(tensorBoard);
    try (Coordinator coordinator = new Coordinator(connection())) {
      print(action -> read(coordinator, events == null ? action : action.andThen(events::add)));
    }
    if (rounds == 0) {
      terminal.note("no round of task " + Text.quote(task) + " has ended");
    } else if (events != null) {
      events.write();
      terminal.note(
          "wrote "
              + rounds
              + " round(s) for TensorBoard to "
              + Text.quote(String.valueOf(tensorBoard)));
    }
  }

  private void read(Coordinator coordinator, Consumer<HistoryEntry> action) {
    coordinator.history(
        task, sites ? Detail.SITES : Detail.ROUNDS, action.andThen(round -> rounds++));
  }

  private void print(Consumer<Consumer<HistoryEntry>> history) {
    if (json) {
      terminal.write(out -> HistoryJson.write(history, out));
      terminal.print("");
    } else if (csv) {
      List<HistoryEntry> all = new ArrayList<>();
      history.accept(all::add);
      HistoryCsv form =
          new HistoryCsv(terminal.outIsScreen() ? Text::printable : name -> name, terminal::note);
      terminal.write(sites ? out -> form.writeSites(all, out) : out -> form.writeRounds(all, out));
    } else if (tensorBoard != null) {
      history.accept(round -> {});
    } else {
      HistoryTable table = new HistoryTable();
      history.accept(table::add);
      terminal.write(out -> table.write(out, terminal::note));
    }
  }
}
