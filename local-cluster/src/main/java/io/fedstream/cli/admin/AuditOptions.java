package io.fedstream.cli.admin;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.BrokerOptions;
import io.fedstream.cli.render.Terminal;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.flink.AuditSecrets;
import io.fedstream.flink.Auditor;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** What {@code verify} and {@code archive} share: an ended round, and the secrets to judge it. */
final class AuditOptions {
  private static final int MAX_LISTED = 50;

  @Option(names = "--round", paramLabel = "N", description = "Default: the last that ended.")
  @Nullable Long round;

  @Option(
      names = "--secret-file",
      paramLabel = "FILE",
      description =
          "The job's secret, to check markers. Repeat it if the secret was rotated. Default: trust"
              + " the manifest's positions.")
  List<Path> secretFiles = new ArrayList<>();

  @Option(
      names = "--noise-secret-file",
      paramLabel = "FILE",
      description = "The job's noise secret, to recompute a private round's result.")
  @Nullable Path noiseSecretFile;

  static String name(Manifest manifest) {
    return "round " + manifest.getRound() + " of task " + Text.quote(manifest.getTask());
  }

  static void list(Terminal terminal, List<String> differences) {
    differences.stream().limit(MAX_LISTED).forEach(terminal::note);
  }

  AuditSecrets secrets() {
    return new AuditSecrets(secretFiles, noiseSecretFile);
  }

  Auditor auditor(BrokerOptions broker) {
    return new Auditor(broker.bootstrap, broker.prefix, broker.kafkaConfig, null)
        .withSecrets(secrets());
  }

  Manifest manifest(Connection connection, String task) {
    try (Coordinator coordinator = new Coordinator(connection)) {
      return coordinator.round(task, endedRound(task, coordinator.state(task))).awaitManifest();
    }
  }

  /** Says which release ran the round, and what could not be checked. */
  void noteConditions(Terminal terminal, Manifest manifest) {
    String version = manifest.getSoftwareVersion();
    terminal.note(
        version.isEmpty()
            ? "the manifest records no software version"
            : "the round ran under fedstream " + Text.printable(version));
    if (secretFiles.isEmpty()) {
      terminal.note("without --secret-file, the manifest's marker positions are trusted");
    }
    if (!secrets().canRecompute(manifest)) {
      terminal.note(
          "without --noise-secret-file the noise cannot be recomputed, so the result is not"
              + " checked");
    }
  }

  private long endedRound(String task, TaskState state) {
    long last = TaskStates.lastEnded(state);
    long wanted = round == null ? last : round;
    if (last < 0 || wanted > last) {
      String what = round == null ? "no round" : "no round " + round;
      throw new FedstreamException(
          Code.NOT_FOUND, "task " + Text.quote(task) + " has " + what + " that has ended");
    }
    return wanted;
  }
}
