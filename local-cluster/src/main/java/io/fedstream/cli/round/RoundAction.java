package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** A subcommand that acts on a round that has been started. */
abstract class RoundAction extends RemoteCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--round", paramLabel = "N", description = "Default: the task's newest round.")
  @Nullable Long number;

  abstract void actOn(Round round);

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(connection())) {
      actOn(coordinator.round(task, number == null ? newest(coordinator.state(task)) : number));
    }
  }

  private long newest(TaskState state) {
    long newest = TaskStates.lastStarted(state);
    if (newest < 0) {
      throw new FedstreamException(Code.NOT_FOUND, "task " + Text.quote(task) + " has no rounds");
    }
    return newest;
  }
}
