package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.proto.Code;
import io.fedstream.wire.TaskStates;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** A subcommand that acts on a round that has been started. */
abstract class RoundAction extends RemoteCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--round", paramLabel = "N", description = "Default: the task's newest round.")
  @Nullable Long number;

  abstract void actOn(Coordinator coordinator, Round round);

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(connection())) {
      actOn(coordinator, number == null ? newest(coordinator) : coordinator.round(task, number));
    }
  }

  private Round newest(Coordinator coordinator) {
    return coordinator.openRound(task).orElseGet(() -> lastEnded(coordinator));
  }

  private Round lastEnded(Coordinator coordinator) {
    long newest = TaskStates.lastStarted(coordinator.state(task));
    if (newest < 0) {
      throw new FedstreamException(Code.NOT_FOUND, "task " + Text.quote(task) + " has no rounds");
    }
    return coordinator.round(task, newest);
  }
}
