package io.fedstream.wire;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.proto.Compression;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;

/**
 * How the change of one tensor lies in a compressed update: as two flat tensors. Its elements are
 * taken in row-major order, and in blocks of which the last may be shorter.
 *
 * <pre>
 * int8   int8/NAME    int8     one for each element: its change over its block's scale
 *        scales/NAME  float32  one for each block of 256
 * topK   values/NAME  float32  of each block of 4096, its share of the changes, rounded up
 *        indices/NAME uint16   where they lie within their block, rising
 * </pre>
 */
public sealed interface CompressedForm {
  double DEFAULT_SHARE = 0.01;

  static CompressedForm of(Compression given) {
    return switch (given.getKindCase()) {
      case INT8 -> new Int8();
      case TOP_K ->
          new TopK(given.getTopK().hasShare() ? given.getTopK().getShare() : DEFAULT_SHARE);
      case KIND_NOT_SET -> throw invalid("compression must be int8 or topK");
    };
  }

  /** The part that holds the changes. */
  TensorSpec values(TensorSpec tensor);

  /** The part that says how to read them: the scales or the indices. */
  TensorSpec guide(TensorSpec tensor);

  private static TensorSpec part(String prefix, TensorSpec tensor, DType dtype, long length) {
    return new TensorSpec(prefix + "/" + tensor.name(), dtype, Shape.of(length));
  }

  record Int8() implements CompressedForm {
    public static final int BLOCK = 256;

    @Override
    public TensorSpec values(TensorSpec tensor) {
      return part("int8", tensor, DType.INT8, tensor.shape().elements());
    }

    @Override
    public TensorSpec guide(TensorSpec tensor) {
      return part("scales", tensor, DType.FLOAT32, (tensor.shape().elements() + BLOCK - 1) / BLOCK);
    }
  }

  record TopK(double share) implements CompressedForm {
    public static final int BLOCK = 4096;

    public TopK {
      if (!(share > 0 && share <= 1)) {
        throw invalid("compression.topK.share must be above 0 and at most 1, but is " + share);
      }
    }

    /** How many changes a block of that length sends. */
    public int kept(int length) {
      return (int) Math.ceil(share * length);
    }

    @Override
    public TensorSpec values(TensorSpec tensor) {
      return part("values", tensor, DType.FLOAT32, keptOf(tensor));
    }

    @Override
    public TensorSpec guide(TensorSpec tensor) {
      return part("indices", tensor, DType.UINT16, keptOf(tensor));
    }

    private long keptOf(TensorSpec tensor) {
      long elements = tensor.shape().elements();
      return elements / BLOCK * kept(BLOCK) + kept((int) (elements % BLOCK));
    }
  }
}
