package io.fedstream.cli.round;

import io.fedstream.proto.Start;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Any of these makes the job export the round's result. */
final class ExportOptions {
  @Option(
      names = "--export",
      paramLabel = "FORMAT",
      description = "Export the result in this format, under the job's --export-root.")
  @Nullable String format;

  @Option(
      names = "--export-template",
      paramLabel = "PATH",
      description = "Export a SavedModel like this one, which lies under that root.")
  @Nullable String template;

  @Option(
      names = "--export-name",
      paramLabel = "BASE",
      description = "Call exports BASE-ROUND, and not ROUND.")
  @Nullable String name;

  @Option(
      names = "--export-max-to-keep",
      paramLabel = "N",
      description = "Default: 5. 0 keeps all.")
  @Nullable Integer maxToKeep;

  void applyTo(Start.Builder start) {
    Optional.ofNullable(format).ifPresent(given -> start.getExportBuilder().setFormat(given));
    Optional.ofNullable(template).ifPresent(given -> start.getExportBuilder().setTemplate(given));
    Optional.ofNullable(name).ifPresent(given -> start.getExportBuilder().setName(given));
    Optional.ofNullable(maxToKeep).ifPresent(given -> start.getExportBuilder().setMaxToKeep(given));
  }
}
