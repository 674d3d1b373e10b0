package io.fedstream.round.lane;

import io.fedstream.aggregate.Slice;
import io.fedstream.proto.Limits;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.LaneState;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.spec.Allowance;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.MaskedDecoder;
import io.fedstream.round.update.UpdateDecoder;
import io.fedstream.secure.SecureMessages;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Stores each lane's Start, and keeps what is worked out from it at hand. */
final class OpenRounds {
  private static final int MAX_CACHED = 1024;

  record Round(
      Limits limits,
      RoundSpec spec,
      List<Slice> slices,
      UpdateDecoder decoder,
      boolean hasRoster,
      Allowance allowance) {
    /** Whether the record claims to be an offer or an answer. */
    boolean isHolders(LaneInput.Update record) {
      return spec.isMasked() && SecureMessages.isHolders(record.declared().getSecure());
    }

    /** Whom a record counts for. */
    String party(LaneInput.Update record) {
      return spec.isMasked()
          ? MaskedDecoder.party(record.client(), isHolders(record))
          : record.client();
    }
  }

  private final StateStore.Cell<Marker> start;
  private final Map<Long, Round> byCommandOffset = new LinkedHashMap<>(16, 0.75f, true);

  OpenRounds(StateStore state) {
    this.start = state.cell("start", Marker.getDefaultInstance());
  }

  void open(Marker marker) {
    start.set(marker);
  }

  Round of(LaneState.Builder lane) {
    long commandOffset = lane.getOpenOrBuilder().getStartCommandOffset();
    Round round =
        byCommandOffset.computeIfAbsent(commandOffset, unused -> workOut(start.require()));
    if (byCommandOffset.size() > MAX_CACHED) {
      byCommandOffset.remove(byCommandOffset.keySet().iterator().next());
    }
    return round;
  }

  void close(LaneState.Builder lane) {
    byCommandOffset.remove(lane.getOpenOrBuilder().getStartCommandOffset());
    start.clear();
  }

  private static Round workOut(Marker start) {
    RoundSpec spec = RoundSpec.of(start.getCommand().getStart());
    Limits limits = start.getLimits();
    return new Round(
        limits,
        spec,
        spec.gathers() ? List.of() : spec.plan().slices(),
        UpdateDecoder.of(start, spec),
        start.getCommand().getStart().getRosterCount() > 0,
        Allowance.of(start.getCommand().getStart()));
  }
}
