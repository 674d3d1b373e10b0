package io.fedstream.audit;

import com.google.common.primitives.Longs;
import io.fedstream.FedstreamException;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.proto.Code;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Manifest;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.wire.Headers;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What a replay of a round reads, found by running one and watching it. */
final class Footprint {
  private final RoundSource source;
  private final Manifest published;
  private final Map<Integer, Long> lowestOffsets = new HashMap<>();
  private final Map<Long, Manifest> earlier = new TreeMap<>(Comparator.reverseOrder());
  private final Map<Integer, NavigableSet<Long>> inputOffsets = new TreeMap<>();

  Footprint(RoundSource source, Manifest published) {
    this.source = source;
    this.published = published;
    Replay.Evidence watched =
        new Replay.Evidence(
            new WatchedUpdates(),
            new WatchedResults(),
            round -> earlier.computeIfAbsent(round, source::earlierManifest),
            context -> Noise.of(new byte[1], context)); // No sample changes what is read.
    try {
      Replay.of(published, watched, new TrustedMarkers(published, source.updates()));
    } catch (FedstreamException e) {
      // A manifest that does not fit the log is evidence, but a failure to read is none.
      if (e.code() != Code.FAILED_PRECONDITION && e.code() != Code.INVALID_ARGUMENT) {
        throw e;
      }
    }
  }

  /** Covers the time for early updates even if the replay stopped before this lane. */
  long firstOffset(LaneRange lane) {
    long oldest = Math.max(0, published.getStartedAtMs() - Lane.EARLY_WINDOW_MS);
    return Longs.min(
        lane.getFirstOffset(),
        source.updates().offsetAt(lane.getPartition(), oldest),
        lowestOffsets.getOrDefault(lane.getPartition(), Long.MAX_VALUE));
  }

  Map<Long, Manifest> earlierManifests() {
    return earlier;
  }

  /** The chunks of the base and of the previous optimiser state. */
  void forEachInput(Consumer<LogRecord> reader) {
    inputOffsets.forEach(
        (partition, offsets) -> {
          for (long offset : offsets) {
            LogRecord record = source.results().next(partition, offset, offset);
            if (record != null) {
              reader.accept(record);
            }
          }
        });
  }

  /** The search for a base passes other tasks' models, which must stay out of the archive. */
  private boolean isInput(LogRecord record) {
    String digest;
    try {
      digest = record.text(Headers.SHA256);
    } catch (FedstreamException ambiguous) {
      return false;
    }
    List<String> wanted =
        new ArrayList<>(List.of(published.getStart().getBase(), published.getStart().getState()));
    wanted.add(newest(earlier.values(), manifest -> manifest.getResult().getSha256()));
    wanted.add(newest(earlier.values(), manifest -> manifest.getState().getSha256()));
    return wanted.stream().anyMatch(one -> !one.isEmpty() && one.equalsIgnoreCase(digest));
  }

  private static String newest(
      Collection<Manifest> newestFirst, Function<Manifest, String> digest) {
    return newestFirst.stream().map(digest).filter(one -> !one.isEmpty()).findFirst().orElse("");
  }

  private final class WatchedUpdates implements UpdateLog {
    @Override
    public @Nullable LogRecord next(int partition, long from, long last) {
      lowestOffsets.merge(partition, from, Math::min);
      return source.updates().next(partition, from, last);
    }

    @Override
    public long offsetAt(int partition, long timestampMs) {
      return source.updates().offsetAt(partition, timestampMs);
    }

    @Override
    public long startOffset(int partition) {
      return source.updates().startOffset(partition);
    }
  }

  private final class WatchedResults implements ResultLog {
    @Override
    public @Nullable LogRecord next(int partition, long from, long last) {
      LogRecord record = source.results().next(partition, from, last);
      if (record != null && isInput(record)) {
        inputOffsets.computeIfAbsent(partition, unused -> new TreeSet<>()).add(record.offset());
      }
      return record;
    }

    @Override
    public long offsetAt(int partition, long timestampMs) {
      return source.results().offsetAt(partition, timestampMs);
    }

    @Override
    public long startOffset(int partition) {
      return source.results().startOffset(partition);
    }

    @Override
    public List<Long> endOffsets() {
      return source.results().endOffsets();
    }
  }
}
