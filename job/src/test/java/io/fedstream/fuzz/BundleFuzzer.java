package io.fedstream.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import io.fedstream.format.tensorflow.Bundle;
import io.fedstream.format.tensorflow.BundleWriter;
import io.fedstream.format.tensorflow.Variables;
import io.fedstream.tensor.Bytes;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;

/**
 * Takes the input for the index of a Keras 3 model, and then for its data file. Each checkpoint
 * must be refused with a sentence, or read and survive writing.
 */
public final class BundleFuzzer {
  private static final String PREFIX =
      "job/src/test/resources/savedmodel/keras3_export/template/variables/variables";
  private static final Bytes INDEX = Bytes.of(Path.of(PREFIX + Bundle.INDEX_SUFFIX));
  private static final Bytes DATA = Bytes.of(Path.of(PREFIX + BundleWriter.DATA_SUFFIX));

  private BundleFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    check(Bytes.wrap(input), DATA);
    check(INDEX, Bytes.wrap(input));
  }

  private static void check(Bytes index, Bytes data) throws IOException {
    Bundle bundle;
    try {
      bundle = read(index, data);
      var unused = Variables.of(bundle);
    } catch (FedstreamException refusal) {
      return;
    }
    ByteArrayOutputStream copy = new ByteArrayOutputStream();
    BundleWriter writer = new BundleWriter(copy);
    for (String key : bundle.tensors().keySet()) {
      writer.copy(key, bundle);
    }
    assertThat(read(Bytes.wrap(writer.index()), Bytes.wrap(copy.toByteArray())).tensors())
        .isEqualTo(bundle.tensors());
  }

  private static Bundle read(Bytes index, Bytes data) {
    return Bundle.read(suffix -> suffix.equals(Bundle.INDEX_SUFFIX) ? index : data);
  }
}
