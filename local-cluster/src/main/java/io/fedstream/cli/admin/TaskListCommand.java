package io.fedstream.cli.admin;

import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.render.StudyLines;
import io.fedstream.client.Coordinator;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "list",
    description = "Show each task's open round, newest result, study and privacy spent.")
final class TaskListCommand extends RemoteCommand {
  @Option(names = "--json", description = "Print each task's state as a line of JSON.")
  boolean json;

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(connection())) {
      List<TaskState> tasks = coordinator.tasks();
      tasks.forEach(task -> terminal.print(json ? Reports.json(task) : describe(task)));
      if (tasks.isEmpty()) {
        terminal.note("there are no tasks");
      }
    }
  }

  private static String describe(TaskState task) {
    List<String> parts = new ArrayList<>();
    if (task.hasOpen()) {
      parts.add("round " + task.getOpen().getRound() + " is open");
    }
    if (task.hasLastEnded() && task.getLastEnded().getCode() != Code.OK) {
      parts.add("round " + task.getLastEnded().getRound() + " aborted");
    }
    parts.add(
        task.hasNewestResult()
            ? "the newest result is of round " + task.getNewestResult().getRound()
            : "no result");
    parts.addAll(StudyLines.of(task));
    if (task.hasPrivacy()) {
      parts.add(Reports.privacy(task.getPrivacy()));
    }
    return Text.printable(task.getTask()) + ": " + String.join("; ", parts);
  }
}
