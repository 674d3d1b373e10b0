package io.fedstream.kafka;

import io.fedstream.proto.Manifest;
import io.fedstream.proto.Position;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.prepare.StoredModel;
import io.fedstream.round.sequencer.KeptSettings;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/** What the tasks and manifests topics say of each task, for a sequencer that does not know it. */
record StoredTasks(KafkaAccess kafka, List<TaskState> states) {
  static StoredTasks read(KafkaAccess kafka, TopicAdmin admin) {
    Map<String, TaskState> tasks = new TreeMap<>();
    KafkaLog.scan(
        kafka,
        admin,
        kafka.name(Topic.TASKS),
        record -> {
          TaskState task = encoding(record).decode(record.value(), TaskState.newBuilder()).build();
          if (TaskStates.lastStarted(task) >= 0) {
            tasks.merge(task.getTask(), task, TaskStates::merge);
          }
        });
    return new StoredTasks(kafka, List.copyOf(tasks.values()));
  }

  /**
   * By task: the settings of a Start of format 1 that is in the commands topic and not yet in the
   * tasks topic, as one that was sent while the job was stopped for its upgrade.
   */
  Map<String, Start> unannouncedSettings(TopicAdmin admin) {
    Map<String, Long> started = new HashMap<>();
    states.forEach(task -> started.put(task.getTask(), TaskStates.lastStarted(task)));
    Map<String, Start> settings = new TreeMap<>();
    KafkaLog.scan(
        kafka,
        admin,
        kafka.name(Topic.COMMANDS),
        record ->
            KeptSettings.startOfFirstFormat(record)
                .ifPresent(
                    command -> {
                      Start kept = KeptSettings.of(command.getStart());
                      if (command.getRound() <= started.getOrDefault(command.getTask(), -1L)) {
                        settings.remove(command.getTask());
                      } else if (kept.getSerializedSize() > 0) {
                        settings.put(command.getTask(), kept);
                      }
                    }));
    return settings;
  }

  /** By each task's newest Start, for those that keep anything. */
  void forEachKeptSettings(BiConsumer<String, Start> receiver) {
    try (KafkaLog manifests = new KafkaLog(kafka, kafka.name(Topic.MANIFESTS))) {
      for (TaskState task : states) {
        Start kept = KeptSettings.of(newestStart(task, manifests));
        if (kept.getSerializedSize() > 0) {
          receiver.accept(task.getTask(), kept);
        }
      }
    }
  }

  private static Start newestStart(TaskState task, KafkaLog manifests) {
    if (task.hasOpen() || task.getDeleted()) {
      return task.getOpen().getStart();
    }
    // A round that --from-now left behind has no manifest.
    return Stream.of(task.getLastEnded(), task.getNewestResult())
        .filter(TaskState.EndedRound::hasManifestPosition)
        .flatMap(ended -> manifest(ended.getManifestPosition(), manifests).stream())
        .map(Manifest::getStart)
        .findFirst()
        .orElse(Start.getDefaultInstance());
  }

  /** Empty if an operator has let it expire. */
  private static Optional<Manifest> manifest(Position at, KafkaLog manifests) {
    if (at.getOffset() < manifests.startOffset(at.getPartition())) {
      return Optional.empty();
    }
    LogRecord first = manifests.next(at.getPartition(), at.getOffset(), at.getOffset());
    return Optional.ofNullable(first)
        .flatMap(
            chunk ->
                StoredModel.find(manifests, String.valueOf(chunk.text(Headers.SHA256)), at)
                    .map(
                        file ->
                            encoding(chunk).decode(file.toArray(), Manifest.newBuilder()).build()));
  }

  private static Encoding encoding(LogRecord record) {
    return Encoding.ofContentType(record.text(Headers.CONTENT_TYPE));
  }
}
