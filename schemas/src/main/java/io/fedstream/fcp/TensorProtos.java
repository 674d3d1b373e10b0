package io.fedstream.fcp;

import io.fedstream.FedstreamException;
import io.fedstream.fcp.proto.TensorProto;
import io.fedstream.fcp.proto.TensorShapeProto;
import io.fedstream.format.tensorflow.DataTypes;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.util.List;

/** Converts to and from FCP's TensorProto. Content is shared both ways, and never copied. */
public final class TensorProtos {
  private TensorProtos() {}

  /** Writes {@code content}, never the typed lists. */
  public static TensorProto toProto(Tensor tensor) {
    return TensorProto.newBuilder()
        .setDtypeValue(DataTypes.toFcp("the tensor", tensor.dtype()))
        .setShape(TensorShapeProto.newBuilder().addAllDimSizes(tensor.shape().dimensions()))
        .setContent(tensor.content().toByteString())
        .build();
  }

  /** Reads {@code content}, or else the list of the tensor's own dtype. */
  public static Tensor fromProto(TensorProto proto) {
    DType dtype = DataTypes.fromFcp("a TensorProto", proto.getDtypeValue());
    Shape shape = Shape.of(proto.getShape().getDimSizesList());
    int listed =
        proto.getFloatValCount()
            + proto.getDoubleValCount()
            + proto.getIntValCount()
            + proto.getInt64ValCount()
            + proto.getStringValCount();
    if (listed == 0) {
      if (proto.getContent().isEmpty() && shape.elements() > 0) {
        throw FedstreamException.invalid("a TensorProto of shape " + shape + " has no values");
      }
      return Tensor.of(dtype, shape, Bytes.wrap(proto.getContent()));
    }
    if (!proto.getContent().isEmpty()) {
      throw FedstreamException.invalid("a TensorProto has both content and a list of values");
    }
    if (ownList(dtype, proto).size() != listed) {
      throw FedstreamException.invalid(
          "a TensorProto of dtype " + dtype + " has a list of values of another dtype");
    }
    return fromList(dtype, shape, proto);
  }

  private static List<?> ownList(DType dtype, TensorProto proto) {
    return switch (dtype) {
      case FLOAT32 -> proto.getFloatValList();
      case FLOAT64 -> proto.getDoubleValList();
      case INT32 -> proto.getIntValList();
      case INT64 -> proto.getInt64ValList();
      case STRING -> proto.getStringValList();
      default -> List.of();
    };
  }

  private static Tensor fromList(DType dtype, Shape shape, TensorProto proto) {
    return switch (dtype) {
      case FLOAT32 -> Tensor.ofFloats(shape, floats(proto));
      case FLOAT64 ->
          Tensor.ofDoubles(
              shape, proto.getDoubleValList().stream().mapToDouble(Double::doubleValue).toArray());
      case INT32 ->
          Tensor.ofInts(
              shape, proto.getIntValList().stream().mapToInt(Integer::intValue).toArray());
      case INT64 ->
          Tensor.ofLongs(
              shape, proto.getInt64ValList().stream().mapToLong(Long::longValue).toArray());
      case STRING -> Tensor.ofByteStrings(shape, proto.getStringValList());
      default -> throw new IllegalStateException(dtype + " has no list of values");
    };
  }

  private static float[] floats(TensorProto proto) {
    float[] values = new float[proto.getFloatValCount()];
    for (int i = 0; i < values.length; i++) {
      values[i] = proto.getFloatVal(i);
    }
    return values;
  }
}
