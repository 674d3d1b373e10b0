package io.fedstream.cli.model;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.files.InputFile;
import io.fedstream.export.Exporter;
import io.fedstream.proto.Code;
import io.fedstream.proto.Export;
import io.fedstream.round.spec.ExportSpec;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "export",
    sortOptions = false,
    description = "Write a model as a numbered SavedModel, or as a numbered plain file.")
public final class ExportCommand extends Subcommand {
  @Parameters(paramLabel = "MODEL", description = "The weights, in any format.")
  Path model = Path.of("");

  @Option(
      names = "--template",
      paramLabel = "DIR",
      description = "The SavedModel whose weights are replaced.")
  String template = "";

  @Option(
      names = "--to",
      required = true,
      paramLabel = "DIR",
      description = "The folder, or the URI, that holds the exports.")
  String folder = "";

  @Option(
      names = "--id",
      paramLabel = "N",
      description = "Default: one above the highest that is there, or 0.")
  @Nullable Long id;

  @Option(
      names = "--format",
      paramLabel = "FORMAT",
      description = "Default: savedmodel with --template, else that of MODEL.")
  String format = "";

  @Option(names = "--name", paramLabel = "BASE", description = "Write DIR/BASE-N, and not DIR/N.")
  String name = "";

  @Option(
      names = "--subdirectory",
      paramLabel = "PATH",
      description = "Write into this folder inside that.")
  String subdirectory = "";

  @Option(
      names = "--max-to-keep",
      paramLabel = "N",
      description = "Delete all but the N highest ids. Default: 0, which keeps all.")
  int maxToKeep;

  @Option(
      names = "--match",
      paramLabel = "auto|name|position",
      description = "How tensors find variables. Default: by position if they are numbered.")
  String match = "";

  @Option(
      names = "--rename",
      paramLabel = "TENSOR=VARIABLE",
      description = "Name one tensor's variable. May repeat.")
  Map<String, String> names = new LinkedHashMap<>();

  @Override
  public void run() {
    Long number = id;
    if (number != null && number < 0) {
      throw FedstreamException.invalid("--id must not be negative, but is " + number);
    }
    if (folder.isBlank()) {
      throw FedstreamException.invalid("--to needs a folder");
    }
    InputFile file = new InputFile(model);
    InputFile.Opened opened = file.open();
    List<TensorSpec> tensors = file.naming(opened::specs);
    ExportSpec spec =
        ExportSpec.of(
            Export.newBuilder()
                .setTemplate(template)
                .setFormat(format)
                .setName(name)
                .setSubdirectory(subdirectory)
                .setMaxToKeep(maxToKeep)
                .setMatch(match)
                .putAllNames(names)
                .build(),
            opened.format());
    try {
      Exporter exporter =
          new Exporter(spec, path -> new org.apache.flink.core.fs.Path(located(path)), tensors);
      Exporter.Written written =
          exporter.write(opened.tensors(), located(folder), number == null ? null : () -> number);
      if (!written.caveat().isEmpty()) {
        terminal.note(written.caveat());
      }
      terminal.print(written.path());
    } catch (IOException e) {
      throw new FedstreamException(
          Code.UNAVAILABLE,
          "could not export to "
              + Text.quote(folder)
              + ": "
              + Text.printable(e.toString().replaceFirst("^[\\w.]*\\.(\\w+)Exception", "$1")),
          e);
    }
  }

  /** Flink would take a relative name with a colon for a URI. */
  private static String located(String path) {
    return path.matches("(?s)[A-Za-z][A-Za-z0-9+.-]*:/.*")
        ? path
        : Path.of(path).toAbsolutePath().toString();
  }
}
