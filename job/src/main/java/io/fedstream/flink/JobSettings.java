package io.fedstream.flink;

import io.fedstream.Text;
import io.fedstream.export.ExportRoot;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.SecretFile;
import io.fedstream.kafka.Submission;
import io.fedstream.proto.Limits;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Topic;
import java.nio.file.Path;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The job's options, for any command that starts it. */
public final class JobSettings {
  @Option(names = "--prefix", paramLabel = "P", description = "Topic prefix (default: fedstream).")
  private String prefix = Topic.DEFAULT_PREFIX;

  @Option(
      names = "--kafka-config",
      paramLabel = "FILE",
      description =
          "Kafka client properties, for TLS and SASL. Every Flink process needs the file.")
  private @Nullable Path kafkaConfig;

  @Option(
      names = "--noise-secret-file",
      paramLabel = "FILE",
      description =
          "Keys the noise of private rounds, which are refused without it. Every TaskManager needs"
              + " the file.")
  private @Nullable Path noiseSecretFile;

  @Option(
      names = "--previous-secret-file",
      paramLabel = "FILE",
      description = "The secret that the last submission had, to replace it. It is needed once.")
  private @Nullable Path previousSecretFile;

  @Option(
      names = "--export-root",
      paramLabel = "DIR|URI",
      description =
          "Where rounds may read templates and write exports. Every TaskManager must reach it.")
  private @Nullable String exportRoot;

  @Option(
      names = "--partitions",
      paramLabel = "N",
      description =
          "Partitions of the updates topic, if it has to be created (default: 2). With --from-now"
              + " and no state, more are added.")
  private @Nullable Integer partitions;

  @Option(
      names = "--report-encoding",
      paramLabel = "protobuf|json",
      converter = EncodingConverter.class,
      description = "Of manifests, receipts, events and tasks (default: protobuf).")
  private Encoding encoding = Encoding.PROTOBUF;

  @Option(
      names = "--from-now",
      fallbackValue = "true", // Or else the flag would invert a value from Flink's configuration.
      description =
          "With no state to restore, leave open rounds behind and go on from each task's last.")
  private boolean fromNow;

  @Option(
      names = "--cache-size",
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description = "For unfinished uploads, per subtask (default: heap / 16, at most 256m).")
  private @Nullable Long cacheSize;

  @Mixin private LimitOptions limits = new LimitOptions();

  public static JobSettings parse(String... args) {
    return CommandLine.populateCommand(new JobSettings(), args);
  }

  public String prefix() {
    return Topic.checkPrefix(prefix);
  }

  public @Nullable Path kafkaConfig() {
    return kafkaConfig;
  }

  public boolean fromNow() {
    return fromNow;
  }

  /**
   * Reads the secrets' files, and nothing from Kafka.
   *
   * @param defaultNoiseFile the noise secret if the options name none
   */
  public Submission submission(String bootstrap, Path secretFile, @Nullable Path defaultNoiseFile) {
    if (partitions != null) {
      LimitOptions.positive("--partitions", partitions);
    }
    Limits checked = limits.limits();
    KafkaAccess kafka = KafkaAccess.of(bootstrap, prefix(), kafkaConfig);
    SecretFile secret = SecretFile.at(secretFile);
    Path noiseFile = noiseSecretFile == null ? defaultNoiseFile : noiseSecretFile;
    return new Submission(
        UUID.randomUUID().toString(),
        kafka,
        secret,
        previousSecretFile == null
            ? null
            : Submission.PreviousSecret.at(previousSecretFile, secret),
        noiseFile == null ? null : SecretFile.at(noiseFile),
        checked,
        limits.stateBudget(),
        partitions,
        fromNow,
        encoding,
        cacheSize,
        exportRoot == null ? null : ExportRoot.at(exportRoot));
  }

  static final class EncodingConverter implements CommandLine.ITypeConverter<Encoding> {
    @Override
    public Encoding convert(String text) {
      for (Encoding encoding : Encoding.values()) {
        if (encoding.name().equalsIgnoreCase(text)) {
          return encoding;
        }
      }
      throw new CommandLine.TypeConversionException(
          Text.quote(text) + " is neither protobuf nor json");
    }
  }
}
