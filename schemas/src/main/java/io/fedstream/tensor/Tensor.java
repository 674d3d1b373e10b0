package io.fedstream.tensor;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.PublicApi;
import io.fedstream.proto.Code;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An immutable, dense, row-major tensor. Tensors are equal when dtype, shape and bytes are.
 *
 * <p>The typed views are read-only. They share the content where it lies in one array, and copy it
 * otherwise. Views and {@link #longAt} give unsigned elements of their own width as raw bits.
 */
@PublicApi
public final class Tensor {
  private final DType dtype;
  private final Shape shape;
  private final Bytes content;

  private Tensor(DType dtype, Shape shape, Bytes content) {
    this.dtype = dtype;
    this.shape = shape;
    this.content = content;
  }

  /**
   * Shares the content: little-endian elements or, for strings, one varint length for each element
   * and then all their bytes.
   */
  public static Tensor of(DType dtype, Shape shape, Bytes content) {
    if (dtype == DType.STRING) {
      return new Tensor(dtype, shape, StringContent.trim("a tensor", content, shape.elements()));
    }
    long needed = shape.elements() * dtype.size();
    if (content.size() != needed) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          String.format(
              "a tensor of %s %s needs %s bytes, but has %s",
              dtype, shape, needed, content.size()));
    }
    return new Tensor(dtype, shape, content);
  }

  public static Tensor ofFloats(Shape shape, float... values) {
    return filled(DType.FLOAT32, shape, values.length, out -> out.asFloatBuffer().put(values));
  }

  public static Tensor ofDoubles(Shape shape, double... values) {
    return filled(DType.FLOAT64, shape, values.length, out -> out.asDoubleBuffer().put(values));
  }

  public static Tensor ofInts(Shape shape, int... values) {
    return filled(DType.INT32, shape, values.length, out -> out.asIntBuffer().put(values));
  }

  public static Tensor ofLongs(Shape shape, long... values) {
    return filled(DType.INT64, shape, values.length, out -> out.asLongBuffer().put(values));
  }

  /** Stores the strings as UTF-8. */
  public static Tensor ofStrings(Shape shape, String... values) {
    return ofByteStrings(shape, Arrays.stream(values).map(ByteString::copyFromUtf8).toList());
  }

  public static Tensor ofByteStrings(Shape shape, List<ByteString> values) {
    checkCount(shape, values.size());
    return of(DType.STRING, shape, StringContent.join(values));
  }

  private static Tensor filled(DType dtype, Shape shape, int count, Consumer<ByteBuffer> fill) {
    checkCount(shape, count);
    long size = (long) count * dtype.size();
    Limits.check("the size of a tensor made from one array", size, Integer.MAX_VALUE - 8);
    byte[] content = new byte[(int) size];
    fill.accept(ByteBuffer.wrap(content).order(ByteOrder.LITTLE_ENDIAN));
    return new Tensor(dtype, shape, Bytes.wrap(content));
  }

  private static void checkCount(Shape shape, int count) {
    if (count != shape.elements()) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "the shape " + shape + " needs " + shape.elements() + " values, but has " + count);
    }
  }

  public DType dtype() {
    return dtype;
  }

  public Shape shape() {
    return shape;
  }

  public Bytes content() {
    return content;
  }

  public TensorSpec spec(String name) {
    return new TensorSpec(name, dtype, shape);
  }

  public FloatBuffer floats() {
    return view(DType.FLOAT32).asFloatBuffer();
  }

  public DoubleBuffer doubles() {
    return view(DType.FLOAT64).asDoubleBuffer();
  }

  /** For int8 and uint8. */
  public ByteBuffer bytes() {
    return view(dtype == DType.UINT8 ? dtype : DType.INT8);
  }

  /** For int16 and uint16. */
  public ShortBuffer shorts() {
    return view(dtype == DType.UINT16 ? dtype : DType.INT16).asShortBuffer();
  }

  /** For int32 and uint32. */
  public IntBuffer ints() {
    return view(dtype == DType.UINT32 ? dtype : DType.INT32).asIntBuffer();
  }

  /** For int64 and uint64. */
  public LongBuffer longs() {
    return view(dtype == DType.UINT64 ? dtype : DType.INT64).asLongBuffer();
  }

  /** The elements as text. Bytes that are not UTF-8 become U+FFFD; see {@link #byteStrings}. */
  public List<String> strings() {
    return byteStrings().stream().map(ByteString::toStringUtf8).toList();
  }

  public List<ByteString> byteStrings() {
    if (dtype != DType.STRING) {
      throw incompatible(DType.STRING);
    }
    return StringContent.split(content, shape.elements());
  }

  /** An element of any real dtype, by its row-major index. A bool is 0 or 1. */
  public double doubleAt(long index) {
    long bits = bitsAt(index);
    return switch (dtype) {
      case FLOAT16 -> HalfFloats.fromFloat16((short) bits);
      case BFLOAT16 -> HalfFloats.fromBfloat16((short) bits);
      case FLOAT8_E4M3FN -> ByteFloats.fromE4m3fn((byte) bits);
      case FLOAT8_E5M2 -> ByteFloats.fromE5m2((byte) bits);
      case FLOAT32 -> Float.intBitsToFloat((int) bits);
      case FLOAT64 -> Double.longBitsToDouble(bits);
      // Keeping the lowest bit lets the conversion round as it would on all 64.
      case UINT64 -> bits >= 0 ? (double) bits : 2 * (double) ((bits >>> 1) | (bits & 1));
      default -> (double) integer(bits);
    };
  }

  /** Like {@link #doubleAt}, but exact for integers. A float is cut toward zero. */
  public long longAt(long index) {
    return dtype.isFloat() ? (long) doubleAt(index) : integer(bitsAt(index));
  }

  private long bitsAt(long index) {
    if (dtype == DType.STRING || dtype == DType.COMPLEX64 || dtype == DType.COMPLEX128) {
      throw incompatible("real numbers");
    }
    Objects.checkIndex(index, shape.elements());
    return content.numberAt(index * dtype.size(), dtype.size());
  }

  private long integer(long bits) {
    if (dtype == DType.BOOL) {
      return bits == 0 ? 0 : 1;
    }
    int spareBits = Long.SIZE - Byte.SIZE * dtype.size();
    return dtype.isSigned() ? (bits << spareBits) >> spareBits : bits;
  }

  private ByteBuffer view(DType wanted) {
    if (dtype != wanted) {
      throw incompatible(wanted);
    }
    ByteBuffer run = content.run(0);
    ByteBuffer whole = run.remaining() == content.size() ? run : ByteBuffer.wrap(content.toArray());
    return whole.asReadOnlyBuffer().order(ByteOrder.LITTLE_ENDIAN);
  }

  private FedstreamException incompatible(Object wanted) {
    return FedstreamException.invalid(
        "Incompatible tensor dtype: the tensor holds " + dtype + ", not " + wanted);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Tensor that
        && dtype == that.dtype
        && shape.equals(that.shape)
        && content.equals(that.content);
  }

  @Override
  public int hashCode() {
    return Objects.hash(dtype.name(), shape, content);
  }

  @Override
  public String toString() {
    return dtype + " " + shape;
  }
}
