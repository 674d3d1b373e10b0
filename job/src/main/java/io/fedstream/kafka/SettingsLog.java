package io.fedstream.kafka;

import com.google.common.collect.Lists;
import io.fedstream.Version;
import io.fedstream.proto.Code;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.sequencer.Sequencer;
import io.fedstream.round.spec.Finishes;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/**
 * The job's own records in the commands topic. A submission takes effect with the one that bears
 * its id, and writes that one last. So an attempt that dies sooner is simply made again, and once
 * the record is there, no restart or failover changes anything.
 */
public final class SettingsLog implements AutoCloseable {
  private static final int TASKS_PER_RECORD = 50;

  /** A submission's settings, and where they lie. */
  public record Entry(LoggedSettings settings, String commandsId, long offset) {}

  private final Submission submission;
  private final KafkaAccess kafka;
  private final TopicAdmin admin;
  private final TopicSetup topics;
  private long searchFrom;

  public SettingsLog(Submission submission) {
    this.submission = submission;
    this.kafka = submission.kafka();
    this.admin = new TopicAdmin(kafka);
    this.topics = new TopicSetup(kafka, admin);
  }

  /** Empty until the submission has taken effect. Each call goes on where the last one ended. */
  public Optional<Entry> find() {
    PinnedTopic commands = topics.pin(Topic.COMMANDS);
    if (!commands.exists()) {
      return Optional.empty();
    }
    Signer signer = new Signer(submission.secret().bytes(), commands.id());
    long last = admin.endOffsets(commands.name(), 1).get(0) - 1;
    searchFrom = Math.max(searchFrom, admin.startOffsets(commands.name(), 1).get(0));
    try (KafkaLog log = new KafkaLog(kafka, commands.name())) {
      while (searchFrom <= last) {
        LogRecord record = log.next(0, searchFrom, last);
        if (record != null && Signer.claimsSignature(record) && signer.verifies(record)) {
          LoggedSettings settings = Sequencer.readSettings(record);
          if (settings.getSubmission().equals(submission.id())) {
            return Optional.of(new Entry(settings, commands.id(), record.offset()));
          }
        }
        searchFrom = 1 + (record == null ? last : record.offset());
      }
    }
    return Optional.empty();
  }

  /**
   * Changes nothing, and returns the settings that the submission would go on from.
   *
   * @throws FedstreamException if the job cannot run on the topics as they are
   */
  public LoggedSettings check(boolean hasState) {
    boolean skips = skipsHistory(hasState);
    topics.check(submission.partitions(), skips);
    PinnedTopic commands = topics.pin(Topic.COMMANDS);
    PinnedTopic updates = topics.pin(Topic.UPDATES);
    if (!hasState && !skips) {
      topics.checkWhole(commands);
      topics.checkWhole(updates);
    }
    LoggedSettings blank =
        LoggedSettings.newBuilder().setFirstVersion(FormatVersion.CURRENT).build();
    if (!commands.exists()) {
      return blank;
    }
    LastSettings last = new LastSettings(submission, admin, commands);
    if (skips) {
      last.refuseIfRetired();
      return blank;
    }
    return last.find().map(found -> checkFollows(found, updates, hasState)).orElse(blank);
  }

  /** With another noise secret or updates topic, a replay would give old rounds other results. */
  private LoggedSettings checkFollows(LoggedSettings last, PinnedTopic updates, boolean hasState) {
    updates.checkIs(last.getUpdatesTopicId(), last.getPartitions());
    String noise = submission.noiseFingerprint();
    if (!last.getNoiseFingerprint().isEmpty() && !last.getNoiseFingerprint().equals(noise)) {
      throw TopicSetup.unfit(
          "the topics were written with "
              + (noise.isEmpty() ? "a" : "another")
              + " noise secret, and a replay must draw the same noise: give that"
              + " --noise-secret-file");
    }
    // Later rounds were decided as if the skipped records were not there.
    if (!hasState && last.hasFirstCommandOffset()) {
      throw TopicSetup.unfit(
          "the topics hold rounds that --from-now left behind, and the job has no state: restore a"
              + " checkpoint, or give --from-now again");
    }
    return last;
  }

  /** Readies the topics and logs the settings, unless an earlier attempt has done so. */
  public Entry takeEffect(boolean hasState, long defaultStateBudget) {
    return find().orElseGet(() -> write(hasState, defaultStateBudget));
  }

  private Entry write(boolean hasState, long defaultStateBudget) {
    LoggedSettings last = check(hasState);
    topics.prepare(submission.partitions(), skipsHistory(hasState));
    PinnedTopic commands = PinnedTopic.of(admin.describe(kafka.name(Topic.COMMANDS)));
    PinnedTopic updates = PinnedTopic.of(admin.describe(kafka.name(Topic.UPDATES)));
    long stateBudget = Objects.requireNonNullElse(submission.stateBudget(), defaultStateBudget);
    LoggedSettings.Builder next =
        last.toBuilder()
            .clearRecovered()
            .clearKeptSettings()
            .clearIsCopy()
            .clearSubmission()
            .setVersion(FormatVersion.CURRENT)
            .setLimits(submission.limits().toBuilder().setStateBytes(stateBudget))
            .setUpdatesTopicId(updates.id())
            .setPartitions(updates.partitions())
            .setNoiseFingerprint(submission.noiseFingerprint())
            .setExports(submission.exportRoot() != null)
            .setSoftwareVersion(Version.CURRENT);
    Signer signer = new Signer(submission.secret().bytes(), commands.id());
    Consumer<LoggedSettings.Builder> log = record -> append(kafka, signer, record.build());
    if (skipsHistory(hasState)) {
      beginNow(next, commands, updates, log);
    } else if (last.getVersion() == FormatVersion.FIRST) {
      // Under the old version still, so that an attempt which dies here is made up for.
      var keeping = keptSettingsWriter(next.clone().setVersion(FormatVersion.FIRST), log);
      StoredTasks stored = StoredTasks.read(kafka, admin);
      stored.forEachKeptSettings(keeping);
      stored.unannouncedSettings(admin).forEach(keeping);
    }
    LoggedSettings settings = next.setSubmission(submission.id()).build();
    return new Entry(settings, commands.id(), append(kafka, signer, settings));
  }

  private boolean skipsHistory(boolean hasState) {
    return submission.fromNow() && !hasState;
  }

  /** Each task keeps its round numbers, its privacy account, and its newest model and state. */
  private void beginNow(
      LoggedSettings.Builder next,
      PinnedTopic commands,
      PinnedTopic updates,
      Consumer<LoggedSettings.Builder> log) {
    // Updates first, so that no marker of a command that will be read is skipped.
    List<Long> firstUpdates = admin.endOffsets(updates.name(), updates.partitions());
    long firstCommand = admin.endOffsets(commands.name(), 1).get(0);
    if (firstCommand > 0 || Collections.max(firstUpdates) > 0) {
      next.setFirstCommandOffset(firstCommand).addAllFirstUpdateOffsets(firstUpdates);
    }
    StoredTasks stored = StoredTasks.read(kafka, admin);
    stored.forEachKeptSettings(keptSettingsWriter(next, log));
    List<TaskState> tasks =
        stored.states().stream()
            .map(SettingsLog::finished)
            .map(SettingsLog::withoutOpenRound)
            .toList();
    Lists.partition(tasks, TASKS_PER_RECORD)
        .forEach(some -> log.accept(next.clone().addAllRecovered(some)));
  }

  /** One record each, since a roster can fill one. */
  private static BiConsumer<String, Start> keptSettingsWriter(
      LoggedSettings.Builder settings, Consumer<LoggedSettings.Builder> log) {
    return (task, kept) -> log.accept(settings.clone().putKeptSettings(task, kept));
  }

  /** Returns the record's offset. */
  static long append(KafkaAccess kafka, Signer signer, LoggedSettings settings) {
    try (KafkaOutputLog log = new KafkaOutputLog(kafka)) {
      log.append(signer.sign(Topic.COMMANDS, 0, "", settings));
      return Objects.requireNonNull(log.flush().get(Topic.COMMANDS)).getOffset();
    }
  }

  /** The Start that a study or a run goes on from is among what is left behind. */
  private static TaskState finished(TaskState task) {
    Start open = task.getOpen().getStart();
    return open.hasRepeat() || open.hasAsync() || TaskStates.isBetweenRounds(task)
        ? task.toBuilder()
            .setFinish(
                Finishes.failed(
                    TaskStates.lastStarted(task),
                    "the job lost its state, and --from-now left it behind"))
            .build()
        : task;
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

  @Override
  public void close() {
    admin.close();
  }
}
