package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.ClusterOptions;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.proto.Code;
import io.fedstream.proto.TaskState;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** A subcommand that acts on a round that has been started. */
abstract class RoundAction implements Runnable {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--round", paramLabel = "N", description = "Default: the task's newest round.")
  @Nullable Long number;

  @Mixin ClusterOptions cluster = new ClusterOptions();

  abstract void actOn(Round round);

  @Override
  public void run() {
    try (Coordinator coordinator = new Coordinator(cluster.connection())) {
      actOn(coordinator.round(task, number == null ? newest(coordinator.state(task)) : number));
    }
  }

  private long newest(TaskState state) {
    if (state.hasOpen()) {
      return state.getOpen().getRound();
    }
    if (state.hasLastEnded()) {
      return state.getLastEnded().getRound();
    }
    throw new FedstreamException(Code.NOT_FOUND, "task " + Text.quote(task) + " has no rounds");
  }
}
