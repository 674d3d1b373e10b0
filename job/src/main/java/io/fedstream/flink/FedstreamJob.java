package io.fedstream.flink;

import io.fedstream.FedstreamException;
import io.fedstream.kafka.Deployment;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.PinnedTopic;
import io.fedstream.kafka.SecretFile;
import io.fedstream.kafka.SettingsLog;
import io.fedstream.kafka.TopicAdmin;
import io.fedstream.kafka.TopicSetup;
import io.fedstream.proto.Limits;
import io.fedstream.wire.Topic;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;

/** Readies the topics, and defines the job on a Flink environment. */
public final class FedstreamJob {
  public static final String NAME = "fedstream";

  private static final ConfigOption<String> ROCKSDB_COMPRESSION =
      ConfigOptions.key("state.backend.rocksdb.compression.per.level")
          .stringType()
          .noDefaultValue();

  private FedstreamJob() {}

  /**
   * The job has state if the environment's configuration names a checkpoint to restore.
   *
   * @throws FedstreamException if the settings, the secret or the topics are unfit
   */
  public static void define(
      StreamExecutionEnvironment env, String bootstrap, Path secretFile, JobSettings settings) {
    define(env, bootstrap, secretFile, null, settings);
  }

  /** With a noise secret to use if the settings name none. */
  public static void define(
      StreamExecutionEnvironment env,
      String bootstrap,
      Path secretFile,
      @Nullable Path noiseSecretFile,
      JobSettings settings) {
    checkParallelism(env.getParallelism());
    ReadableConfig given = env.getConfiguration();
    Limits limits = settings.limits(StateRoom.bytes(given));
    KafkaAccess kafka = KafkaAccess.of(bootstrap, settings.prefix(), settings.kafkaConfig());
    SecretFile secret = SecretFile.at(secretFile);
    SecretFile noise =
        settings
            .noiseSecretFile()
            .or(() -> Optional.ofNullable(noiseSecretFile))
            .map(SecretFile::at)
            .orElse(null);
    if (noise != null && noise.fingerprint().equals(secret.fingerprint())) {
      throw FedstreamException.invalid(
          "the noise secret must differ from the job's secret, which auditors may hold");
    }
    boolean hasState = given.getOptional(StateRecoveryOptions.SAVEPOINT_PATH).isPresent();

    try (TopicAdmin admin = new TopicAdmin(kafka)) {
      TopicSetup topics = new TopicSetup(kafka, admin);
      boolean skipsHistory = settings.fromNow() && !hasState;
      Integer partitions = settings.partitions();
      if (skipsHistory && partitions != null) {
        topics.growUpdates(partitions);
      }
      topics.prepare(partitions);
      // Updates first, so that no marker of a command that will be read is skipped.
      PinnedTopic updates =
          skipsHistory ? topics.pinAtEnd(Topic.UPDATES) : topics.pinAtStart(Topic.UPDATES);
      PinnedTopic commands =
          skipsHistory ? topics.pinAtEnd(Topic.COMMANDS) : topics.pinAtStart(Topic.COMMANDS);
      SettingsLog log =
          new SettingsLog(
              kafka,
              admin,
              secret,
              settings.previousSecretFile(),
              commands,
              updates,
              noise == null ? "" : noise.fingerprint(),
              settings.exportRoot() != null);
      SettingsLog.Written logged;
      if (hasState) {
        logged = log.resume(limits);
      } else if (skipsHistory) {
        logged = log.beginNow(limits);
      } else {
        topics.checkWhole(commands);
        topics.checkWhole(updates);
        logged = log.replay(limits);
      }
      Deployment deployment =
          new Deployment(
              kafka,
              secret,
              noise,
              commands,
              updates,
              logged.logged(),
              logged.offset(),
              settings.encoding(),
              settings.cacheSize(),
              settings.exportRoot());
      env.configure(configuration(given));
      Topology.addTo(env, deployment);
    } catch (KafkaException e) {
      throw kafka.explain("ready the topics", e);
    }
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
    suggest(config, given, ExecutionOptions.BUFFER_TIMEOUT, Duration.ofMillis(5));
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
