package io.fedstream.kafka;

import io.fedstream.kafka.DeletedTasks.Deletion;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.proto.Hold;
import io.fedstream.round.proto.Marker;
import io.fedstream.wire.Topic;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Gets what an operator has deleted off the brokers' disks. It ends the segments of the updates
 * topic after a task's deletion and after a prune. Once a prune has passed a deletion, it takes
 * that task's records out of the results topic too.
 *
 * <p>It saves no state: after a restart it finds the same work in the topics.
 */
final class Eraser {
  /** No lane has had such a marker, so every lane ignores one that claims to follow it. */
  private static final long NO_SUCH_MARKER = -2;

  /** Rounds that began before {@code updates} may still read results before {@code results}. */
  private record Cut(List<Long> results, List<Long> updates) {}

  private final Deployment deployment;
  private final KafkaAccess kafka;
  private final TopicAdmin admin;
  private final Segments segments;
  private final DeletedTasks deleted;
  private final int partitions;
  private List<Long> knownStarts;
  private List<Deletion> knownDeletions = List.of();
  private long oldestUpdateMs;
  private long checkpointsToSkip;
  private int failedMoves;
  private @Nullable Cut waiting;
  private boolean mayBeInterrupted = true;

  Eraser(Deployment deployment, TopicAdmin admin) {
    this.deployment = deployment;
    this.kafka = deployment.kafka();
    this.admin = admin;
    this.segments = new Segments(kafka, admin);
    this.deleted = new DeletedTasks(kafka, admin);
    this.partitions = deployment.partitions();
    this.knownStarts = Collections.nCopies(partitions, 0L);
  }

  /** {@code needed} is the first offset that a complete checkpoint needs, of each partition. */
  void advance(List<Hold> needed) {
    if (mayBeInterrupted) {
      List.of(Topic.UPDATES, Topic.RESULTS).forEach(segments::repair);
    }
    mayBeInterrupted = true;
    if (waiting != null && isPast(needed, waiting.updates())) {
      admin.deleteBefore(kafka.name(Topic.RESULTS), waiting.results());
      waiting = null;
    }
    deleted.readOn();
    String updates = kafka.name(Topic.UPDATES);
    List<Long> starts = admin.startOffsets(updates, partitions);
    boolean startMoved = !starts.equals(knownStarts);
    if (startMoved || !knownDeletions.containsAll(deleted.unerased())) {
      oldestUpdateMs = oldestMs(starts);
    }
    erase(startMoved);
    knownStarts = starts;
    mayBeInterrupted = false;
  }

  private void erase(boolean startMoved) {
    boolean mayMove = waiting == null && --checkpointsToSkip < 0;
    List<Deletion> due =
        deleted.unerased().stream()
            .filter(deletion -> mayMove && deletion.atMs() <= oldestUpdateMs)
            .toList();
    Optional<List<Long>> results = due.isEmpty() ? Optional.empty() : move(due);
    if (results.isPresent()
        || !knownDeletions.containsAll(deleted.unerased())
        || (startMoved && !looksExpired())) {
      List<Long> fillers = segments.end(Topic.UPDATES, this::filler);
      results.ifPresent(cuts -> waiting = new Cut(cuts, fillers));
    }
    deleted.erased(due);
    knownDeletions = deleted.unerased();
  }

  /** Each failure leaves copies behind, so the pause before the next attempt doubles. */
  private Optional<List<Long>> move(List<Deletion> due) {
    checkpointsToSkip = 1L << failedMoves++;
    Optional<List<Long>> cuts = new ResultsMove(kafka, admin, due).run();
    checkpointsToSkip = 0;
    failedMoves = 0;
    return cuts;
  }

  /** The timestamp of the oldest update or marker, or the greatest long if none is left. */
  private long oldestMs(List<Long> starts) {
    String topic = kafka.name(Topic.UPDATES);
    List<Long> ends = admin.endOffsets(topic, partitions);
    try (KafkaLog log = new KafkaLog(kafka, topic)) {
      return IntStream.range(0, partitions)
          .filter(partition -> starts.get(partition) < ends.get(partition))
          .boxed()
          .flatMap(p -> Stream.ofNullable(log.next(p, starts.get(p), ends.get(p) - 1)))
          .mapToLong(LogRecord::timestampMs)
          .min()
          .orElse(Long.MAX_VALUE);
    }
  }

  /**
   * Retention moves the start too, by whole segments, and leaves records that are nearly as old.
   */
  private boolean looksExpired() {
    long retentionMs = admin.retentionMs(kafka.name(Topic.UPDATES));
    return retentionMs >= 0 && oldestUpdateMs < System.currentTimeMillis() - retentionMs / 2;
  }

  private static boolean isPast(List<Hold> needed, List<Long> offsets) {
    return IntStream.range(0, offsets.size())
        .allMatch(
            partition ->
                needed.stream()
                    .anyMatch(
                        hold ->
                            hold.getPartition() == partition
                                && hold.getOffset() >= offsets.get(partition)));
  }

  /** It names a task that has lanes, since they tell how far a checkpoint has read. */
  private OutRecord filler(int partition) {
    Marker marker =
        Marker.newBuilder()
            .setVersion(deployment.logged().getVersion())
            .setTask(deleted.anyTask())
            .setCommandOffset(Long.MAX_VALUE)
            .setPredecessorOffset(NO_SUCH_MARKER)
            .build();
    return deployment.markers().sign(Topic.UPDATES, partition, marker.getTask(), marker);
  }
}
