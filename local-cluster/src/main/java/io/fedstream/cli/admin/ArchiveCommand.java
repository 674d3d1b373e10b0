package io.fedstream.cli.admin;

import io.fedstream.Text;
import io.fedstream.cli.ClusterCommand;
import io.fedstream.cli.Interruptible;
import io.fedstream.proto.Manifest;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "archive",
    sortOptions = false,
    description = "Copy an ended round to a folder, which verify --archive checks with no broker.")
public final class ArchiveCommand extends ClusterCommand {
  @Option(
      names = "--to",
      required = true,
      paramLabel = "DIR",
      description = "A new or empty folder, for this round alone.")
  Path folder = Path.of("");

  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Mixin AuditOptions audit = new AuditOptions();

  @Override
  public void run() {
    Manifest manifest = audit.manifest(connection(), task);
    // Ctrl-C unwinds the copying, which removes its draft.
    List<String> differences =
        Interruptible.untilSignal(() -> audit.auditor(broker).archive(manifest, folder));
    audit.noteConditions(terminal, manifest);
    if (!differences.isEmpty()) {
      AuditOptions.list(terminal, differences);
      terminal.note("warning: the round does not verify, and is archived as it is");
    }
    terminal.print(
        AuditOptions.name(manifest) + " is archived in " + Text.printable(folder.toString()));
  }
}
