package io.fedstream.flink;

import io.fedstream.Version;
import io.fedstream.proto.Code;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.Charter;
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
record Charters(
    KafkaAccess kafka,
    TopicAdmin admin,
    SecretFile secret,
    @Nullable Path previousSecretFile,
    PinnedTopic commands,
    PinnedTopic updates,
    String noiseFingerprint,
    boolean exports) {
  private static final int TASKS_PER_CHARTER = 50;

  record Written(Charter charter, long offset) {}

  /** For a job that has state. Returns the charter that it wrote, as do the next two. */
  Written resume(Limits limits) {
    return follow(last(), limits);
  }

  /** For a job that reads both topics from their start. */
  Written replay(Limits limits) {
    Charter last = last();

    // Later rounds were decided as if the skipped records were not there.
    if (last.hasFirstCommandOffset()) {
      throw TopicSetup.unfit(
          "the topics hold rounds that --from-now left behind, and the job has no state: restore a"
              + " checkpoint, or give --from-now again");
    }
    return follow(last, limits);
  }

  private Written follow(Charter last, Limits limits) {
    Charter.Builder charter =
        last.toBuilder().clearRecovered().clearKeptSettings().clearIsCopy().setLimits(limits);
    if (last.getVersion() == FormatVersion.FIRST) {
      // Under the old version still, so that a submission which dies here is made up for.
      StoredTasks stored = StoredTasks.read(kafka, admin);
      stored.forEachKeptSettings(keptSettingsWriter(charter));
      stored.unannouncedSettings(admin).forEach(keptSettingsWriter(charter));
    }
    return append(charter.setVersion(FormatVersion.CURRENT));
  }

  /** One charter each, since a roster can fill a record. */
  private BiConsumer<String, Start> keptSettingsWriter(Charter.Builder charter) {
    return (task, settings) -> append(charter.clone().putKeptSettings(task, settings));
  }

  /** Each task keeps its round numbers, its privacy account, and its newest model and state. */
  Written beginNow(Limits limits) {
    new LastCharter(kafka, admin, commands, updates).refuseIfRetired(secret);
    Charter.Builder charter = blank().setLimits(limits);
    if (commands.skipsRecords() || updates.skipsRecords()) {
      charter
          .setFirstCommandOffset(commands.firstOffsets().get(0))
          .addAllFirstUpdateOffsets(updates.firstOffsets());
    }
    StoredTasks stored = StoredTasks.read(kafka, admin);
    stored.forEachKeptSettings(keptSettingsWriter(charter));
    List<TaskState> tasks = stored.states().stream().map(Charters::withoutOpenRound).toList();
    for (int from = 0; from < tasks.size(); from += TASKS_PER_CHARTER) {
      append(
          charter
              .clone()
              .addAllRecovered(
                  tasks.subList(from, Math.min(tasks.size(), from + TASKS_PER_CHARTER))));
    }
    return append(charter);
  }

  private Charter.Builder blank() {
    return Charter.newBuilder()
        .setVersion(FormatVersion.CURRENT)
        .setFirstVersion(FormatVersion.CURRENT)
        .setUpdatesTopicId(updates.id())
        .setPartitions(updates.partitions());
  }

  private Written append(Charter.Builder draft) {
    Charter charter =
        draft
            .setNoiseFingerprint(noiseFingerprint)
            .setExports(exports)
            .setSoftwareVersion(Version.CURRENT)
            .build();
    try (KafkaOutputLog log = new KafkaOutputLog(kafka)) {
      log.append(new Signer(secret.bytes(), commands.id()).sign(Topic.COMMANDS, 0, "", charter));
      return new Written(
          charter, Objects.requireNonNull(log.flush().get(Topic.COMMANDS)).getOffset());
    }
  }

  /** With another secret or updates topic, a replay would give the old rounds other results. */
  private Charter last() {
    Charter last =
        new LastCharter(kafka, admin, commands, updates)
            .find(secret, previousSecretFile)
            .orElseGet(() -> blank().build());
    if (!last.getUpdatesTopicId().equals(updates.id())) {
      throw PartitionAssigner.recreated(updates.name());
    }
    if (last.getPartitions() != updates.partitions()) {
      throw PartitionAssigner.partitionsChanged(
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
