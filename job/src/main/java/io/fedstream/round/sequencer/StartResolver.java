package io.fedstream.round.sequencer;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.PackedTensors;
import java.util.List;

/**
 * Fills in a Start's defaults, by the format version that judges it. This is the only place where a
 * version changes how a round runs: later stages follow the marker.
 *
 * @param kept the task's {@link KeptSettings}
 * @param followsRound whether the task has an earlier round, whose result may be this one's base
 */
record StartResolver(int version, Start kept, boolean followsRound, Budget budget) {
  /** What the job adds may take a Start beyond the limit of a command, but not of a record. */
  private static final int MAX_RESOLVED_BYTES = PackedTensors.MAX_COMMAND_BYTES + 20_000;

  /** {@code packed} is {@code start} as a marker carries it. */
  record Resolution(Start start, Start packed, RoundSpec spec) {}

  /** Takes it unpacked. Throws a {@link FedstreamException} that names what is wrong with it. */
  Resolution resolve(Start given) {
    if (version == FormatVersion.FIRST) {
      return new Resolution(given, given, checked(given));
    }
    List<String> inherited = KeptSettings.inherited(given, kept);
    try {
      return withDefaults(KeptSettings.inherit(given, kept));
    } catch (FedstreamException e) {
      if (inherited.isEmpty()) {
        throw e;
      }
      withDefaults(given.toBuilder()); // A fault of the Start's own comes first.
      throw new FedstreamException(
          e.code(),
          String.format(
              "%s; the task keeps its %s from an earlier round, unless the Start has \"reset\":"
                  + " [\"%s\"]",
              e.getMessage(), String.join(" and ", inherited), String.join("\", \"", inherited)),
          e);
    }
  }

  private Resolution withDefaults(Start.Builder start) {
    RunningStatistics.mark(start.getTensorsBuilderList());
    boolean hasTensors = start.getConfiguration().isEmpty();
    start.setResolved(
        FormatVersion.switches(start)
            .setChecksBase(
                hasTensors && followsRound && start.getBase().isBlank() && !start.hasAsync()));
    Rule.Krum krum = start.getRule().getKrum();
    if (!start.hasMinClients()
        && krum.getMalicious() > 0
        && krum.getSelect() > krum.getMalicious() + 3) {
      // With fewer, Krum would have to choose some of those that it is meant to leave out.
      start.setMinClients((long) krum.getSelect() + krum.getMalicious());
    }
    RoundSpec spec = checked(start.build());
    start.getResolvedBuilder().setHeldBytes(budget.allowance(start.build(), spec));
    Start resolved = start.build();
    Start packed = PackedTensors.pack(resolved);
    if (packed.getSerializedSize() > PackedTensors.SURELY_FITS_BYTES) {
      CommandReader.checkFits(packed, MAX_RESOLVED_BYTES);
    }
    return new Resolution(resolved, packed, spec);
  }

  private static RoundSpec checked(Start start) {
    Roster.of(start);
    return RoundSpec.of(start);
  }
}
