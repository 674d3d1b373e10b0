package io.fedstream.round.prepare;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Position;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.round.proto.ModelFile;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Finds a file in the results topic by its digest: where it should be, then ever further back. */
final class ModelSearch {
  private static final List<Duration> LOOK_BACK =
      List.of(Duration.ofMinutes(2), Duration.ofHours(1), Duration.ofDays(1));

  private static final class Stretch {
    final int partition;
    final long end;
    long next;

    Stretch(int partition, long next, long end) {
      this.partition = partition;
      this.next = next;
      this.end = end;
    }
  }

  private record Place(int partition, long offset, int length) {}

  /** The newest record of each chunk. Those that come in order are digested on the way. */
  private static final class Copy {
    final SortedMap<Integer, Place> chunks = new TreeMap<>();
    final MessageDigest digest = Sha256.newDigest();
    boolean isInOrder = true;
  }

  private final ResultLog log;
  private final String sha256;
  private final long aroundMs;
  private final long newestMs;
  private final List<Long> unsearchedBelow;
  private final Deque<Stretch> stretches = new ArrayDeque<>();
  private final Map<Integer, Copy> copiesByCount = new HashMap<>();
  private int windows;
  private @Nullable ModelFile found;

  /** A chunk with a timestamp after {@code newestMs} is passed over. */
  ModelSearch(ResultLog log, String sha256, @Nullable Position hint, long aroundMs, long newestMs) {
    this.log = log;
    this.sha256 = sha256;
    this.aroundMs = aroundMs;
    this.newestMs = newestMs;

    this.unsearchedBelow = new ArrayList<>(log.endOffsets());
    if (hint != null && hint.getPartition() < unsearchedBelow.size()) {
      searchFrom(hint.getPartition(), hint.getOffset());
    }
  }

  Optional<ModelFile> found() {
    return Optional.ofNullable(found);
  }

  /** Takes all the steps at once. */
  Optional<ModelFile> finish() {
    boolean goesOn = true;
    while (goesOn) {
      goesOn = step();
    }
    return found();
  }

  /** Reads about one record. Returns whether the search goes on. */
  boolean step() {
    if (found != null) {
      return false;
    }
    Stretch stretch = stretches.peek();
    if (stretch == null) {
      return widen();
    }
    try {
      LogRecord record =
          stretch.next < stretch.end
              ? log.next(stretch.partition, stretch.next, stretch.end - 1)
              : null;
      if (record == null) {
        stretches.remove();
      } else {
        stretch.next = record.offset() + 1;
        take(record);
      }
    } catch (UpdateLog.Deleted e) {
      stretch.next = Math.max(stretch.next + 1, log.startOffset(stretch.partition));
    }
    return found == null;
  }

  private boolean widen() {
    if (windows > LOOK_BACK.size()) {
      return false;
    }
    for (int partition = 0; partition < unsearchedBelow.size(); partition++) {
      searchFrom(
          partition,
          windows < LOOK_BACK.size()
              ? log.offsetAt(partition, Math.max(0, aroundMs - LOOK_BACK.get(windows).toMillis()))
              : log.startOffset(partition));
    }
    windows++;
    return true;
  }

  private void searchFrom(int partition, long offset) {
    if (offset < unsearchedBelow.get(partition)) {
      stretches.add(new Stretch(partition, offset, unsearchedBelow.set(partition, offset)));
    }
  }

  private void take(LogRecord record) {
    Chunk chunk;
    try {
      if (record.firstWrittenMs() > newestMs
          || !sha256.equalsIgnoreCase(record.text(Headers.SHA256))) {
        return;
      }
      chunk =
          Chunk.parse(
              Objects.requireNonNullElse(record.text(Headers.CHUNK), Chunk.WHOLE.toString()));
    } catch (FedstreamException stray) {
      return;
    }
    Copy copy = copiesByCount.computeIfAbsent(chunk.count(), unused -> new Copy());
    copy.isInOrder &= chunk.index() == copy.chunks.size();
    copy.digest.update(record.value());
    copy.chunks.put(
        chunk.index(), new Place(record.partition(), record.offset(), record.value().length));
    if (copy.chunks.size() == chunk.count()) {
      copiesByCount.remove(chunk.count());
      found = verified(copy);
    }
  }

  private @Nullable ModelFile verified(Copy copy) {
    MessageDigest digest = copy.isInOrder ? copy.digest : Sha256.newDigest();
    ModelFile.Builder file = ModelFile.newBuilder().setSha256(sha256);
    for (Place chunk : copy.chunks.values()) {
      file.addPartitions(chunk.partition()).addOffsets(chunk.offset()).addLengths(chunk.length());
      if (!copy.isInOrder) {
        digest.update(log.value(chunk.partition(), chunk.offset()));
      }
    }
    return Sha256.hex(digest).equals(sha256) ? file.build() : null;
  }
}
