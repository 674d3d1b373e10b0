package io.fedstream.cli.access;

import io.fedstream.FedstreamException;
import io.fedstream.gateway.access.Invitation;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Role;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "invite",
    sortOptions = false,
    description = "Print a new token, with which one client uses one task through a gateway.")
public final class InviteCommand extends AccessCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--client", required = true, paramLabel = "ID", description = "The client.")
  String client = "";

  @Option(
      names = "--role",
      paramLabel = "ROLE",
      description = "site, viewer, coordinator or holder. Default: ${DEFAULT-VALUE}.")
  Role role = Role.SITE;

  @Option(
      names = "--expires",
      paramLabel = "TIME",
      description = "How long it lasts, as in 12h or 30d. Default: 365d.")
  Duration lifetime = Invitation.DEFAULT_LIFETIME;

  @Override
  void actOn(Invitations invitations) {
    if (lifetime.isZero()) {
      throw FedstreamException.invalid("--expires must be above 0");
    }
    terminal.print(invitations.invite(task, client, role, lifetime));
  }
}
