package io.fedstream.flink;

import static java.util.Map.entry;

import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.proto.Event;
import io.fedstream.proto.Limits;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TicketRequest;
import io.fedstream.round.proto.Arrivals;
import io.fedstream.round.proto.Assembly;
import io.fedstream.round.proto.Claim;
import io.fedstream.round.proto.Count;
import io.fedstream.round.proto.Exclusion;
import io.fedstream.round.proto.ExportOrder;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.MemberDetails;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.PartialSums;
import io.fedstream.round.proto.PendingMarker;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.proto.Settlement;
import io.fedstream.round.proto.ShardState;
import io.fedstream.round.proto.SliceVerdict;
import io.fedstream.round.proto.StoredChunk;
import io.fedstream.round.proto.Tally;
import io.fedstream.round.proto.TaskHistory;
import io.fedstream.round.proto.Turn;
import io.fedstream.round.proto.Upload;
import io.fedstream.round.proto.Usage;
import io.fedstream.round.proto.Work;
import io.fedstream.round.proto.Written;
import java.io.IOException;
import java.util.Map;

/**
 * The names under which savepoints know the types of state. A class may move or be renamed, but its
 * name here never changes.
 */
final class StoredTypes {
  private static final Map<String, Class<?>> BY_NAME =
      Map.ofEntries(
          entry("Arrivals", Arrivals.class),
          entry("Assembly", Assembly.class),
          entry("Charter", LoggedSettings.class),
          entry("Claim", Claim.class),
          entry("Count", Count.class),
          entry("Event", Event.class),
          entry("Exclusion", Exclusion.class),
          entry("ExportOrder", ExportOrder.class),
          entry("LaneKey", LaneKey.class),
          entry("LaneState", LaneState.class),
          entry("Limits", Limits.class),
          entry("Manifest", Manifest.class),
          entry("Marker", Marker.class),
          entry("Member", Member.class),
          entry("MemberRemarks", MemberDetails.class),
          entry("Note", Note.class),
          entry("PartialSums", PartialSums.class),
          entry("Passage", PendingMarker.class),
          entry("Position", Position.class),
          entry("Receipt", Receipt.class),
          entry("ResultSlice", ResultSlice.class),
          entry("RoundStatus", RoundStatus.class),
          entry("Settlement", Settlement.class),
          entry("ShardState", ShardState.class),
          entry("SliceVerdict", SliceVerdict.class),
          entry("Start", Start.class),
          entry("StoredChunk", StoredChunk.class),
          entry("Sums", Sums.class),
          entry("Tally", Tally.class),
          entry("TaskHistory", TaskHistory.class),
          entry("TaskState", TaskState.class),
          entry("TicketRequest", TicketRequest.class),
          entry("Turn", Turn.class),
          entry("Upload", Upload.class),
          entry("Usage", Usage.class),
          entry("Work", Work.class),
          entry("Written", Written.class));

  private StoredTypes() {}

  static String nameOf(Class<?> type) {
    return BY_NAME.entrySet().stream()
        .filter(known -> known.getValue() == type)
        .map(Map.Entry::getKey)
        .findFirst()
        .orElseThrow(() -> new IllegalStateException(type + " has no name for savepoints"));
  }

  /** Format 1 put the package of the day before the name. */
  static Class<?> named(String stored) throws IOException {
    Class<?> type = BY_NAME.get(stored.substring(stored.lastIndexOf('.') + 1));
    if (type == null) {
      throw new IOException("the state holds the unknown type " + stored);
    }
    return type;
  }
}
