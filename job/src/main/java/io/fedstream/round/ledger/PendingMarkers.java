package io.fedstream.round.ledger;

import io.fedstream.proto.RoundReport;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.machine.UploadLists;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.MarkerSeen;
import io.fedstream.round.proto.PendingMarker;
import io.fedstream.round.proto.PendingMarkerOrBuilder;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Which lanes have seen each marker that some have not. */
final class PendingMarkers {
  /** After this long, a cut or a report that waits for lanes says which. */
  private static final long PATIENCE_MS = 2_000;

  private final StateStore.Table<PendingMarker> pendingMarkers;
  private final Outbox out;
  private final int partitions;

  PendingMarkers(StateStore state, Outbox out, int partitions) {
    this.pendingMarkers = state.table("passages", PendingMarker.getDefaultInstance());
    this.out = out;
    this.partitions = partitions;
  }

  /** Returns the pending marker with this lane in it, and forgets it if it is whole. */
  PendingMarker add(MarkerSeen seen) {
    Marker marker = seen.getMarker();
    String key = Long.toString(marker.getCommandOffset());
    PendingMarker.Builder pending =
        pendingMarkers.orElse(key, PendingMarker.getDefaultInstance()).toBuilder()
            .addPartitions(seen.getPartition());
    if (seen.hasUploads()) {
      RoundReport both = pending.getUploads().toBuilder().mergeFrom(seen.getUploads()).build();
      pending.setUploads(
          UploadLists.newestOf(
              both.getUploadsList(),
              pending.getUploads().getTotalUploads() + seen.getUploads().getTotalUploads()));
    }
    if (isWhole(pending)) {
      pendingMarkers.remove(key);
    } else {
      if (!pending.hasAnswer()
          && (seen.hasSummary() || marker.getCommand().getStatus().getReport())) {
        pending.setAnswer(marker.getAnswer()).setOverdueMs(out.nowMs() + PATIENCE_MS);
        out.wakeAt(pending.getOverdueMs());
      }
      pendingMarkers.put(key, pending.build());
    }
    return pending.build();
  }

  boolean isWhole(PendingMarkerOrBuilder pending) {
    return pending.getPartitionsCount() == partitions;
  }

  /** Those that are overdue from this time on. Each is returned once. */
  List<PendingMarker> takeOverdue(long timeMs) {
    Map<String, PendingMarker> due = new TreeMap<>();
    for (var entry : pendingMarkers.entries()) {
      if (entry.getValue().hasOverdueMs() && entry.getValue().getOverdueMs() == timeMs) {
        due.put(entry.getKey(), entry.getValue().toBuilder().clearOverdueMs().build());
      }
    }
    due.forEach(pendingMarkers::put);
    return List.copyOf(due.values());
  }

  boolean wakesAt(long timeMs) {
    return pendingMarkers.values().anyMatch(pending -> pending.getOverdueMs() == timeMs);
  }

  List<Integer> lanesOtherThan(Collection<Integer> some) {
    return IntStream.range(0, partitions)
        .boxed()
        .filter(partition -> !some.contains(partition))
        .toList();
  }
}
