package io.fedstream.flink;

import io.fedstream.FedstreamException;
import io.fedstream.kafka.SettingsLog;
import io.fedstream.kafka.Submission;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.flink.configuration.DeploymentOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The entry point of the shaded jar. */
@Command(
    name = "flink run fedstream-job.jar",
    sortOptions = false,
    abbreviateSynopsis = true,
    usageHelpWidth = 100,
    description = "Aggregates federated-learning rounds from Kafka.",
    footer = "%nFlink's configuration can give any option too, as in fedstream.bootstrap.")
public final class JobMain {
  private static final int USAGE_EXIT_CODE = 2;
  private static final Duration POLL = Duration.ofMillis(250);
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  @Option(
      names = "--bootstrap",
      required = true,
      paramLabel = "HOST:PORT",
      description = "Kafka's brokers, with commas between them.")
  private String bootstrap = "";

  @Option(
      names = "--secret-file",
      required = true,
      paramLabel = "FILE",
      description = "Signs the job's markers. The same path must hold it on every TaskManager.")
  private String secretFile = "";

  @Option(names = "--help", usageHelp = true, description = "Show this help.")
  private boolean help;

  @Mixin private JobSettings settings = new JobSettings();

  private JobMain() {}

  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    try {
      JobMain main = parse(env.getConfiguration(), args);
      if (main.help) {
        new CommandLine(new JobMain()).usage(System.out);
        return;
      }
      run(env, main.settings.submission(main.bootstrap, Path.of(main.secretFile), null));
    } catch (CommandLine.ParameterException | FedstreamException e) {
      if (runsInFlinkCommand(env.getConfiguration())) {
        System.err.println("fedstream: " + e.getMessage());
        System.exit(USAGE_EXIT_CODE);
      }
      e.setStackTrace(new StackTraceElement[0]);
      throw e;
    }
  }

  private static void run(StreamExecutionEnvironment env, Submission submission) throws Exception {
    ReadableConfig configuration = env.getConfiguration();
    FedstreamJob.define(env, submission);
    if (StateRoom.checkpointsInMemory(configuration)) {
      System.err.println(
          "fedstream: unless the cluster sets execution.checkpointing.dir, "
              + StateRoom.IN_MEMORY_WARNING);
    }
    if (runsInFlinkCommand(configuration) && !configuration.get(DeploymentOptions.ATTACHED)) {
      awaitEffect(env.executeAsync(FedstreamJob.NAME), submission);
    } else {
      env.execute(FedstreamJob.NAME);
    }
  }

  /**
   * So that whatever follows {@code flink run -d} in a script finds the topics and the settings.
   */
  private static void awaitEffect(JobClient job, Submission submission) throws Exception {
    long giveUp = System.nanoTime() + PATIENCE.toNanos();
    try (SettingsLog log = new SettingsLog(submission)) {
      while (log.find().isEmpty()) {
        if (job.getJobStatus().get().isGloballyTerminalState()) {
          job.getJobExecutionResult().get(); // Throws the cause.
          return;
        }
        if (System.nanoTime() - giveUp > 0) {
          System.err.println(
              "fedstream: the job does not run yet, and its topics and settings wait until it"
                  + " does");
          return;
        }
        Thread.sleep(POLL.toMillis());
      }
    }
  }

  static JobMain parse(ReadableConfig configuration, String... args) {
    JobMain main = new JobMain();
    ConfiguredOptions configured = new ConfiguredOptions(configuration.toMap());
    CommandLine commandLine = new CommandLine(main).setDefaultValueProvider(configured);
    configured.checkKeys(commandLine.getCommandSpec());
    commandLine.parseArgs(args);
    return main;
  }

  JobSettings settings() {
    return settings;
  }

  /** Elsewhere, as in application mode, an exit would end the JobManager. */
  public static boolean runsInFlinkCommand(ReadableConfig configuration) {
    return configuration
        .getOptional(DeploymentOptions.TARGET)
        .filter(target -> target.equals("remote") || target.endsWith("-session"))
        .isPresent();
  }
}
