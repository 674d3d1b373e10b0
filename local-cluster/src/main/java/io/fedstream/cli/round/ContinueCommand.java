package io.fedstream.cli.round;

import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.render.Reports;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.rounds.Studies;
import io.fedstream.proto.Repeat;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "continue",
    description = "Go on with a finished study, from its newest result and with its settings.")
final class ContinueCommand extends RemoteCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(
      names = "--last-round",
      paramLabel = "N",
      description = "The last round that trains. Default: the study's own.")
  @Nullable Long lastRound;

  @Option(names = "--json", description = "Print the task and round as JSON.")
  boolean json;

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(connection(), terminal::note)) {
      Round first =
          lastRound == null
              ? coordinator.continueStudy(task)
              : coordinator.continueStudy(task, lastRound);
      Repeat repeat = Studies.repeat(coordinator.state(task)).orElse(Repeat.getDefaultInstance());
      terminal.print(json ? Reports.json(first) : Reports.started(first, repeat));
    }
  }
}
