package io.fedstream.cli;

import io.fedstream.FedstreamException;
import io.fedstream.cli.render.Terminal;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.proto.Code;
import java.util.function.Function;

/** Runs a command's work on a cluster of its own, and leaves nothing behind however it ends. */
public final class Embedded {
  private Embedded() {}

  /** Ctrl-C and SIGTERM interrupt the work. So does a job that fails, whose cause is thrown. */
  public static <T> T run(
      Terminal terminal, LocalCluster.Builder builder, Function<LocalCluster, T> work) {
    builder.check();
    terminal.note(builder.startsBroker() ? "starting Kafka and Flink" : "starting Flink");
    Interruptible task = new Interruptible();
    try (Signals unusedSignals = new Signals(task::cancel);
        LocalCluster cluster = builder.ownsProcess().giveUpWhen(Signals::received).start()) {
      var unused = cluster.failure().thenAccept(task::stop);
      return task.run(() -> work.apply(cluster));
    } catch (FedstreamException e) {
      throw e.code() == Code.INTERNAL
          ? new FedstreamException(
              e.code(), e.getMessage() + " (see " + Terminal.logFile() + ")", e)
          : e;
    }
  }
}
