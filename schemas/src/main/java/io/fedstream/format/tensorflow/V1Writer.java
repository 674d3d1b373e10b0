package io.fedstream.format.tensorflow;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.format.Encoded;
import io.fedstream.format.Framing;
import io.fedstream.format.Specs;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;

/**
 * Writes a V1 checkpoint, each tensor as one slice. Given in ascending order of their names' bytes,
 * tensors give the same bytes as TensorFlow's Save.
 */
public final class V1Writer {
  // Covers what surrounds a tensor's values, in its entry, the metadata and the index.
  private static final int OVERHEAD_BYTES = 1024;
  private static final int NAME_COPIES = 6;

  // In a key: start 0 and length -1, in the signed form of TensorFlow's OrderedCode.
  private static final byte[] WHOLE_DIMENSION = {(byte) 0x80, 0x7f};
  private static final byte[] ESCAPED_ZERO = {0, (byte) 0xff};
  private static final byte[] END_OF_NAME = {0, 1};

  private final Map<byte[], Encoded> entries = new TreeMap<>(Arrays::compareUnsigned);

  public V1Writer(Map<String, Tensor> tensors) {
    entries.put(new byte[0], Encoded.of(V1Metadata.of(Specs.of(tensors))));
    tensors.forEach((name, tensor) -> entries.put(key(name, tensor.shape()), value(name, tensor)));
  }

  /** The most that the tensor adds to a file, whatever its values. String bytes come on top. */
  public static long sizeBound(TensorSpec tensor) {
    return OVERHEAD_BYTES
        + (long) NAME_COPIES * tensor.name().getBytes(UTF_8).length
        + tensor.shape().elements() * V1Values.maxElementBytes(tensor.dtype());
  }

  /** Returns the number of bytes written. */
  public long writeTo(OutputStream out) throws IOException {
    V1TableWriter table = new V1TableWriter(out);
    for (Map.Entry<byte[], Encoded> entry : entries.entrySet()) {
      table.add(entry.getKey(), entry.getValue());
    }
    return table.finish();
  }

  private static byte[] key(String name, Shape shape) {
    Framing key = new Framing().fixed(0, 1);
    // OrderedCode also escapes the byte ff, which UTF-8 never has.
    for (byte next : name.getBytes(UTF_8)) {
      key.raw(next == 0 ? ESCAPED_ZERO : new byte[] {next});
    }
    key.raw(END_OF_NAME);
    // The rank, after its own length in bytes.
    key.raw(shape.rank() == 0 ? new byte[] {0} : new byte[] {1, (byte) shape.rank()});
    for (int i = 0; i < shape.rank(); i++) {
      key.raw(WHOLE_DIMENSION);
    }
    return key.toArray();
  }

  private static Encoded value(String name, Tensor tensor) {
    Encoded values = V1Values.encode(tensor);
    Framing slice =
        new Framing()
            .string(V1Format.SLICE_NAME, name)
            .message(V1Format.SLICE_EXTENTS, V1Slice.whole(tensor.shape()))
            .open(V1Format.SLICE_VALUES, values.size());
    Encoded value = values.after(new Framing().open(V1Format.DATA, slice, values.size()));
    Limits.check("the encoded size of " + Specs.label(name), value.size(), Integer.MAX_VALUE);
    return value;
  }
}
