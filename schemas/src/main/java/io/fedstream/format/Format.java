package io.fedstream.format;

import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.function.Uncheck;

/** A way to store named tensors in one file. {@link Formats} has the instances. */
@PublicApi
public sealed interface Format permits FileFormat {
  /** The name in headers, commands and options. */
  String name();

  /** The tensors in the file's order. Their content is a view of the file wherever possible. */
  Map<String, Tensor> read(Bytes file);

  /** The file's text annotations, sorted by key. Only safetensors has any. */
  Map<String, String> metadata(Bytes file);

  /** Fails, naming the tensor and a format that would do, if this format cannot hold them all. */
  void checkWritable(List<TensorSpec> tensors);

  /**
   * Streams the tensors, in the map's order where the format has one. The same tensors give the
   * same bytes. Content may be read more than once. The stream is neither flushed nor closed.
   */
  default void write(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    write(tensors, Map.of(), out);
  }

  /**
   * Also writes {@link #metadata}, where the format has a place for it. Without any, safetensors
   * gets {@code {"format": "pt"}}.
   */
  void write(Map<String, Tensor> tensors, Map<String, String> metadata, OutputStream out)
      throws IOException;

  default byte[] toBytes(Map<String, Tensor> tensors) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    Uncheck.run(() -> write(tensors, out));
    return out.toByteArray();
  }

  /** Finds where the tensors lie. Internal, like {@link Layout}: a release may change it. */
  @InternalApi
  default Layout layout(Bytes file) {
    return layout(file, List.of());
  }

  /** A format whose writers are loose about dtypes and shapes reads them as the expected ones. */
  @InternalApi
  Layout layout(Bytes file, List<TensorSpec> expected);
}
