package io.fedstream.flower;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Tensor;
import java.util.List;
import java.util.Map;

/**
 * A serialised tensor. {@code stype} says how {@code data} is to be read; {@code dtype} and {@code
 * shape} only describe it, and may be empty.
 */
public record Array(String dtype, List<Integer> shape, String stype, Bytes data) {
  /** The {@code stype} of data that is a whole .npy file. */
  public static final String NUMPY = "numpy.ndarray";

  public Array {
    shape = List.copyOf(shape);
  }

  /** The array that Flower makes of the same tensor in NumPy. */
  public static Array of(Tensor tensor) {
    List<Long> dimensions = tensor.shape().dimensions();
    dimensions.forEach(
        size -> Limits.check("a dimension of a Flower array", size, Integer.MAX_VALUE));
    Limits.check(
        "the number of bytes in a Flower array",
        tensor.content().size(),
        Encoder.MAX_PAYLOAD_BYTES);
    return new Array(
        tensor.dtype().toString(),
        dimensions.stream().map(Long::intValue).toList(),
        NUMPY,
        Bytes.wrap(Formats.NPY.toBytes(Map.of("array", tensor))));
  }

  /** Reads data of the {@link #NUMPY} kind. As in Flower, its header gives dtype and shape. */
  public Tensor toTensor() {
    if (!stype.equals(NUMPY)) {
      throw FedstreamException.invalid(
          "the Flower array's stype is "
              + Text.quote(stype)
              + ", and only "
              + NUMPY
              + " can be read");
    }
    Tensor tensor = Formats.NPY.read(data).values().iterator().next();
    // The header has only "two opaque bytes" for bfloat16, so here the field counts.
    if (tensor.dtype() == DType.BFLOAT16 && !dtype.isEmpty() && !dtype.equals("bfloat16")) {
      throw FedstreamException.invalid(
          "the Flower array holds opaque elements of dtype " + Text.quote(dtype));
    }
    return tensor;
  }
}
