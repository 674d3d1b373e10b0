package io.fedstream.cli.round;

import io.fedstream.FedstreamException;
import io.fedstream.cli.RemoteCommand;
import io.fedstream.cli.files.Declarations;
import io.fedstream.cli.files.InputFile;
import io.fedstream.cli.render.Reports;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Starts;
import io.fedstream.format.Formats;
import io.fedstream.format.NamedTensors;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.ResultSummary;
import io.fedstream.proto.Start;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.WrittenDuration;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "start",
    sortOptions = false,
    abbreviateSynopsis = true,
    description =
        "Open a round, or begin a study. Its tensors come from --like, --config or a JSON file.")
final class StartCommand extends RemoteCommand {
  @Parameters(
      arity = "0..1",
      paramLabel = "START.json",
      description = "A Start, or a whole Start command. Options override what it says.")
  @Nullable Path file;

  @Option(names = "--task", paramLabel = "NAME", description = "The task.")
  @Nullable String task;

  @Option(names = "--round", paramLabel = "N", description = "Default: the task's next, from 1.")
  @Nullable Long number;

  @Option(names = "--like", paramLabel = "FILE", description = "Take the tensors from this model.")
  @Nullable Path like;

  @Mixin RuleOptions rules = new RuleOptions();

  @Mixin RosterOptions roster = new RosterOptions();

  @Mixin ScheduleOptions schedule = new ScheduleOptions();

  @Mixin ExportOptions export = new ExportOptions();

  @Option(names = "--config", paramLabel = "FILE", description = "A binary FCP Configuration.")
  @Nullable Path config;

  @Option(names = "--goal", paramLabel = "N", description = "Complete once N clients count.")
  @Nullable Long goal;

  @Option(
      names = "--min-clients",
      paramLabel = "N",
      description = "Abort if fewer count. Default: 1, or 0 with --config.")
  @Nullable Long minClients;

  @Option(names = "--deadline", paramLabel = "TIME", description = "Complete after, as in 10m.")
  @Nullable Duration deadline;

  @Option(
      names = "--grace",
      paramLabel = "TIME",
      description = "Wait this long after the goal for clients that are missing.")
  @Nullable Duration grace;

  @Option(
      names = "--wait-for-minimum",
      description = "Stay open at the deadline until --min-clients count.")
  boolean waitForMinimum;

  @Option(names = "--clients", paramLabel = "N", description = "Admit only the ids 0 to N-1.")
  @Nullable Long clients;

  @Option(
      names = {"--input-format", "--format"},
      paramLabel = "FORMAT",
      description = "The format of updates that name none.")
  @Nullable String inputFormat;

  @Option(
      names = "--output-format",
      paramLabel = "FORMAT",
      description = "Default: tf-checkpoint with --config, else the input format or safetensors.")
  @Nullable String outputFormat;

  @Option(
      names = "--output-dtype",
      paramLabel = "DTYPE",
      description = "Widen the result's floats to float32 or float64.")
  @Nullable String outputDtype;

  @Option(
      names = "--receipts",
      paramLabel = "WHICH",
      description = "all (the default) or rejections.")
  @Nullable String receipts;

  @Option(
      names = "--weight-key",
      paramLabel = "NAME",
      description = "The metric that weighs a Flower reply. Default: num-examples.")
  @Nullable String weightKey;

  @Option(
      names = "--compression",
      paramLabel = "int8|topK|JSON",
      description = "Have sites send their change in 8 bits, or only its largest hundredth.")
  @Nullable String compression;

  @Option(names = "--json", description = "Print the task and round as JSON.")
  boolean json;

  @Override
  public void run() {
    var command =
        file == null
            ? io.fedstream.proto.Command.newBuilder()
            : StartFile.readJson(file).toBuilder();
    Optional.ofNullable(task).ifPresent(command::setTask);
    Optional.ofNullable(number).ifPresent(command::setRound);
    if (command.getTask().isEmpty()) {
      throw FedstreamException.invalid("name the task with --task");
    }
    command.setStart(PackedTensors.unpack(command.getStart()));
    Optional<Bytes> model = setTensors(command.getStartBuilder());
    setOptions(command.getStartBuilder());
    try (Coordinator coordinator = new Coordinator(connection(), terminal::note)) {
      String name = command.getTask();
      TaskState state = coordinator.state(name);
      long round = command.hasRound() ? command.getRound() : next(state);
      if (model.isPresent() && isNewestResult(model.get(), state)) {

        Manifest made = coordinator.round(name, state.getNewestResult().getRound()).awaitManifest();
        Declarations.inherit(command.getStartBuilder(), made.getStart());
      }
      rules.upload(coordinator, name);
      Round first = coordinator.start(name, round, command.getStart());
      terminal.print(
          json ? Reports.json(first) : Reports.started(first, command.getStart().getRepeat()));
    }
  }

  /** Returns the model that gave the tensors, if one did. */
  private Optional<Bytes> setTensors(Start.Builder start) {
    if (config != null && (like != null || rules.rule != null)) {
      throw FedstreamException.invalid(
          "--config gives the tensors and their rules, so leave out --like and --rule");
    }
    if (config != null) {
      start.mergeFrom(Starts.ofConfiguration(StartFile.readConfiguration(config)).build());
    }
    if (like == null && (start.getTensorsCount() > 0 || !start.getConfiguration().isEmpty())) {
      completeFromBase(start);
      return Optional.empty();
    }
    InputFile input =
        new InputFile(
            Optional.ofNullable(like)
                .or(rules::baseFile)
                .orElseThrow(
                    () ->
                        FedstreamException.invalid(
                            "a round needs tensors: give --like MODEL, --config FILE, or a JSON"
                                + " file that has them")));
    InputFile.Opened opened = input.open();
    NamedTensors model = input.naming(opened::tensors);
    start.clearTensors().addAllTensors(input.naming(() -> Starts.like(model)).getTensorsList());
    if (start.getMetadataCount() == 0) {
      start.putAllMetadata(Declarations.fitting(model.metadata(), terminal));
    }
    if (like != null) {
      completeFromBase(start);
    }
    return Optional.of(opened.content());
  }

  private void completeFromBase(Start.Builder start) {
    rules
        .baseFile()
        .map(InputFile::new)
        .ifPresent(base -> Declarations.complete(start, base.naming(base.open()::tensors)));
  }

  private static boolean isNewestResult(Bytes model, TaskState state) {
    ResultSummary newest = state.getNewestResult().getResult();
    return newest.getSize() == model.size() && newest.getSha256().equals(Sha256.of(model));
  }

  private void setOptions(Start.Builder start) {
    rules.applyTo(start);
    roster.applyTo(start);
    schedule.applyTo(start);
    Optional.ofNullable(grace).map(WrittenDuration::toProto).ifPresent(start::setGrace);
    start.setWaitForMinimum(waitForMinimum || start.getWaitForMinimum());
    export.applyTo(start);
    Optional.ofNullable(compression)
        .map(text -> RuleOptions.choice(text, Start.COMPRESSION_FIELD_NUMBER).getCompression())
        .ifPresent(start::setCompression);
    Optional.ofNullable(goal).ifPresent(start::setGoal);
    Optional.ofNullable(minClients).ifPresent(start::setMinClients);
    Optional.ofNullable(deadline).map(WrittenDuration::toProto).ifPresent(start::setDeadline);
    Optional.ofNullable(clients).ifPresent(start::setClients);
    Optional.ofNullable(inputFormat).ifPresent(f -> start.setInputFormat(Formats.named(f).name()));
    Optional.ofNullable(outputFormat)
        .ifPresent(f -> start.setOutputFormat(Formats.named(f).name()));
    Optional.ofNullable(outputDtype).ifPresent(start::setOutputDtype);
    Optional.ofNullable(receipts).ifPresent(start::setReceipts);
    Optional.ofNullable(weightKey).ifPresent(start::setWeightKey);
  }

  private static long next(TaskState state) {
    return Math.max(state.getOpen().getRound(), state.getLastEnded().getRound()) + 1;
  }
}
