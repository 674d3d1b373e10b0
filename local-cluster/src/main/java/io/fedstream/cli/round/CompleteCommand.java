package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.render.StudyLines;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.rounds.Studies;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "complete", description = "Close a round, and wait until it has a result.")
final class CompleteCommand extends RoundAction {
  @Option(names = "--no-wait", description = "Return as soon as the job has closed the round.")
  boolean noWait;

  @Option(names = "--json", description = "Print the round's manifest as JSON.")
  boolean json;

  @Option(
      names = "--last",
      description = "End a study or an asynchronous run: open no further round.")
  boolean last;

  @Override
  void actOn(Coordinator coordinator, Round named) {
    if (last && number == null && Studies.repeat(coordinator.state(task)).isPresent() && !noWait) {
      stopStudy(coordinator);
      return;
    }
    Round round = last ? named.endRun() : named;
    if (!last) {
      round.requestCompletion();
    }
    if (noWait) {
      terminal.note(round + " is closing");
      return;
    }
    Manifest manifest = round.awaitManifest();
    if (json) {
      terminal.print(Reports.json(manifest));
    }
    if (manifest.getCode() != Code.OK) {
      throw new FedstreamException(
          manifest.getCode(), round + " was aborted: " + manifest.getMessage());
    }
    if (manifest.getStart().hasExport()) {
      round.awaitExport().map(Reports::export).ifPresent(terminal::note);
    }
    if (manifest.hasPrivacy()) {
      terminal.note(Reports.privacy(manifest.getPrivacy()));
    }
    if (!json) {
      terminal.print(round + " completed: " + Reports.outcome(manifest));
    }
  }

  /** The study has stopped as it was asked to, even if its last round had too few sites. */
  private void stopStudy(Coordinator coordinator) {
    Round round = coordinator.round(task, coordinator.stop(task).getRound());
    Manifest manifest = round.awaitManifest();
    if (json) {
      terminal.print(Reports.json(manifest));
      return;
    }
    terminal.print(
        manifest.getCode() == Code.OK
            ? round + " completed: " + Reports.outcome(manifest)
            : round + " was aborted: " + Text.printable(manifest.getMessage()));
    StudyLines.of(coordinator.state(task)).forEach(line -> terminal.print("  " + line));
  }
}
