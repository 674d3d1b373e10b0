package io.fedstream.audit;

import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Manifest;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Reads the log without the secret: a record is a marker if the manifest says that it is. */
public final class TrustedMarkers implements Function<LogRecord, LaneInput> {
  private record Place(int partition, long offset) {}

  private final Map<Place, Marker> markers = new HashMap<>();

  public TrustedMarkers(Manifest manifest, UpdateLog log) {
    for (LaneRange lane : manifest.getLanesList()) {
      List<Long> offsets = new ArrayList<>(List.of(lane.getStartOffset()));
      offsets.addAll(lane.getMarkerOffsetsList());
      offsets.add(lane.getCutOffset());
      long predecessor = -1;
      for (long offset : offsets) {
        Marker.Builder marker = read(log, lane.getPartition(), offset);
        // The manifest leaves out markers that change nothing, so the chain is joined over them.
        markers.put(
            new Place(lane.getPartition(), offset),
            marker.setPredecessorOffset(predecessor).build());
        predecessor = marker.getCommandOffset();
      }
    }
  }

  @Override
  public LaneInput apply(LogRecord record) {
    Marker marker = markers.get(new Place(record.partition(), record.offset()));
    return marker == null
        ? RecordParser.parseUnsigned(record)
        : new LaneInput.Signed(record.partition(), record.offset(), record.timestampMs(), marker);
  }

  private static Marker.Builder read(UpdateLog log, int partition, long offset) {
    LogRecord record = log.next(partition, offset, offset);
    if (record == null || !Signer.claimsSignature(record)) {
      throw Replay.mismatch(
          String.format(
              "the manifest puts a marker at offset %s of partition %s, but there is none",
              offset, partition));
    }
    Marker.Builder marker = Encoding.PROTOBUF.decode(record.value(), Marker.newBuilder());
    FormatVersion.check(marker.getVersion());
    return marker;
  }
}
