package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.cli.render.Reports;
import io.fedstream.client.Round;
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

  @Option(names = "--last", description = "End an asynchronous run: open no further round.")
  boolean last;

  @Override
  void actOn(Round named) {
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
      String counters = Reports.counters(manifest.getStatus());
      terminal.print(
          round + " completed: " + counters + "; " + Reports.result(manifest.getResult()));
    }
  }
}
