package io.fedstream.export;

import io.fedstream.Text;
import io.fedstream.export.savedmodel.Binding;
import io.fedstream.export.savedmodel.Matching;
import io.fedstream.export.savedmodel.Template;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.NamedTensors;
import io.fedstream.round.spec.ExportSpec;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.jspecify.annotations.Nullable;

/** Writes one numbered export, as a SavedModel or a plain file, and then deletes old ones. */
public final class Exporter {
  private static final int MAX_LISTED = 10;

  /** The path of the SavedModel or the file. The caveat is empty if there is nothing to add. */
  public record Written(String path, String caveat) {}

  private final ExportSpec spec;
  private final @Nullable Path template;
  private final @Nullable Binding binding;

  /**
   * Reads the template, if there is one, and finds a variable for each tensor.
   *
   * @throws FedstreamException if the template or the format does not suit the tensors
   */
  public Exporter(ExportSpec spec, Function<String, Path> templates, List<TensorSpec> tensors)
      throws IOException {
    this.spec = spec;
    if (spec.format() != null) {
      spec.format().checkWritable(tensors);
    }
    this.template = spec.format() != null ? null : templates.apply(spec.template());
    this.binding =
        template == null
            ? null
            : Template.read(template)
                .bind(
                    tensors, Matching.valueOf(spec.match().toUpperCase(Locale.ROOT)), spec.names());
  }

  /** Empty unless weights keep the template's values. */
  private String untouchedWeights() {
    List<String> kept = binding == null ? List.of() : binding.untouched();
    return kept.isEmpty()
        ? ""
        : kept.size()
            + " weight(s) keep the template's values: "
            + kept.stream().limit(MAX_LISTED).map(Text::quote).collect(Collectors.joining(", "))
            + (kept.size() > MAX_LISTED ? ", ..." : "");
  }

  /** Without an id it takes the next. */
  public Written write(Map<String, Tensor> tensors, String folder, @Nullable LongSupplier id)
      throws IOException {
    ExportFileManager manager =
        spec.name().isEmpty()
            ? ExportFileManager.bare(folder, spec.maxToKeep(), spec.subdirectory(), id)
            : ExportFileManager.named(
                folder + "/" + spec.name(), spec.maxToKeep(), spec.subdirectory(), id);
    String target = manager.nextName();
    WholeFolder.create(new Path(target), manager.folder(), draft -> writeInto(draft, tensors));
    String caveat =
        Stream.of(untouchedWeights(), cleanUp(manager, new Path(target)))
            .filter(part -> !part.isEmpty())
            .collect(Collectors.joining("; "));
    return new Written(
        spec.format() == null ? target : target + "/" + fileName(spec.format()), caveat);
  }

  private String cleanUp(ExportFileManager manager, Path written) {
    try {
      manager.cleanUpAround(template);
      return written.getFileSystem().exists(written)
          ? ""
          : "it was deleted at once, since the "
              + spec.maxToKeep()
              + " export(s) to keep have higher ids";
    } catch (IOException e) {
      return "old exports could not be deleted: " + Text.printable(e.toString());
    }
  }

  private void writeInto(Path draft, Map<String, Tensor> tensors) throws IOException {
    Format format = spec.format();
    if (format == null) {
      Objects.requireNonNull(binding).write(tensors, draft);
      return;
    }
    try (OutputStream out =
        new BufferedOutputStream(
            draft
                .getFileSystem()
                .create(new Path(draft, fileName(format)), FileSystem.WriteMode.NO_OVERWRITE))) {
      format.write(tensors, NamedTensors.of(tensors).metadata(), out);
    }
  }

  private static String fileName(Format format) {
    return "model" + Formats.extension(format);
  }
}
