package io.fedstream.format.torch;

import io.fedstream.tensor.DType;
import java.util.Map;
import java.util.Set;

/** How a pickle names dtypes. Within the module {@code torch}, they have NumPy's names. */
final class TorchTypes {
  /** The older dtypes have a storage class each. */
  static final Map<DType, String> STORAGES =
      Map.ofEntries(
          Map.entry(DType.FLOAT16, "HalfStorage"),
          Map.entry(DType.BFLOAT16, "BFloat16Storage"),
          Map.entry(DType.FLOAT32, "FloatStorage"),
          Map.entry(DType.FLOAT64, "DoubleStorage"),
          Map.entry(DType.INT8, "CharStorage"),
          Map.entry(DType.INT16, "ShortStorage"),
          Map.entry(DType.INT32, "IntStorage"),
          Map.entry(DType.INT64, "LongStorage"),
          Map.entry(DType.UINT8, "ByteStorage"),
          Map.entry(DType.BOOL, "BoolStorage"),
          Map.entry(DType.COMPLEX64, "ComplexFloatStorage"),
          Map.entry(DType.COMPLEX128, "ComplexDoubleStorage"));

  /** The newer ones lie in a storage of bytes, and the tensor names them. */
  static final Set<DType> UNTYPED =
      Set.of(DType.UINT16, DType.UINT32, DType.UINT64, DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2);

  private TorchTypes() {}

  static boolean supports(DType dtype) {
    return STORAGES.containsKey(dtype) || UNTYPED.contains(dtype);
  }
}
