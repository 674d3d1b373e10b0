package io.fedstream.round.publish;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Position;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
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
public final class ModelSearch {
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

  private final ResultLog log;
  private final String sha256;
  private final long aroundMs;
  private final long newestMs;
  private final List<Long> unsearchedBelow;
  private final Deque<Stretch> stretches = new ArrayDeque<>();
  private final Map<Integer, SortedMap<Integer, Spool.Block>> copiesByCount = new HashMap<>();
  private final Spool spool;
  private int windows;
  private @Nullable Bytes found;

  /** A chunk with a timestamp after {@code newestMs} is passed over. */
  public ModelSearch(
      ResultLog log,
      String sha256,
      @Nullable Position hint,
      long aroundMs,
      long newestMs,
      Spool spool) {
    this.log = log;
    this.sha256 = sha256;
    this.aroundMs = aroundMs;
    this.newestMs = newestMs;
    this.spool = spool;
    this.unsearchedBelow = new ArrayList<>(log.endOffsets());
    if (hint != null && hint.getPartition() < unsearchedBelow.size()) {
      searchFrom(hint.getPartition(), hint.getOffset());
    }
  }

  Optional<Bytes> found() {
    return Optional.ofNullable(found);
  }

  /** Takes all the steps at once. */
  public Optional<Bytes> finish() {
    boolean goesOn = true;
    while (goesOn) {
      goesOn = step();
    }
    return found();
  }

  /** Reads about one record. Returns whether the search goes on. */
  boolean step() {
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
    SortedMap<Integer, Spool.Block> copy =
        copiesByCount.computeIfAbsent(chunk.count(), unused -> new TreeMap<>());
    Spool.Block repeated = copy.put(chunk.index(), spool.add(record.value()));
    if (repeated != null) {
      repeated.free();
    }
    if (copy.size() == chunk.count()) {
      Bytes whole = Spool.join(List.copyOf(copy.values()));
      if (Sha256.of(whole).equals(sha256)) {
        found = whole;
      } else {
        copy.values().forEach(Spool.Block::free);
        copy.clear();
      }
    }
  }
}
