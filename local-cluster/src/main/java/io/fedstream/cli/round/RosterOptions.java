package io.fedstream.cli.round;

import io.fedstream.proto.Start;
import io.fedstream.secure.SecurePolicy;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Who may join a round, and which of the task's safeguards it drops. */
final class RosterOptions {
  @Option(
      names = "--roster",
      paramLabel = "FILE",
      description =
          "A JSON list of ids, or of {\"client\", \"maxWeight\", \"publicKey\"}. Only they may"
              + " join.")
  @Nullable Path roster;

  @Option(
      names = "--policy",
      paramLabel = "FILE",
      description = "Make the task secure, under the policy that its sites and holders have.")
  @Nullable Path policy;

  @Option(names = "--exclude", paramLabel = "ID", description = "Shut this client out. May repeat.")
  List<String> excluded = new ArrayList<>();

  @Option(
      names = "--reset",
      paramLabel = "WHAT",
      split = ",",
      description = "Drop the task's roster, exclude, privacy or policy, which it otherwise keeps.")
  List<String> reset = new ArrayList<>();

  void applyTo(Start.Builder start) {
    if (roster != null) {
      start.clearRoster().addAllRoster(StartFile.readRoster(roster));
    }
    if (policy != null) {
      start.setPolicy(SecurePolicy.read(policy).content());
    }
    start.addAllExclude(excluded);
    reset.forEach(what -> start.addReset(what.strip().toLowerCase(Locale.ROOT)));
  }
}
