package io.fedstream.cli.round;

import io.fedstream.Text;
import io.fedstream.cli.Interruptible;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.client.Holder;
import io.fedstream.client.SigningKey;
import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "hold",
    sortOptions = false,
    description = "Serve as a key holder in every round of a secure task, until Ctrl-C.")
public final class HoldCommand extends RemoteCommand {
  @Option(
      names = "--policy",
      required = true,
      paramLabel = "FILE",
      description = "The task's policy, from the consortium.")
  Path policy = Path.of("");

  @Option(
      names = "--key",
      required = true,
      paramLabel = "FILE",
      description = "This holder's private key, from keygen.")
  Path key = Path.of("");

  @Option(
      names = "--data-dir",
      required = true,
      paramLabel = "DIR",
      description = "Keeps the open round's keys. Never copy it, or restore it from a backup.")
  Path folder = Path.of("");

  @Override
  public void run() {
    try (Holder holder =
        new Holder(connection().withPolicy(policy), SigningKey.read(key), folder, terminal::note)) {
      Interruptible.untilSignal(
          () -> {
            holder.serve(() -> terminal.print("ready: holder " + Text.quote(holder.id())));
            return holder;
          });
    }
  }
}
