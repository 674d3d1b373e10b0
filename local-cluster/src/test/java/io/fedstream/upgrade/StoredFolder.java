package io.fedstream.upgrade;

import io.fedstream.format.Formats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * What {@link DataFolderWriter} left: a data folder, archives of round 1, and round 2's manifests.
 */
record StoredFolder(Path root) {
  static final String ARCHIVE = "data-folder.zip";
  static final List<String> TASKS = List.of("optimiser", "private", "median");

  /** By task: what format 1 refused in its Start. */
  static final Map<String, String> LATER_SETTINGS =
      Map.of("later-field", "\"reset\": [\"roster\"]", "later-spelling", "\"rule\": \"median\"");

  /** Every tensor meets a rule that format 2 changed. */
  static byte[] file(int value) {
    return Formats.SAFETENSORS.toBytes(
        new TreeMap<>(
            Map.of(
                "bn.running_var", Tensor.ofFloats(Shape.of(2), 0.01f / (1 + 9 * value), 1),
                "counts", Tensor.ofLongs(Shape.of(2), 1234L * value, (1L << 55) + 1),
                "w", Tensor.ofDoubles(Shape.of(3), 0.3 * value, 0.1, -0.0))));
  }

  Path data() {
    return root.resolve("data");
  }

  Path noiseSecret() {
    return data().resolve("noise-secret");
  }

  Path archive(String task) {
    return root.resolve("archive-" + task);
  }

  Path outcome(String task) {
    return root.resolve(task + ".manifest");
  }
}
