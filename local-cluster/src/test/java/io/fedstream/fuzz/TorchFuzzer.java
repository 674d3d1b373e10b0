package io.fedstream.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.FedstreamException;
import io.fedstream.format.NamedTensors;
import io.fedstream.format.torch.TorchFile;
import io.fedstream.format.torch.TorchWriter;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.TensorSpec;
import java.io.ByteArrayOutputStream;
import java.io.IOException;

/** A PyTorch file must be refused with a sentence, or read and survive writing with its ties. */
public final class TorchFuzzer {
  private static final int MAX_WRITTEN_BYTES = 1 << 20;

  private TorchFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    boolean unused = TorchFile.resembles(Bytes.wrap(input));
    NamedTensors model;
    try {
      model = TorchFile.read(Bytes.wrap(input));
    } catch (FedstreamException refusal) {
      return;
    }
    if (model.specs().stream().mapToLong(TensorSpec::byteSize).sum() <= MAX_WRITTEN_BYTES) {
      ByteArrayOutputStream copy = new ByteArrayOutputStream();
      TorchWriter.write(model, model.ties(), copy);
      NamedTensors again = TorchFile.read(Bytes.wrap(copy.toByteArray()));
      assertThat(again).isEqualTo(model);
      assertThat(again.ties()).isEqualTo(model.ties());
    }
  }
}
