package io.fedstream.cli;

import io.fedstream.cli.files.OutputFile;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.nio.file.Path;
import java.util.Map;

/** Small models, and files that hold them. */
final class Models {
  static final Path FIXTURES = Path.of("../schemas/src/test/resources/fcp");

  private Models() {}

  static Map<String, Tensor> model(float... values) {
    return Map.of("w", Tensor.ofFloats(Shape.of(values.length), values));
  }

  /** In the format that the extension names. */
  static Path write(Path file, Map<String, Tensor> model) {
    new OutputFile(file).write(out -> Formats.forFileName(file.toString()).write(model, out));
    return file;
  }
}
