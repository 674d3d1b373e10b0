package io.fedstream.cli.model;

import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.files.InputFile;
import io.fedstream.cli.render.TransferBar;
import io.fedstream.client.Coordinator;
import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "put",
    description = "Upload a model, and print the SHA-256 by which a Start names it as its base.")
final class ModelPutCommand extends RemoteCommand {
  @Parameters(paramLabel = "FILE", description = "A checkpoint in any format, or a model's folder.")
  Path file = Path.of("");

  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Override
  public void run() {
    InputFile input = new InputFile(file);
    InputFile.Opened model = input.open();
    input.naming(model::specs); // Names the file if it is no model.
    try (Coordinator coordinator = new Coordinator(connection());
        TransferBar bar = terminal.bar("sending")) {
      terminal.print(coordinator.putModel(task, model.content(), bar));
    }
  }
}
