package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.format.FileFormat;
import io.fedstream.format.Layout;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * TensorFlow's V1 checkpoint: a {@link V1Table} of protobuf messages. The empty key holds the
 * {@link V1Metadata}, and each other key one slice of one tensor.
 *
 * <pre>
 * SavedTensorSlices { 1 meta | 2 data: SavedSlice }
 * SavedSlice        { 1 name, 2 slice: {@link V1Slice}, 3 data: {@link V1Values} }
 * </pre>
 */
public final class V1Format extends FileFormat {
  static final int META = 1;
  static final int DATA = 2;
  static final int SLICE_NAME = 1;
  static final int SLICE_EXTENTS = 2;
  static final int SLICE_VALUES = 3;

  // TensorFlow saves a tensor of higher rank, and then aborts the process on restoring it.
  private static final int MAX_RESTORED_RANK = 8;

  private static final int META_TAG = 0x0a;
  private static final int V2_SHARD_COUNT_TAG = 0x08;

  public V1Format() {
    super("tf-checkpoint", ".ckpt");
  }

  static FedstreamException damaged(String clause) {
    return new FedstreamException(Code.DATA_LOSS, damage(clause));
  }

  static String damage(String clause) {
    return "the TensorFlow checkpoint is damaged: " + clause;
  }

  /** A V2 index is the same kind of table, with another message under the empty key. */
  public static boolean isV2Index(Bytes file) {
    return V1Table.firstValueStartsWith(file, V2_SHARD_COUNT_TAG) && V1Table.endsWithMagic(file);
  }

  @Override
  protected boolean startsLike(Bytes file) {
    return V1Table.firstValueStartsWith(file, META_TAG);
  }

  @Override
  protected boolean showsTraces(Bytes file) {
    return V1Table.endsWithMagic(file) && !isV2Index(file);
  }

  @Override
  public Layout scan(Bytes file) {
    return new V1Layout(file);
  }

  @Override
  public Optional<String> obstacle(TensorSpec tensor) {
    if (!V1Values.supports(tensor.dtype())) {
      return Optional.of("it has no " + tensor.dtype());
    }
    if (tensor.shape().rank() > MAX_RESTORED_RANK) {
      return Optional.of("TensorFlow restores at most " + MAX_RESTORED_RANK + " dimensions");
    }
    if (V1Writer.sizeBound(tensor) > Integer.MAX_VALUE) {
      return Optional.of(tooLarge(V1Writer.sizeBound(tensor), Integer.MAX_VALUE));
    }
    return Optional.empty();
  }

  @Override
  public void checkWritable(List<TensorSpec> tensors) {
    super.checkWritable(tensors);
    V1Metadata.checkSize(V1Metadata.of(tensors).size());
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    new V1Writer(tensors).writeTo(out);
  }
}
