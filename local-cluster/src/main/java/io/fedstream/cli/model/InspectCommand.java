package io.fedstream.cli.model;

import static java.util.stream.Collectors.joining;

import io.fedstream.Text;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.files.BundlePrefix;
import io.fedstream.cli.files.InputFile;
import io.fedstream.cli.files.OutputFile;
import io.fedstream.cli.render.TensorJson;
import io.fedstream.cli.render.TensorPreview;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.tensorflow.Bundle;
import io.fedstream.format.tensorflow.Variable;
import io.fedstream.format.tensorflow.Variables;
import io.fedstream.tensor.Tensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "inspect",
    description = "Show the tensors in a checkpoint, a SavedModel or a message.")
public final class InspectCommand extends Subcommand {
  private static final int MAX_COLUMN = 60;

  @Parameters(
      paramLabel = "FILE",
      description =
          "In any format that fedstream reads, a model's folder, or a SavedModel or V2 checkpoint.")
  Path file = Path.of("");

  @Option(names = "--json", description = "Print every value, as JSON.")
  boolean json;

  @Option(names = "--format", paramLabel = "FORMAT", description = "Default: told by content.")
  @Nullable String formatName;

  @Override
  public void run() {
    Optional<BundlePrefix> bundle = formatName == null ? BundlePrefix.of(file) : Optional.empty();
    bundle.ifPresentOrElse(this::showVariables, this::showTensors);
  }

  private void showTensors() {
    Optional<Format> named = Optional.ofNullable(formatName).map(Formats::named);
    InputFile input = InputFile.evenIfShard(file);
    InputFile.Opened opened = input.naming(() -> input.open(named));
    Map<String, Tensor> tensors = input.naming(opened::tensors);
    if (json) {
      terminal.write(out -> TensorJson.write(tensors, out));
      return;
    }
    String kind =
        input.folder().isPresent()
            ? "model folder"
            : input.isConverted() ? OutputFile.TORCH : opened.format().name();
    long size = input.folder().isPresent() ? opened.content().size() : input.stored().size();
    printSummary(kind, size, "tensor", List.copyOf(tensors.values()));
    List<List<String>> rows = new ArrayList<>();
    tensors.forEach((name, tensor) -> rows.add(row(tensor, name)));
    printTable(rows);
  }

  private void showVariables(BundlePrefix prefix) {
    Bundle bundle = InputFile.naming(file, prefix::read);
    List<Variable> variables = InputFile.naming(file, () -> Variables.of(bundle));
    if (json) {
      terminal.write(out -> TensorJson.write(variables, out));
      return;
    }
    printSummary(
        Files.isDirectory(file) ? "SavedModel" : "V2 checkpoint",
        bundle.size(),
        "variable",
        variables.stream().map(Variable::value).toList());
    List<List<String>> rows = new ArrayList<>();
    rows.add(List.of("position", "name", "path", "dtype", "shape", "values"));
    for (Variable variable : variables) {
      OptionalInt position = variable.position();
      rows.add(
          row(
              variable.value(),
              position.isPresent() ? Integer.toString(position.getAsInt()) : "-",
              variable.name(),
              String.join(" = ", variable.paths())));
    }
    printTable(rows);
  }

  private void printSummary(String kind, long bytes, String noun, List<Tensor> tensors) {
    long values = tensors.stream().mapToLong(tensor -> tensor.shape().elements()).sum();
    terminal.print(
        String.join(
            ", ", kind, count(bytes, "byte"), count(tensors.size(), noun), count(values, "value")));
  }

  private static List<String> row(Tensor tensor, String... labels) {
    return Stream.concat(
            Stream.of(labels).map(Text::printable),
            Stream.of(
                tensor.dtype().toString(), tensor.shape().toString(), TensorPreview.of(tensor)))
        .toList();
  }

  private void printTable(List<List<String>> rows) {
    int padded = rows.isEmpty() ? 0 : rows.get(0).size() - 1;
    String layout =
        IntStream.range(0, padded).mapToObj(index -> column(rows, index)).collect(joining()) + "%s";
    rows.forEach(row -> terminal.print(String.format(layout, row.toArray()).stripTrailing()));
  }

  private static String column(List<List<String>> rows, int index) {
    int widest = rows.stream().mapToInt(row -> row.get(index).length()).max().orElse(0);
    return "%-" + Math.max(1, Math.min(widest, MAX_COLUMN)) + "s  ";
  }

  private static String count(long count, String noun) {
    return count + " " + noun + (count == 1 ? "" : "s");
  }
}
