package io.fedstream.cli.local;

import io.fedstream.cli.Signals;
import io.fedstream.cli.Subcommand;
import io.fedstream.cluster.BoundedJobs;
import io.fedstream.trace.TraceJob;
import io.fedstream.trace.TraceOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "trace",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Record clang's inlining decisions over a corpus, as training data.")
public final class TraceCommand extends Subcommand {
  @Mixin TraceOptions options = new TraceOptions();

  @Override
  public void run() {
    TraceJob job = new TraceJob(options);
    int workers = options.workers(Runtime.getRuntime().availableProcessors());
    terminal.note("starting Flink");
    try (Signals unusedSignals = new Signals(job::cancel)) {
      terminal.print(BoundedJobs.run(workers, env -> job.run(env, terminal::note)).sentence());
    }
  }
}
