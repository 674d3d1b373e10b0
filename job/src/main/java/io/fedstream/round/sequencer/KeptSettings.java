package io.fedstream.round.sequencer;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Command;
import io.fedstream.proto.Start;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.spec.Roster;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.FormatVersion;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/**
 * The settings that protect a task, which hold until a Start replaces or resets them: its roster,
 * its exclusions, its clipping and noise, and its policy. They are held as a Start with nothing
 * else.
 */
public final class KeptSettings {
  private static final String ROSTER = "roster";
  private static final String EXCLUDE = "exclude";
  private static final String PRIVACY = "privacy";
  private static final String POLICY = "policy";
  private static final List<String> NAMES = List.of(ROSTER, EXCLUDE, PRIVACY, POLICY);

  private KeptSettings() {}

  /** What later rounds take over from this one. The budget is the {@link Accountant}'s. */
  public static Start of(Start start) {
    Start.Builder kept =
        Start.newBuilder()
            .addAllRoster(start.getRosterList())
            .addAllExclude(start.getExcludeList());
    if (start.getPrivacy().hasClipNorm()) {
      kept.setPrivacy(start.getPrivacy().toBuilder().clearDelta().clearMaxEpsilon());
    }
    if (start.hasPolicy()) {
      kept.setPolicy(start.getPolicy());
    }
    return kept.build();
  }

  /** The record's command, if it is a Start that format 1 finds nothing wrong with by itself. */
  public static Optional<Command> startOfFirstFormat(LogRecord record) {
    try {
      Command command = CommandReader.read(record, FormatVersion.FIRST);
      Roster.of(command.getStart());
      RoundSpec.of(command.getStart());
      return Optional.of(command);
    } catch (FedstreamException notSo) {
      return Optional.empty();
    }
  }

  /** Privacy is merged by field, so that a new clipNorm alone does not turn the noise off. */
  static Start.Builder inherit(Start given, Start kept) {
    List<String> inherited = inherited(given, kept);
    Start.Builder start = given.toBuilder().clearReset();
    if (inherited.contains(ROSTER)) {
      start.addAllRoster(kept.getRosterList());
    }
    if (inherited.contains(EXCLUDE)) {
      start.addAllExclude(kept.getExcludeList());
    }
    if (inherited.contains(PRIVACY)) {
      start.setPrivacy(kept.getPrivacy().toBuilder().mergeFrom(given.getPrivacy()));
    }
    if (inherited.contains(POLICY)) {
      start.setPolicy(kept.getPolicy());
    }
    return start;
  }

  /** The names of the settings that this Start takes over. */
  static List<String> inherited(Start given, Start kept) {
    List<String> names = new ArrayList<>();
    if (given.getRosterCount() == 0 && kept.getRosterCount() > 0) {
      names.add(ROSTER);
    }
    if (given.getExcludeCount() == 0 && kept.getExcludeCount() > 0) {
      names.add(EXCLUDE);
    }
    if (kept.hasPrivacy()) {
      names.add(PRIVACY);
    }
    if (kept.hasPolicy() && !given.hasPolicy()) {
      names.add(POLICY);
    }
    given.getResetList().stream().map(KeptSettings::known).forEach(names::remove);
    if (given.hasPolicy() || names.contains(POLICY)) {
      names.remove(ROSTER); // A policy has its own.
    }
    return names;
  }

  private static String known(String given) {
    String name = given.strip().toLowerCase(Locale.ROOT);
    if (!NAMES.contains(name)) {
      throw invalid(
          "reset takes roster, exclude, privacy and policy, and not " + Text.quote(given));
    }
    return name;
  }
}
