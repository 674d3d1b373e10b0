package io.fedstream.cli.round;

import io.fedstream.cli.render.Reports;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.proto.ClientRange;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "add-clients", description = "Admit the next ids to a round with --clients.")
final class AddClientsCommand extends RoundAction {
  @Option(names = "--count", required = true, paramLabel = "N", description = "How many.")
  long count;

  @Option(names = "--json", description = "Print the new ids as JSON.")
  boolean json;

  @Override
  void actOn(Coordinator coordinator, Round round) {
    ClientRange added = round.addClients(count);
    terminal.print(json ? Reports.json(added) : round + " added " + Reports.clients(added));
  }
}
