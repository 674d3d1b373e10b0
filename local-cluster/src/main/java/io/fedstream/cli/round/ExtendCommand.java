package io.fedstream.cli.round;

import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "extend", description = "Move an open round's deadline.")
final class ExtendCommand extends RoundAction {
  @Option(
      names = "--by",
      required = true,
      paramLabel = "TIME",
      description = "As in 10m. Counted from now if the deadline has passed.")
  Duration by = Duration.ZERO;

  @Override
  void actOn(Coordinator coordinator, Round round) {
    terminal.print(round + " now has the deadline " + round.extend(by));
  }
}
