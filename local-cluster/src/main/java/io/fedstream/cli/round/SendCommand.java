package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.files.InputFile;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Update;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Headers;
import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "send",
    sortOptions = false,
    description = "Send one client's update, and print the job's receipt.")
public final class SendCommand extends RemoteCommand {
  @Parameters(
      paramLabel = "FILE",
      description = "A checkpoint, a model's folder, a Flower reply or an FCP ClientMessage.")
  Path file = Path.of("");

  @Option(names = "--task", required = true, paramLabel = "NAME", description = "The task.")
  String task = "";

  @Option(
      names = "--round",
      required = true,
      paramLabel = "N|current",
      converter = RoundNumber.class,
      description = "The round, or current for an asynchronous task.")
  OptionalLong round = OptionalLong.empty();

  @Option(
      names = "--base",
      paramLabel = "SHA256|VERSION",
      description = "What the client trained from, as model get prints it.")
  @Nullable String base;

  @Option(
      names = "--client",
      paramLabel = "ID",
      description =
          "Default: FILE, as it is typed. Through a gateway the token names it, and under a policy"
              + " the key.")
  @Nullable String client;

  @Option(
      names = "--weight",
      paramLabel = "W",
      description = "Its weight in a mean. Default: a Flower reply's own, or 1.")
  @Nullable String weight;

  @Option(names = "--format", paramLabel = "FORMAT", description = "Default: told by content.")
  @Nullable String format;

  @Mixin DeliveryOptions delivery = new DeliveryOptions();

  @Mixin ResumeOptions resume = new ResumeOptions();

  @Override
  public void run() {
    Update update = update(new InputFile(file));
    delivery.deliver(
        terminal,
        resume.applyTo(connection(), delivery.policy != null),
        update,
        "update",
        () -> DeliveryOptions.reasonForNoReceipt(state(), round));
  }

  private TaskState state() {
    try (Coordinator coordinator = new Coordinator(connection())) {
      return coordinator.state(task);
    }
  }

  private Update update(InputFile input) {
    Optional<InputFile.Opened> opened = open(input);
    Bytes content = opened.map(InputFile.Opened::content).orElseGet(input::stored);
    Update update =
        addressed(
            client == null ? delivery.clientByPolicy().orElse(file.toString()) : client, content);
    Update weighted = weight == null ? update : update.withWeight(Weights.parse(weight));
    return opened.map(InputFile.Opened::format).map(weighted::withFormat).orElse(weighted);
  }

  private Update addressed(String id, Bytes content) {
    if (round.isPresent()) {
      Update update = Update.of(task, round.getAsLong(), id, content);
      return base == null ? update : update.withBase(base);
    }
    if (base == null || !base.strip().matches("-?[0-9]{1,18}")) {
      throw FedstreamException.invalid(
          "--round current needs --base with the version that the client trained from, a whole"
              + " number");
    }
    return Update.ofCurrent(task, Long.parseLong(base.strip()), id, content);
  }

  private Optional<InputFile.Opened> open(InputFile input) {
    Optional<Format> named = Optional.ofNullable(format).map(Formats::named);
    if (input.isConverted()) {
      return Optional.of(input.open());
    }
    try {
      return Optional.of(input.open(named));
    } catch (FedstreamException unknown) {
      return Optional.empty(); // The job judges it, so that the round's record is complete.
    }
  }

  static final class RoundNumber implements CommandLine.ITypeConverter<OptionalLong> {
    @Override
    public OptionalLong convert(String text) {
      try {
        return text.strip().equalsIgnoreCase(Headers.ROUND_CURRENT)
            ? OptionalLong.empty()
            : OptionalLong.of(Long.parseLong(text.strip()));
      } catch (NumberFormatException e) {
        throw new CommandLine.TypeConversionException(
            Text.quote(text) + " is neither a whole number nor current");
      }
    }
  }
}
