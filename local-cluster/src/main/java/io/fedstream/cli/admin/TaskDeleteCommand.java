package io.fedstream.cli.admin;

import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.client.Coordinator;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "delete",
    description =
        "Free a task's state. The next prune erases its updates and results. Manifests, round"
            + " numbers and spent privacy stay.")
final class TaskDeleteCommand extends RemoteCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--abort", description = "Abort its open round first, if it has one.")
  boolean abort;

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(connection())) {
      if (abort) {
        coordinator.openRound(task).ifPresent(round -> round.abort("the task is being deleted"));
      }
      coordinator.deleteTask(task);
    }
    terminal.print("task " + Text.quote(task) + " deleted");
  }
}
