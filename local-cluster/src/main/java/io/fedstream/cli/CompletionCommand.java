package io.fedstream.cli;

import picocli.AutoComplete;
import picocli.CommandLine.Command;

@Command(
    name = "completion",
    description = {
      "Print a script that completes commands and options in bash.",
      "Load it with: source <(fedstream completion)"
    })
final class CompletionCommand extends Subcommand {

  @Override
  public void run() {
    terminal.print(AutoComplete.bash(spec.root().name(), spec.root().commandLine()));
  }
}
