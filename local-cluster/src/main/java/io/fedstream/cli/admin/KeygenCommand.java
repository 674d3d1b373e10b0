package io.fedstream.cli.admin;

import io.fedstream.Text;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.render.Reports;
import io.fedstream.client.SigningKey;
import io.fedstream.proto.Participant;
import io.fedstream.wire.Ids;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "keygen",
    description = "Make a site's signing key, and print its public key for the roster.")
public final class KeygenCommand extends Subcommand {
  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "FILE",
      description = "Gets the private key, which stays at the site.")
  Path file = Path.of("");

  @Option(
      names = "--client",
      paramLabel = "ID",
      description = "Print a whole roster entry for this client, as JSON.")
  @Nullable String client;

  @Override
  public void run() {
    Participant.Builder entry = Participant.newBuilder();
    Optional.ofNullable(client).ifPresent(id -> entry.setClient(Ids.check("the client id", id)));
    entry.setPublicKey(SigningKey.create(file));
    terminal.note("wrote the private key to " + Text.printable(file.toString()));
    terminal.print(client == null ? entry.getPublicKey() : Reports.json(entry.build()));
  }
}
