package io.fedstream.format.tensorflow;

import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;

/** Streams the one data file of a {@link Bundle}, and makes its index as TensorFlow would. */
public final class BundleWriter {
  public static final String DATA_SUFFIX = Bundle.dataSuffix(0, 1);

  private final OutputStream data;
  private final List<BundleEntry> entries = new ArrayList<>();
  private long position;

  public BundleWriter(OutputStream data) {
    this.data = data;
  }

  /** Keys may come in any order. None is empty or repeated. */
  public void add(String key, Tensor tensor) throws IOException {
    write(key, tensor);
  }

  /** Fails if the tensor's bytes have changed since the source was read. */
  public void copy(String key, Bundle source) throws IOException {
    source.entry(key).checkChecksum(write(key, source.tensor(key)));
  }

  /** The content of the index file. */
  public byte[] index() throws IOException {
    return BundleIndex.encode(entries);
  }

  private int write(String key, Tensor tensor) throws IOException {
    int checksum = BundleValues.write(tensor, data);
    long size = BundleValues.storedSize(tensor);
    entries.add(new BundleEntry(key, tensor.dtype(), tensor.shape(), 0, position, size, checksum));
    position += size;
    return checksum;
  }
}
