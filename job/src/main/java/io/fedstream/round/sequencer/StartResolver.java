package io.fedstream.round.sequencer;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Repeat;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Start;
import io.fedstream.round.spec.Compressions;
import io.fedstream.round.spec.Policies;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.round.spec.Schedule;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.PackedTensors;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/**
 * Fills in a Start's defaults, by the format version that judges it. This is the only place where a
 * version changes how a round runs: later stages follow the marker.
 *
 * @param kept the task's {@link KeptSettings}
 * @param followsRound whether the task has an earlier round, whose result may be this one's base
 */
record StartResolver(
    int version, String task, long round, Start kept, boolean followsRound, Budget budget) {
  /** As a word of the name, which may be in camel case. */
  private static final Pattern LOWER_IS_BETTER =
      Pattern.compile(
          "(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:loss|error|err|perplexity|ppl|r?mse|mae|nll|wer|cer)(?![a-z])");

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
    if (start.hasPolicy()) {
      Policies.resolve(start, task);
    }
    Roster.of(start.build());
    Roster.draw(start, task, round);
    if (start.hasRepeat()) {
      resolveStudy(start);
    }
    if (start.hasCompression()) {
      Compressions.resolve(start, RoundSpec.of(start.build()));
    }
    RoundSpec spec = RoundSpec.of(start.build());
    start.getResolvedBuilder().setHeldBytes(budget.allowance(start.build(), spec));
    Start resolved = start.build();
    Start packed = PackedTensors.pack(resolved);
    if (packed.getSerializedSize() > PackedTensors.SURELY_FITS_BYTES) {
      CommandReader.checkFits(packed, MAX_RESOLVED_BYTES);
    }
    return new Resolution(resolved, packed, spec);
  }

  private void resolveStudy(Start.Builder start) {
    Repeat.Builder repeat = start.getRepeatBuilder();
    repeat.setMode(repeat.getMode().strip().toLowerCase(Locale.ROOT));
    if (repeat.getMode().isEmpty() && !repeat.getMetric().isEmpty()) {
      repeat.setMode(
          LOWER_IS_BETTER.matcher(repeat.getMetric()).find()
              ? Schedule.Study.MIN
              : Schedule.Study.MAX);
    }
    if (start.getGoal() == 0 && Roster.admitted(start).size() >= start.getMinClients()) {
      start.setGoal(Roster.admitted(start).size());
    }
    start
        .getResolvedBuilder()
        .setFirstRound(round)
        .setMeasuresChanges(
            !start.hasPolicy()
                && start.getConfiguration().isEmpty()
                && start.getPrivacy().getNoiseMultiplier() == 0);
  }

  private static RoundSpec checked(Start start) {
    Roster.of(start);
    return RoundSpec.of(start);
  }
}
