package io.fedstream.cli.access;

import com.google.gson.JsonObject;
import io.fedstream.Text;
import io.fedstream.gateway.access.Invitation;
import io.fedstream.gateway.access.Invitations;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "invites",
    sortOptions = false,
    description = "List who is invited. It shows no token.")
public final class InvitesCommand extends AccessCommand {
  @Option(names = "--task", paramLabel = "NAME", description = "Default: all tasks.")
  @Nullable String task;

  @Option(names = "--all", description = "Also list tokens that were revoked or have expired.")
  boolean all;

  @Option(names = "--json", description = "Print each as a line of JSON.")
  boolean json;

  @Override
  void actOn(Invitations invitations) {
    Instant now = Instant.now();
    List<Invitation> listed =
        invitations.all().stream()
            .filter(one -> (task == null || task.equals(one.task())) && (all || one.isValid(now)))
            .toList();
    listed.forEach(one -> terminal.print(json ? toJson(one, now) : describe(one, now)));
    if (listed.isEmpty()) {
      terminal.note("nobody is invited");
    }
  }

  private static String toJson(Invitation one, Instant now) {
    JsonObject json = one.toJson();
    json.addProperty("created", one.created().toString());
    json.addProperty("revoked", one.revoked());
    json.addProperty("valid", one.isValid(now));
    return json.toString();
  }

  private static String describe(Invitation one, Instant now) {
    String expiry =
        (one.isValid(now) ? "until " : "expired at ")
            + one.expires().truncatedTo(ChronoUnit.SECONDS);
    return "task "
        + Text.quote(one.task())
        + ": "
        + one.role()
        + " "
        + Text.quote(one.client())
        + ", "
        + (one.revoked() ? "revoked" : expiry);
  }
}
