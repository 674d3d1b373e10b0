package io.fedstream.format.tensorflow;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import io.fedstream.FedstreamException;
import io.fedstream.format.Encoded;
import io.fedstream.format.FieldReader;
import io.fedstream.format.Specs;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.StringContent;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.List;

/**
 * The values of one slice: a TensorFlow TensorProto in which only the dtype's own list counts.
 * Packed floats are already content. Integers, bools and the bits of float16 are varints.
 */
final class V1Values {
  private static final int NO_FIELD = 0;
  private static final int MAX_VARINT_BYTES = 10;

  private V1Values() {}

  private static int field(DType dtype) {
    return switch (dtype) {
      case FLOAT32 -> 5;
      case FLOAT64 -> 6;
      case INT8, INT16, INT32, UINT8, UINT16, QINT8, QUINT8, QINT32 -> 7;
      case STRING -> 8;
      case COMPLEX64 -> 9;
      case INT64 -> 10;
      case BOOL -> 11;
      case COMPLEX128 -> 12;
      case FLOAT16 -> 13;
      case UINT64 -> 17;
      case BFLOAT16, UINT32, FLOAT8_E4M3FN, FLOAT8_E5M2 -> NO_FIELD;
    };
  }

  private static int wireType(DType dtype) {
    return switch (dtype) {
      case FLOAT32, COMPLEX64 -> FieldReader.FIXED32;
      case FLOAT64, COMPLEX128 -> FieldReader.FIXED64;
      case STRING -> FieldReader.DELIMITED;
      default -> FieldReader.VARINT;
    };
  }

  static boolean supports(DType dtype) {
    return field(dtype) != NO_FIELD;
  }

  /** The most bytes that one element takes. The bytes of strings come on top. */
  static int maxElementBytes(DType dtype) {
    return switch (dtype) {
      case FLOAT32, FLOAT64, COMPLEX64, COMPLEX128, BOOL -> dtype.size();
      case UINT8, QUINT8, UINT16, FLOAT16 -> dtype.size() + 1;
      default -> MAX_VARINT_BYTES;
    };
  }

  /** Fails unless the message has that many values. Only strings are held in memory. */
  static Bytes decode(TensorSpec tensor, long elements, Bytes message) {
    if (!supports(tensor.dtype())) {
      throw FedstreamException.invalid(
          Specs.label(tensor.name()) + " is " + tensor.dtype() + ", which V1 checkpoints lack");
    }
    return switch (wireType(tensor.dtype())) {
      case FieldReader.VARINT -> V1Numbers.decodeVarints(tensor, elements, message);
      case FieldReader.DELIMITED -> decodeStrings(tensor, elements, message);
      default -> V1Numbers.decodeFloats(tensor, elements, message);
    };
  }

  private static Bytes decodeStrings(TensorSpec tensor, long elements, Bytes message) {
    long count = 0;
    for (Runs runs = new Runs(tensor, message); runs.next(); ) {
      count++;
    }
    checkCount(tensor, count, elements);
    StringContent.checkCount(count);
    List<ByteString> strings = new ArrayList<>();
    for (Runs runs = new Runs(tensor, message); runs.next(); ) {
      strings.add(runs.current().rest().toByteString());
    }
    return StringContent.join(strings);
  }

  static void checkCount(TensorSpec tensor, long count, long elements) {
    if (count != elements) {
      throw V1Format.damaged(
          String.format(
              "%s has %s values where its shape needs %s",
              Specs.label(tensor.name()), count, elements));
    }
  }

  static Encoded encode(Tensor tensor) {
    if (tensor.shape().elements() == 0) {
      return new Encoded(0, out -> {});
    }
    return switch (wireType(tensor.dtype())) {
      case FieldReader.VARINT -> packed(tensor, encodeVarints(tensor));
      case FieldReader.DELIMITED -> encodeStrings(tensor.byteStrings());
      default -> packed(tensor, new Encoded(tensor.content().size(), tensor.content()::writeTo));
    };
  }

  private static Encoded packed(Tensor tensor, Encoded run) {
    return run.inField(field(tensor.dtype()));
  }

  private static Encoded encodeVarints(Tensor tensor) {
    long size = 0;
    for (long at = 0; at < tensor.content().size(); at += V1Numbers.PAGE) {
      Tensor page = integersFrom(at, tensor);
      for (long i = 0; i < page.shape().elements(); i++) {
        size += CodedOutputStream.computeInt64SizeNoTag(page.longAt(i));
      }
    }
    return new Encoded(
        size,
        out -> {
          CodedOutputStream coded = CodedOutputStream.newInstance(out);
          for (long at = 0; at < tensor.content().size(); at += V1Numbers.PAGE) {
            Tensor page = integersFrom(at, tensor);
            for (long i = 0; i < page.shape().elements(); i++) {
              coded.writeInt64NoTag(page.longAt(i));
            }
          }
          coded.flush();
        });
  }

  /** A copy of the page at this byte, which saves looking for it at each element. */
  private static Tensor integersFrom(long position, Tensor tensor) {
    DType dtype = tensor.dtype() == DType.FLOAT16 ? DType.UINT16 : tensor.dtype();
    long length = Math.min(V1Numbers.PAGE, tensor.content().size() - position);
    byte[] page = tensor.content().slice(position, length).toArray();
    return Tensor.of(dtype, Shape.of(length / dtype.size()), Bytes.wrap(page));
  }

  private static Encoded encodeStrings(List<ByteString> strings) {
    int field = field(DType.STRING);
    return new Encoded(
        strings.stream()
            .mapToLong(string -> CodedOutputStream.computeBytesSize(field, string))
            .sum(),
        out -> {
          CodedOutputStream coded = CodedOutputStream.newInstance(out);
          for (ByteString string : strings) {
            coded.writeBytes(field, string);
          }
          coded.flush();
        });
  }

  /** Steps through the dtype's list: packed runs, single values, or any mix of them. */
  static final class Runs {
    private final DType dtype;
    private final FieldReader fields;

    Runs(TensorSpec tensor, Bytes message) {
      dtype = tensor.dtype();
      fields = new FieldReader(V1Table.reader(message));
    }

    boolean next() {
      return fields.next(field(dtype), wireType(dtype));
    }

    ByteReader current() {
      return fields.value();
    }
  }
}
