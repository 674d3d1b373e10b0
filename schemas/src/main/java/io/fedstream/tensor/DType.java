package io.fedstream.tensor;

import static java.util.stream.Collectors.joining;

import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import java.util.List;
import java.util.Locale;

/** The type of a tensor's elements. Later releases may add more. */
@PublicApi
public enum DType {
  FLOAT16(2),
  BFLOAT16(2),
  FLOAT32(4),
  FLOAT64(8),
  INT8(1),
  INT16(2),
  INT32(4),
  INT64(8),
  UINT8(1),
  UINT16(2),
  UINT32(4),
  UINT64(8),
  BOOL(1),
  STRING(0),
  COMPLEX64(8),
  COMPLEX128(16),
  QINT8(1),
  QUINT8(1),
  QINT32(4),
  FLOAT8_E4M3FN(1),
  FLOAT8_E5M2(1);

  private final int size;

  DType(int size) {
    this.size = size;
  }

  /** Letter case and surrounding space make no difference. */
  public static DType named(String name) {
    return named(name, List.of(values()));
  }

  @InternalApi
  public static DType named(String name, List<DType> known) {
    String wanted = name.strip();
    for (DType dtype : known) {
      if (dtype.name().equalsIgnoreCase(wanted)) {
        return dtype;
      }
    }
    throw FedstreamException.invalid(
        String.format(
            "unknown dtype %s: the dtypes are %s",
            Text.quote(name), known.stream().map(DType::toString).collect(joining(", "))));
  }

  /** Bytes per element, or 0 for strings, which have no fixed width. */
  public int size() {
    return size;
  }

  /** True for the six real floating-point types. */
  public boolean isFloat() {
    return switch (this) {
      case FLOAT16, BFLOAT16, FLOAT32, FLOAT64, FLOAT8_E4M3FN, FLOAT8_E5M2 -> true;
      default -> false;
    };
  }

  /** True for the eight plain integer types, but not for bool or the quantised types. */
  public boolean isInteger() {
    return switch (this) {
      case INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64 -> true;
      default -> false;
    };
  }

  public boolean isComplex() {
    return real() != this;
  }

  /** The dtype of each half of a complex number. Any other stays as it is. */
  public DType real() {
    return switch (this) {
      case COMPLEX64 -> FLOAT32;
      case COMPLEX128 -> FLOAT64;
      default -> this;
    };
  }

  /** Whether an element can be negative. */
  public boolean isSigned() {
    return switch (this) {
      case UINT8, UINT16, UINT32, UINT64, QUINT8, BOOL, STRING -> false;
      default -> true;
    };
  }

  /** NumPy's name or, where NumPy has none, TensorFlow's. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
