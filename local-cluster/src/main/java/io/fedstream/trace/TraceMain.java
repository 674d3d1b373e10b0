package io.fedstream.trace;

import io.fedstream.FedstreamException;
import io.fedstream.flink.JobMain;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The entry point of a trace for {@code flink run}. */
@Command(
    name = "flink run fedstream-trace.jar",
    sortOptions = false,
    abbreviateSynopsis = true,
    usageHelpWidth = 100,
    description = "Records clang's inlining decisions over a corpus, as training data.")
public final class TraceMain {
  private static final int CANCEL_SECONDS = 20;

  @Mixin private TraceOptions options = new TraceOptions();

  @Option(names = "--help", usageHelp = true, description = "Show this help.")
  boolean help;

  private TraceMain() {}

  public static void main(String[] args) {
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    try {
      TraceMain main = new TraceMain();
      CommandLine line = new CommandLine(main).setExpandAtFiles(false);
      line.parseArgs(args);
      if (main.help) {
        line.usage(System.out);
        return;
      }
      System.out.println(runUntilExit(new TraceJob(main.options), env).sentence());
    } catch (CommandLine.ParameterException | FedstreamException e) {
      if (JobMain.runsInFlinkCommand(env.getConfiguration())) {
        System.err.println("fedstream: " + e.getMessage());
        System.exit(e instanceof FedstreamException ? ExitCode.SOFTWARE : ExitCode.USAGE);
      }
      throw e;
    }
  }

  /** Ctrl-C cancels the job, which would otherwise wait for ever for a client to collect. */
  private static TraceJob.Summary runUntilExit(TraceJob job, StreamExecutionEnvironment env) {
    CountDownLatch ended = new CountDownLatch(1);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> cancel(job, ended)));
    try {
      return job.run(env, System.err::println);
    } finally {
      ended.countDown();
    }
  }

  private static void cancel(TraceJob job, CountDownLatch ended) {
    try {
      if (ended.getCount() > 0) {
        job.cancel();
        if (!ended.await(CANCEL_SECONDS, TimeUnit.SECONDS)) {
          System.err.println("fedstream: the job may still run, so end it with flink cancel");
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
