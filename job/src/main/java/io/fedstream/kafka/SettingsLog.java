package io.fedstream.kafka;

import io.fedstream.Version;
import io.fedstream.proto.Code;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The job's own records in the commands topic. Each submission checks the last one, and writes one
 * with its limits and the topics' shape.
 */
public record SettingsLog(
    KafkaAccess kafka,
    TopicAdmin admin,
    SecretFile secret,
    @Nullable Path previousSecretFile,
    PinnedTopic commands,
    PinnedTopic updates,
    String noiseFingerprint,
    boolean exports) {
  private static final int TASKS_PER_RECORD = 50;

  public record Written(LoggedSettings logged, long offset) {}

  /** For a job that has state. Returns the settings that it wrote, as do the next two. */
  public Written resume(Limits limits) {
    return follow(last(), limits);
  }

  /** For a job that reads both topics from their start. */
  public Written replay(Limits limits) {
    LoggedSettings last = last();

    // Later rounds were decided as if the skipped records were not there.
    if (last.hasFirstCommandOffset()) {
      throw TopicSetup.unfit(
          "the topics hold rounds that --from-now left behind, and the job has no state: restore a"
              + " checkpoint, or give --from-now again");
    }
    return follow(last, limits);
  }

  private Written follow(LoggedSettings last, Limits limits) {
    LoggedSettings.Builder logged =
        last.toBuilder().clearRecovered().clearKeptSettings().clearIsCopy().setLimits(limits);
    if (last.getVersion() == FormatVersion.FIRST) {
      // Under the old version still, so that a submission which dies here is made up for.
      StoredTasks stored = StoredTasks.read(kafka, admin);
      stored.forEachKeptSettings(keptSettingsWriter(logged));
      stored.unannouncedSettings(admin).forEach(keptSettingsWriter(logged));
    }
    return append(logged.setVersion(FormatVersion.CURRENT));
  }

  /** One record each, since a roster can fill a record. */
  private BiConsumer<String, Start> keptSettingsWriter(LoggedSettings.Builder logged) {
    return (task, settings) -> append(logged.clone().putKeptSettings(task, settings));
  }

  /** Each task keeps its round numbers, its privacy account, and its newest model and state. */
  public Written beginNow(Limits limits) {
    new LastSettings(kafka, admin, commands, updates).refuseIfRetired(secret);
    LoggedSettings.Builder logged = blank().setLimits(limits);
    if (commands.skipsRecords() || updates.skipsRecords()) {
      logged
          .setFirstCommandOffset(commands.firstOffsets().get(0))
          .addAllFirstUpdateOffsets(updates.firstOffsets());
    }
    StoredTasks stored = StoredTasks.read(kafka, admin);
    stored.forEachKeptSettings(keptSettingsWriter(logged));
    List<TaskState> tasks = stored.states().stream().map(SettingsLog::withoutOpenRound).toList();
    for (int from = 0; from < tasks.size(); from += TASKS_PER_RECORD) {
      append(
          logged
              .clone()
              .addAllRecovered(
                  tasks.subList(from, Math.min(tasks.size(), from + TASKS_PER_RECORD))));
    }
    return append(logged);
  }

  private LoggedSettings.Builder blank() {
    return LoggedSettings.newBuilder()
        .setVersion(FormatVersion.CURRENT)
        .setFirstVersion(FormatVersion.CURRENT)
        .setUpdatesTopicId(updates.id())
        .setPartitions(updates.partitions());
  }

  private Written append(LoggedSettings.Builder draft) {
    LoggedSettings logged =
        draft
            .setNoiseFingerprint(noiseFingerprint)
            .setExports(exports)
            .setSoftwareVersion(Version.CURRENT)
            .build();
    try (KafkaOutputLog log = new KafkaOutputLog(kafka)) {
      log.append(new Signer(secret.bytes(), commands.id()).sign(Topic.COMMANDS, 0, "", logged));
      return new Written(
          logged, Objects.requireNonNull(log.flush().get(Topic.COMMANDS)).getOffset());
    }
  }

  /** With another secret or updates topic, a replay would give the old rounds other results. */
  private LoggedSettings last() {
    LoggedSettings last =
        new LastSettings(kafka, admin, commands, updates)
            .find(secret, previousSecretFile)
            .orElseGet(() -> blank().build());
    if (!last.getUpdatesTopicId().equals(updates.id())) {
      throw TopicSetup.recreated(updates.name());
    }
    if (last.getPartitions() != updates.partitions()) {
      throw TopicSetup.partitionsChanged(
          updates.name(), last.getPartitions(), updates.partitions());
    }
    if (!last.getNoiseFingerprint().isEmpty()
        && !last.getNoiseFingerprint().equals(noiseFingerprint)) {
      throw TopicSetup.unfit(
          "the topics were written with "
              + (noiseFingerprint.isEmpty() ? "a" : "another")
              + " noise secret, and a replay must draw the same noise: give that"
              + " --noise-secret-file");
    }
    return last;
  }

  private static TaskState withoutOpenRound(TaskState task) {
    return !task.hasOpen()
        ? task
        : task.toBuilder()
            .clearOpen()
            .setLastEnded(
                TaskState.EndedRound.newBuilder()
                    .setRound(task.getOpen().getRound())
                    .setCode(Code.DATA_LOSS)
                    .setMessage("the job lost its state, and --from-now left the round behind"))
            .build();
  }
}
