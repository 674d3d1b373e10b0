package io.fedstream.cli.model;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.BrokerOptions;
import io.fedstream.cli.Embedded;
import io.fedstream.cli.Interruptible;
import io.fedstream.cli.Signals;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.files.Declarations;
import io.fedstream.cli.files.InputFile;
import io.fedstream.cli.render.Reports;
import io.fedstream.cli.round.RuleOptions;
import io.fedstream.cli.round.StartFile;
import io.fedstream.cli.round.Weights;
import io.fedstream.client.Connection;
import io.fedstream.client.Result;
import io.fedstream.client.Starts;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.StateBackend;
import io.fedstream.format.ClientFailedException;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Rule.KindCase;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.PackedTensors;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "aggregate",
    sortOptions = false,
    description = "Aggregate files in one round of the real job, and write the result.")
public final class AggregateCommand extends Subcommand {
  private static final Set<KindCase> UNWEIGHTED =
      Set.of(
          KindCase.MAX,
          KindCase.MIN,
          KindCase.MEDIAN,
          KindCase.TRIMMED_MEAN,
          KindCase.BULYAN,
          KindCase.Q_FED_AVG);

  @Parameters(
      arity = "1..*",
      paramLabel = "FILE",
      description = "One file or model folder for each client.")
  List<Path> files = new ArrayList<>();

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "OUT",
      description =
          "Its extension gives the format: .safetensors, .pt, .npz, .flower, .ckpt (V1), .fcv1 or"
              + " .pb. Without one, model folders give a folder.")
  Path output = Path.of("");

  @Mixin RuleOptions rules = new RuleOptions();

  @Option(
      names = "--weights",
      paramLabel = "A,B,...",
      description = "One for each file. Default: a Flower reply's own weight, or 1.")
  @Nullable String weights;

  @Option(
      names = "--weight-key",
      paramLabel = "NAME",
      description = "The metric that weighs a Flower reply. Default: num-examples.")
  String weightKey = "";

  @Option(
      names = "--config",
      paramLabel = "FILE",
      description = "A binary FCP Configuration. Default: the tensors of most files.")
  @Nullable Path config;

  @Option(names = "--format", paramLabel = "FORMAT", description = "Default: told by content.")
  @Nullable String format;

  @Option(
      names = "--output-dtype",
      paramLabel = "DTYPE",
      description = "Widen the result's floats to float32 or float64.")
  String outputDtype = "";

  @Option(names = "--json", description = "Print what counted and what did not as JSON.")
  boolean json;

  @Mixin BrokerOptions broker = new BrokerOptions(BrokerOptions.EMBEDDED);

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long to wait for the job, as in 30s or 1h. Default: 10m.")
  Duration timeout = Duration.ofMinutes(10);

  @Override
  public void run() {
    Start chosen = chosenRules();
    List<InputFile> inputs = files.stream().map(InputFile::new).toList();
    AggregateOutput target = new AggregateOutput(output, inputs, terminal);
    Tally tally = new Tally(files);
    Agreement agreement = new Agreement();
    List<FileRound.Entry> entries = entries(inputs, agreement, tally);
    Start.Builder start = begin(entries, agreement, tally);
    start.mergeFrom(chosen);
    start.setOutputFormat(target.format(start, entries).name());
    start.setOutputDtype(outputDtype).setWeightKey(weightKey);
    // With a Configuration the minimum would be 0, and a result of zeros would pass for success.
    start.setMinClients(1).setReceipts("rejections");
    // Throws what the job would say, before a cluster has started.

    RoundSpec spec = RoundSpec.of(start.clone().setResolved(FormatVersion.switches(start)).build());
    if (spec.needsBase() && spec.base().isDefault()) {
      throw FedstreamException.invalid(
          "these options need the model that the clients started from: give --base FILE, or --base"
              + " none for zeros");
    }
    warnOfIdleWeights(start);

    FileRound.Outcome outcome =
        runOnCluster(new FileRound(start.build(), entries, rules, terminal), spec);
    tally.add(outcome.manifest());
    tally.listRejections(terminal);
    try (Result result = outcome.result().orElseThrow(() -> noResult(outcome.manifest()))) {
      report(tally, outcome.manifest(), target.write(result, outcome.manifest()));
    }
  }

  private Start chosenRules() {
    if (rules.rule != null && config != null) {
      throw FedstreamException.invalid("--config gives each tensor's rule, so leave out --rule");
    }
    Start.Builder chosen = Start.newBuilder();
    rules.applyTo(chosen);
    return chosen.build();
  }

  private List<OptionalDouble> chosenWeights() {
    List<OptionalDouble> parsed =
        weights == null
            ? Collections.nCopies(files.size(), OptionalDouble.empty())
            : Weights.parseList(weights).stream().map(OptionalDouble::of).toList();
    if (parsed.size() != files.size()) {
      throw FedstreamException.invalid(
          "--weights needs one number for each file, but has "
              + parsed.size()
              + " for "
              + files.size());
    }
    return parsed;
  }

  // Each file carries its own format, since a round with a Configuration would assume one.
  private List<FileRound.Entry> entries(List<InputFile> inputs, Agreement agreement, Tally tally) {
    List<OptionalDouble> fileWeights = chosenWeights();
    Optional<Format> named = Optional.ofNullable(format).map(Formats::named);
    List<FileRound.Entry> entries = new ArrayList<>();
    for (int index = 0; index < inputs.size(); index++) {
      String client = Tally.client(index);
      try {
        InputFile.Opened file = inputs.get(index).open(named);
        var entry =
            new FileRound.Entry(
                client,
                inputs.get(index),
                file.format(),
                file.content().size(),
                fileWeights.get(index));
        entries.add(entry);
        if (config == null) {
          agreement.add(entry, file);
        }
      } catch (FedstreamException unreadable) {
        Cause cause =
            unreadable instanceof ClientFailedException ? Cause.CLIENT_FAILED : Cause.UNREADABLE;
        tally.reject(client, cause, unreadable.getMessage());
      }
    }
    return entries;
  }

  private Start.Builder begin(List<FileRound.Entry> entries, Agreement agreement, Tally tally) {
    if (config != null && !entries.isEmpty()) {
      return Starts.ofConfiguration(StartFile.readConfiguration(config));
    }
    Start.Builder start;
    try {
      if (agreement.isEmpty()) {
        throw FedstreamException.invalid("there is no result, since none of the files is readable");
      }
      start = agreement.start(rules.baseFile().map(base -> new InputFile(base).open().tensors()));
    } catch (FedstreamException noTensors) {
      tally.listRejections(terminal);
      throw noTensors;
    }
    Map<String, String> metadata = Declarations.fitting(start.getMetadataMap(), terminal);
    return start.clearMetadata().putAllMetadata(metadata);
  }

  private void warnOfIdleWeights(Start.Builder start) {
    if (weights != null && config != null) {
      terminal.note("--weights does not scale anything: a Configuration's weights are tensors");
    } else if (weights != null && start.getRule().hasSum()) {
      terminal.note("--weights does not scale a sum, although a file with weight 0 adds nothing");
    } else if (weights != null && start.getPrivacy().getNoiseMultiplier() > 0) {
      terminal.note("--weights has no effect with noise: every file has weight 1");
    } else if (weights != null && UNWEIGHTED.contains(start.getRule().getKindCase())) {
      terminal.note("this rule is not weighted, so --weights only leaves out files of weight 0");
    }
  }

  private FileRound.Outcome runOnCluster(FileRound round, RoundSpec spec) {
    if (broker.isEmbedded()) {
      return Embedded.run(
          terminal,
          LocalCluster.builder().stateBackend(backendFor(spec)),
          cluster -> round.run(cluster.connection().withTimeout(timeout)));
    }
    Connection connection = broker.connection().withTimeout(timeout);
    Interruptible task = new Interruptible();
    try (Signals unused = new Signals(task::cancel)) {
      try {
        return task.run(() -> round.run(connection));
      } finally {
        round.abandon(connection);
      }
    }
  }

  /** The heap also holds a second lane, copies for checkpoints, the broker and the client. */
  private static StateBackend backendFor(RoundSpec spec) {
    boolean fits =
        spec.gathers()
            || spec.plan().accumulatorBytes().doubleValue()
                <= Runtime.getRuntime().maxMemory() / 8.0;
    return fits ? StateBackend.HEAP : StateBackend.ROCKSDB;
  }

  private void report(Tally tally, Manifest manifest, AggregateOutput.Written written) {
    for (String tensor : manifest.getWrappedTensorsList()) {
      terminal.note("the sum of tensor " + Text.quote(tensor) + " overflowed, and wrapped around");
    }
    for (String tensor : manifest.getSaturatedTensorsList()) {
      terminal.note(
          "tensor " + Text.quote(tensor) + " exceeded its dtype's range, and was cut to it");
    }
    List<String> masks =
        PackedTensors.unpack(manifest.getStart()).getTensorsList().stream()
            .filter(tensor -> tensor.getInfinitiesCount() > 0)
            .map(TensorDeclaration::getName)
            .toList();
    if (!masks.isEmpty()) {
      terminal.note(
          "kept the infinities that the files share, as a mask, in tensor "
              + Text.quote(masks.get(0))
              + (masks.size() > 1 ? " and " + (masks.size() - 1) + " more" : ""));
    }
    if (manifest.getSelectedCount() > 0) {
      terminal.note(
          "selected " + Text.printable(String.join(", ", tally.files(manifest.getSelectedList()))));
    }
    if (manifest.hasPrivacy()) {
      terminal.note(Reports.privacy(manifest.getPrivacy()));
    }
    if (json) {
      JsonObject report = tally.toJson();
      report.addProperty("output", output.toString());
      report.addProperty("format", written.format());
      report.addProperty("sha256", written.sha256());
      if (manifest.getSelectedCount() > 0) {
        report.add("selected", new Gson().toJsonTree(tally.files(manifest.getSelectedList())));
      }
      if (manifest.hasPrivacy()) {
        report.add("privacy", JsonParser.parseString(Reports.json(manifest.getPrivacy())));
      }
      report.add("metrics", JsonParser.parseString(Reports.json(manifest.getMetrics())));
      terminal.print(report.toString());
    } else {
      String name = Text.printable(output.toString());
      terminal.print(
          "wrote " + name + " from " + tally.counted() + " of " + files.size() + " files");
    }
  }

  private static FedstreamException noResult(Manifest manifest) {
    return new FedstreamException(
        manifest.getCode(), "there is no result: " + manifest.getMessage());
  }
}
