package io.fedstream.flink;

import io.fedstream.FedstreamException;
import io.fedstream.kafka.Deployment;
import io.fedstream.kafka.SettingsLog;
import io.fedstream.kafka.Submission;
import java.time.Duration;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.HighAvailabilityOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.common.KafkaException;

/** Defines the job on a Flink environment. That writes nothing: the job readies its own topics. */
public final class FedstreamJob {
  public static final String NAME = "fedstream";

  private static final ConfigOption<String> ROCKSDB_COMPRESSION =
      ConfigOptions.key("state.backend.rocksdb.compression.per.level")
          .stringType()
          .noDefaultValue();

  private FedstreamJob() {}

  /**
   * Also refuses early what the job would refuse, as far as that can be told here.
   *
   * @throws FedstreamException if the settings or the topics are unfit
   */
  public static void define(StreamExecutionEnvironment env, Submission submission) {
    checkParallelism(env.getParallelism());
    ReadableConfig given = env.getConfiguration();
    if (!mayBeFailover(given)) {
      try (SettingsLog log = new SettingsLog(submission)) {
        log.check(given.getOptional(StateRecoveryOptions.SAVEPOINT_PATH).isPresent());
      } catch (KafkaException e) {
        throw submission.kafka().explain("ready the topics", e);
      }
    }
    env.configure(configuration(given));
    Topology.addTo(env, new Deployment(submission));
  }

  /**
   * In application mode each new JobManager builds the graph again, and then runs the one that high
   * availability kept, from a checkpoint that is not named here. A refusal would end that job.
   */
  private static boolean mayBeFailover(ReadableConfig given) {
    return !JobMain.runsInFlinkCommand(given)
        && !given.get(HighAvailabilityOptions.HA_MODE).equalsIgnoreCase("none");
  }

  private static void checkParallelism(int parallelism) {
    if (parallelism > LaneKey.KEY_GROUPS) {
      throw FedstreamException.invalid(
          "the parallelism is " + parallelism + ", and the limit is " + LaneKey.KEY_GROUPS);
    }
  }

  private static Configuration configuration(ReadableConfig given) {
    Configuration config = new Configuration();
    // The promises rest on these. A lane in particular must see its partition in order, and its
    // state must be saved together with its offset.
    config.set(CheckpointingOptions.CHECKPOINTING_CONSISTENCY_MODE, CheckpointingMode.EXACTLY_ONCE);
    config.set(CheckpointingOptions.ENABLE_UNALIGNED, false);
    config.set(PipelineOptions.GENERIC_TYPES, false);
    config.set(PipelineOptions.OBJECT_REUSE, true);
    config.set(PipelineOptions.OPERATOR_CHAINING, true);
    config.set(PipelineOptions.AUTO_GENERATE_UIDS, false);
    config.set(PipelineOptions.MAX_PARALLELISM, LaneKey.KEY_GROUPS);

    // An operator may choose these otherwise.
    suggest(config, given, CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofSeconds(10));
    suggest(
        config, given, CheckpointingOptions.MIN_PAUSE_BETWEEN_CHECKPOINTS, Duration.ofSeconds(1));
    suggest(config, given, CheckpointingOptions.CHECKPOINTING_TIMEOUT, Duration.ofHours(1));
    suggest(
        config,
        given,
        CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION,
        ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);

    suggest(config, given, RestartStrategyOptions.RESTART_STRATEGY, "exponential-delay");
    // Snappy gains little on sums of floats, and takes several times as long as folding them.
    suggest(config, given, ROCKSDB_COMPRESSION, "NO_COMPRESSION");
    return config;
  }

  private static <T> void suggest(
      Configuration config, ReadableConfig given, ConfigOption<T> option, T value) {
    config.set(option, given.getOptional(option).orElse(value));
  }
}
