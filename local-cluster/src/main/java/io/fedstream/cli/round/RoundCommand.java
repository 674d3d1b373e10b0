package io.fedstream.cli.round;

import picocli.CommandLine.Command;

@Command(
    name = "round",
    description = "Start, extend, complete, abort or ask about a round or a study.",
    synopsisSubcommandLabel = "COMMAND",
    subcommands = {
      StartCommand.class,
      ContinueCommand.class,
      ExtendCommand.class,
      CompleteCommand.class,
      AbortCommand.class,
      StatusCommand.class,
      AddClientsCommand.class,
      CloseClientCommand.class
    })
public final class RoundCommand {}
