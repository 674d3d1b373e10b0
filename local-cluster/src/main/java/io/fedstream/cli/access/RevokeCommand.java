package io.fedstream.cli.access;

import io.fedstream.Text;
import io.fedstream.gateway.access.Invitations;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "revoke",
    sortOptions = false,
    description =
        "End a client's tokens for a task, on every gateway. Updates that it has sent still count.")
public final class RevokeCommand extends AccessCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--client", required = true, paramLabel = "ID", description = "The client.")
  String client = "";

  @Override
  void actOn(Invitations invitations) {
    terminal.print(
        "revoked "
            + invitations.revoke(task, client)
            + " token(s) of client "
            + Text.quote(client)
            + " in task "
            + Text.quote(task));
  }
}
