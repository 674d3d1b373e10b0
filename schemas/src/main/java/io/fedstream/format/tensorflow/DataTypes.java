package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.tensor.DType;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Optional;
import java.util.Set;

/** The numbers of TensorFlow's DataType enum. FCP's enum is a subset with the same numbers. */
public final class DataTypes {
  private static final Set<DType> IN_FCP =
      EnumSet.of(
          DType.FLOAT32, DType.FLOAT64, DType.INT32, DType.INT64, DType.UINT64, DType.STRING);

  private DataTypes() {}

  public static int number(DType dtype) {
    return switch (dtype) {
      case FLOAT32 -> 1;
      case FLOAT64 -> 2;
      case INT32 -> 3;
      case UINT8 -> 4;
      case INT16 -> 5;
      case INT8 -> 6;
      case STRING -> 7;
      case COMPLEX64 -> 8;
      case INT64 -> 9;
      case BOOL -> 10;
      case QINT8 -> 11;
      case QUINT8 -> 12;
      case QINT32 -> 13;
      case BFLOAT16 -> 14;
      case UINT16 -> 17;
      case COMPLEX128 -> 18;
      case FLOAT16 -> 19;
      case UINT32 -> 22;
      case UINT64 -> 23;
      case FLOAT8_E5M2 -> 24;
      case FLOAT8_E4M3FN -> 25;
    };
  }

  /** The 8-bit floats are not read from TensorFlow's files. */
  static Optional<DType> numbered(long number) {
    return Arrays.stream(DType.values())
        .filter(dtype -> number(dtype) == number && !(dtype.isFloat() && dtype.size() == 1))
        .findFirst();
  }

  public static boolean inFcp(DType dtype) {
    return IN_FCP.contains(dtype);
  }

  /** {@code what} names the tensor in the error. */
  public static DType fromFcp(String what, long number) {
    return numbered(number)
        .filter(DataTypes::inFcp)
        .orElseThrow(() -> notInFcp(what, "number " + number));
  }

  /** {@code what} names the tensor in the error. */
  public static int toFcp(String what, DType dtype) {
    if (!inFcp(dtype)) {
      throw notInFcp(what, dtype.toString());
    }
    return number(dtype);
  }

  private static FedstreamException notInFcp(String what, String dtype) {
    return FedstreamException.invalid(
        what + " has the dtype " + dtype + ", which is not one of FCP's " + IN_FCP);
  }
}
