package io.fedstream.cli.round;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Booleans;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.files.OutputFile;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.render.TransferBar;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Result;
import io.fedstream.client.Round;
import io.fedstream.client.rounds.Studies;
import io.fedstream.format.Formats;
import io.fedstream.proto.Code;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.TaskStates;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.Optional;
import org.apache.commons.io.function.IOConsumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "result",
    sortOptions = false,
    description = "Fetch a round's result or manifest. Waits if the round is still open.")
public final class ResultCommand extends RemoteCommand {
  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(names = "--round", paramLabel = "N", description = "The round.")
  @Nullable Long number;

  @Option(names = "--latest", description = "The newest round that has a result.")
  boolean latest;

  @Option(
      names = "--best",
      description = "The round of a study whose result the sites scored best.")
  boolean best;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FILE",
      description = "Default: stdout. Converted if the extension names another format.")
  @Nullable Path path;

  @Option(names = "--manifest", description = "Fetch the manifest instead, as JSON.")
  boolean manifest;

  @Option(names = "--wait", description = "Wait even for a round that has not started.")
  boolean waitForStart;

  @Override
  public void run() {
    if (Booleans.countTrue(number != null, latest, best) != 1) {
      throw FedstreamException.invalid("give one of --round N, --latest and --best");
    }
    Optional<OutputFile> file =
        Optional.ofNullable(path).filter(p -> !p.toString().equals("-")).map(OutputFile::new);
    if (file.isEmpty() && !manifest && terminal.outIsScreen()) {
      throw FedstreamException.invalid("a result is binary, so give -o FILE or redirect stdout");
    }
    try (Coordinator coordinator = new Coordinator(connection())) {
      Round round = round(coordinator);
      if (manifest) {
        writeManifest(round, file);
      } else {
        writeResult(round, file);
      }
    }
  }

  private Round round(Coordinator coordinator) {
    TaskState state = coordinator.state(task);
    if (best) {
      return coordinator.round(task, Studies.best(state).getRound());
    }
    if (number == null) {
      if (!state.hasNewestResult()) {
        throw new FedstreamException(
            Code.NOT_FOUND, "task " + Text.quote(task) + " has no result yet");
      }
      return coordinator.round(task, state.getNewestResult().getRound());
    }
    Round round = coordinator.round(task, number);
    boolean ended = TaskStates.lastEnded(state) >= number;
    boolean open =
        state.hasOpen()
            ? state.getOpen().getRound() == number
            : TaskStates.isBetweenRounds(state) && TaskStates.lastEnded(state) + 1 == number;
    // The tasks topic may lag behind a Start, so only the job's status can call a round unknown.
    if (!ended
        && (open || waitForStart || round.status().getState() == RoundStatus.State.STARTED)) {
      terminal.note("waiting for " + round + " to end");
    }
    return round;
  }

  private void writeManifest(Round round, Optional<OutputFile> file) {
    byte[] json = (Reports.json(round.awaitManifest()) + "\n").getBytes(UTF_8);
    IOConsumer<OutputStream> content = out -> out.write(json);
    file.ifPresentOrElse(target -> target.write(content), () -> terminal.write(content));
  }

  private void writeResult(Round round, Optional<OutputFile> file) {
    Result result;
    try (TransferBar bar = terminal.bar("fetching")) {
      result = round.awaitResult(bar);
    }
    if (file.isEmpty()) {
      terminal.write(result.bytes()::writeTo);
      return;
    }
    String format =
        file.get()
            .writeModel(
                Formats.named(result.format()),
                result.bytes(),
                () -> round.awaitManifest().getStart());
    String name = Text.printable(file.get().path().toString());
    terminal.note("wrote the result of " + round + " to " + name + ", as " + format);
  }
}
