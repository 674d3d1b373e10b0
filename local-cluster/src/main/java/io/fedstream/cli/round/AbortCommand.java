package io.fedstream.cli.round;

import io.fedstream.cli.render.Reports;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.proto.Manifest;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "abort", description = "End a round without a result. That also ends a study.")
final class AbortCommand extends RoundAction {
  @Option(names = "--message", paramLabel = "TEXT", description = "The reason, for the record.")
  String message = "";

  @Option(names = "--json", description = "Print the round's manifest as JSON.")
  boolean json;

  @Override
  void actOn(Coordinator coordinator, Round round) {
    Manifest manifest = round.abort(message);
    terminal.print(
        json ? Reports.json(manifest) : round + " " + Reports.state(manifest.getStatus()));
  }
}
