package io.fedstream.cli.model;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.files.OutputFile;
import io.fedstream.cli.render.TransferBar;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Model;
import io.fedstream.client.Progress;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import java.nio.file.Path;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "get",
    description = "Fetch the model to train from, and print what to give send as --base.")
final class ModelGetCommand extends RemoteCommand {
  @Option(names = "--task", paramLabel = "NAME", description = "The task.")
  @Nullable String task;

  @Option(
      names = "--sha256",
      paramLabel = "DIGEST",
      description = "Fetch this upload, result or optimiser state instead.")
  @Nullable String sha256;

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "FILE",
      description = "Converted if the extension names another format.")
  Path path = Path.of("");

  @Override
  public void run() {
    if (task == null && sha256 == null) {
      throw FedstreamException.invalid("give --task NAME or --sha256 DIGEST");
    }
    OutputFile target = new OutputFile(path);
    try (Coordinator coordinator = new Coordinator(connection())) {
      String digest = sha256;
      if (digest != null) {
        write(fetch(bar -> coordinator.model(digest, bar)), target, () -> newestStart(coordinator));
      } else if (task != null) {
        getNewest(coordinator, task, target);
      }
    }
  }

  private void getNewest(Coordinator coordinator, String name, OutputFile target) {
    Model model =
        fetch(bar -> coordinator.newestModel(name, bar))
            .orElseThrow(
                () ->
                    new FedstreamException(
                        Code.NOT_FOUND,
                        "task "
                            + Text.quote(name)
                            + " has no result, and no open round that names a base"));
    write(model.bytes(), target, () -> newestStart(coordinator));
    terminal.print(
        coordinator.state(name).getOpen().getStart().hasAsync()
            ? Long.toString(model.version())
            : model.sha256());
  }

  private <T> T fetch(Function<Progress, T> download) {
    try (TransferBar bar = terminal.bar("fetching")) {
      return download.apply(bar);
    }
  }

  private Start newestStart(Coordinator coordinator) {
    TaskState state = task == null ? TaskState.getDefaultInstance() : coordinator.state(task);
    return state.hasOpen() || !state.hasNewestResult()
        ? state.getOpen().getStart()
        : coordinator
            .round(state.getTask(), state.getNewestResult().getRound())
            .awaitManifest()
            .getStart();
  }

  private static void write(Bytes model, OutputFile target, Supplier<Start> start) {
    target.writeModel(Formats.detect(model), model, start);
  }
}
