package io.fedstream.cli.files;

import io.fedstream.format.tensorflow.Bundle;
import io.fedstream.tensor.Bytes;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** The start that the names of a V2 checkpoint's files share. */
public record BundlePrefix(String prefix) {
  /** Takes a SavedModel's folder, a prefix, or an index. */
  public static Optional<BundlePrefix> of(Path path) {
    String name = path.toString();
    String prefix;
    if (Files.isDirectory(path)) {
      prefix = path.resolve("variables").resolve("variables").toString();
    } else if (!Files.exists(path)) {
      prefix = name;
    } else if (name.endsWith(Bundle.INDEX_SUFFIX)) {
      prefix = name.substring(0, name.length() - Bundle.INDEX_SUFFIX.length());
    } else {
      return Optional.empty();
    }
    return Files.isRegularFile(Path.of(prefix + Bundle.INDEX_SUFFIX))
        ? Optional.of(new BundlePrefix(prefix))
        : Optional.empty();
  }

  public Bundle read() {
    return Bundle.read(suffix -> Bytes.of(Path.of(prefix + suffix)));
  }
}
