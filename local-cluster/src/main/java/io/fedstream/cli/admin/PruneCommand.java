package io.fedstream.cli.admin;

import com.google.gson.Gson;
import io.fedstream.Text;
import io.fedstream.cli.ClusterCommand;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Pruning;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "prune",
    sortOptions = false,
    description = {
      "Delete the updates that neither an open round nor the newest checkpoint needs.",
      "The job then erases the results of deleted tasks too.",
      "Archive first what you may want to verify. Older savepoints can no longer be restored."
    })
public final class PruneCommand extends ClusterCommand {
  @Option(names = "--dry-run", description = "Only say what would be deleted.")
  boolean dryRun;

  @Option(names = "--commands", description = "Also delete the commands that it has read.")
  boolean commands;

  @Option(names = "--json", description = "Print a line of JSON for each partition.")
  boolean json;

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(connection())) {
      Pruning pruning = coordinator.planPruning();
      apply(pruning.updates(), pruning::deleteUpdates);
      if (commands) {
        apply(pruning.commands(), pruning::deleteCommands);
      }
    }
  }

  private void apply(List<Pruning.Range> ranges, Runnable deletion) {
    if (!dryRun) {
      deletion.run();
    }
    ranges.forEach(range -> terminal.print(json ? new Gson().toJson(range) : describe(range)));
  }

  private String describe(Pruning.Range range) {
    return range.topic()
        + " partition "
        + range.partition()
        + ": "
        + (dryRun ? "would delete " : "deleted ")
        + range.count()
        + " record(s)"
        + (range.reason().isEmpty()
            ? ""
            : "; "
                + (range.end() - range.kept())
                + " stay, since "
                + Text.printable(range.reason()));
  }
}
