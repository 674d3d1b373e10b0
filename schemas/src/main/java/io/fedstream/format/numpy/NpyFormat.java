package io.fedstream.format.numpy;

import io.fedstream.FedstreamException;
import io.fedstream.format.FileFormat;
import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One NumPy array. It has no name, and is given the one that {@code numpy.savez} would give. */
public final class NpyFormat extends FileFormat {
  private static final String NAME = "arr_0";

  public NpyFormat() {
    super("npy", ".npy");
  }

  @Override
  protected boolean startsLike(Bytes file) {
    return NpyHeader.starts(file);
  }

  @Override
  public Layout scan(Bytes file) {
    return new ArrayLayout(
        List.of(ArrayLayout.Entry.ofNpy(NAME, new Range(0, file.size()), file)), Optional.empty());
  }

  @Override
  protected Optional<String> obstacle(TensorSpec tensor) {
    return NpyHeader.obstacle(tensor);
  }

  @Override
  public void checkWritable(List<TensorSpec> tensors) {
    super.checkWritable(tensors);
    if (tensors.size() != 1) {
      throw FedstreamException.invalid(
          "npy holds one tensor, and there are " + tensors.size() + "; use npz");
    }
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    write(tensors.values().iterator().next(), out);
  }

  static void write(Tensor tensor, OutputStream out) throws IOException {
    NpyHeader.of(tensor.dtype(), tensor.shape()).writeTo(out);
    tensor.content().writeTo(out);
  }
}
