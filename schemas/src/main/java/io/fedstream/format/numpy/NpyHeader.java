package io.fedstream.format.numpy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Conversions;
import io.fedstream.format.Framing;
import io.fedstream.format.Specs;
import io.fedstream.format.Strided;
import io.fedstream.proto.Code;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Spool;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The start of a NumPy .npy array.
 *
 * <pre>
 * 93 "NUMPY", major version, minor version
 * the text's length, little-endian: 2 bytes in version 1, and 4 in versions 2 and 3
 * {'descr': '&lt;f4', 'fortran_order': False, 'shape': (2, 3), }, spaces, a newline
 * </pre>
 *
 * @param size the number of bytes before the first element
 */
public record NpyHeader(TensorSpec spec, boolean isBigEndian, boolean isFortran, int size) {
  /** NumPy reads no longer text either, unless it is told to. */
  private static final int MAX_TEXT = 10_000;

  static final int MAX_SIZE = 12 + MAX_TEXT;

  private static final byte[] MAGIC = "\223NUMPY".getBytes(ISO_8859_1);
  private static final int ALIGNMENT = 64;
  private static final Pattern DESCR = field("descr", "(?:['\"]([<>|=]?+)([^'\"]*+)['\"]|\\[)");
  private static final Pattern ORDER = field("fortran_order", "(True|False)");
  private static final Pattern SHAPE = field("shape", "\\(([0-9L,\\s]*+)\\)");
  private static final Pattern DIMENSION =
      Pattern.compile("\\G\\s*+([0-9]{1,18})L?+\\s*+(,\\s*+|$)");

  private static Pattern field(String key, String value) {
    return Pattern.compile("['\"]" + key + "['\"]\\s*+:\\s*+" + value);
  }

  public static boolean starts(Bytes array) {
    return array.matches(0, MAGIC, 0, MAGIC.length);
  }

  /** Reads the header in {@code head}, and checks it against the size of the whole array. */
  static NpyHeader read(String name, Bytes head, long arraySize) {
    ByteReader in = new ByteReader(head, clause -> damaged(name, clause));
    if (!starts(head)) {
      throw in.damaged("it does not start like one");
    }
    in.skip(MAGIC.length, "the header");
    int version = in.take(2, "the header").rest().byteAt(0);
    if (version < 1 || version > 3) {
      throw in.damaged("it has version " + version + ", and the versions are 1 to 3");
    }
    int width = version == 1 ? Short.BYTES : Integer.BYTES;
    long length = in.take(width, "the header").rest().numberAt(0, width);
    Limits.check("the size of a .npy header", length, MAX_TEXT);
    String text = new String(in.take(length, "the header").rest().toArray(), ISO_8859_1);

    Matcher descr = find(DESCR, text, "descr", in);
    DType dtype = dtype(name, descr.group(2));
    Shape shape = Specs.shape(name, dimensions(find(SHAPE, text, "shape", in).group(1), in));
    TensorSpec spec = new TensorSpec(name, dtype, shape);
    long present = arraySize - in.position();
    if (present != spec.byteSize()) {
      throw in.damaged(
          String.format(
              "%s %s needs %s bytes, and it has %s", dtype, shape, spec.byteSize(), present));
    }
    boolean isFortran = find(ORDER, text, "fortran_order", in).group(1).equals("True");
    return new NpyHeader(spec, descr.group(1).equals(">"), isFortran, (int) in.position());
  }

  private static Matcher find(Pattern field, String text, String key, ByteReader in) {
    Matcher matcher = field.matcher(text);
    if (!matcher.find()) {
      throw in.damaged("its header has no valid " + key);
    }
    return matcher;
  }

  private static List<Long> dimensions(String tuple, ByteReader in) {
    List<Long> dimensions = new ArrayList<>();
    int end = 0;
    for (Matcher next = DIMENSION.matcher(tuple); next.find(); end = next.end()) {
      Specs.addDimension(dimensions, Long.parseLong(next.group(1)));
    }
    if (!tuple.substring(end).isBlank()) {
      throw in.damaged("its header has no valid shape");
    }
    return dimensions;
  }

  private static DType dtype(String name, @Nullable String code) {
    for (DType dtype : DType.values()) {
      if (code != null && code.equals(code(dtype))) {
        return dtype;
      }
    }
    String holds;
    if (code == null) {
      holds = "records with named fields; save each field as an array";
    } else if (code.startsWith("O")) {
      holds = "pickled Python objects, which are never loaded; save an array of numbers";
    } else {
      holds = "NumPy's type " + Text.quote(code) + ", and only numbers and bools are supported";
    }
    throw FedstreamException.invalid(Specs.label(name) + " holds " + holds);
  }

  private static @Nullable String code(DType dtype) {
    return switch (dtype) {
      case FLOAT16, FLOAT32, FLOAT64 -> "f" + dtype.size();
      case INT8, INT16, INT32, INT64 -> "i" + dtype.size();
      case UINT8, UINT16, UINT32, UINT64 -> "u" + dtype.size();
      case COMPLEX64, COMPLEX128 -> "c" + dtype.size();
      case BOOL -> "b1";
      case BFLOAT16 -> "V2"; // NumPy has no bfloat16, and saves that of ml_dtypes as opaque bytes.
      case STRING, QINT8, QUINT8, QINT32, FLOAT8_E4M3FN, FLOAT8_E5M2 -> null;
    };
  }

  public static Optional<String> obstacle(TensorSpec tensor) {
    return code(tensor.dtype()) == null
        ? Optional.of("it has no " + tensor.dtype())
        : Optional.empty();
  }

  /** The header of a little-endian, row-major array. */
  public static Framing of(DType dtype, Shape shape) {
    String tuple = shape.dimensions().stream().map(String::valueOf).collect(joining(", "));
    String text =
        String.format(
            "{'descr': '%s%s', 'fortran_order': False, 'shape': (%s%s), }",
            dtype.size() == 1 ? "|" : "<", code(dtype), tuple, shape.rank() == 1 ? "," : "");
    Framing start = new Framing().raw(MAGIC).fixed(1, 2);
    int padding = Math.floorMod(-(start.size() + Short.BYTES + text.length() + 1), ALIGNMENT);
    byte[] padded = (text + " ".repeat(padding) + "\n").getBytes(ISO_8859_1);
    return start.fixed(padded.length, Short.BYTES).raw(padded);
  }

  /**
   * The array's elements, little-endian and row-major. The usual array is not copied.
   *
   * @param spool where a copy is kept
   */
  Bytes content(Bytes array, Spool spool) {
    Bytes stored = array.slice(size, spec.byteSize());
    Bytes little = isBigEndian ? Conversions.fromBigEndian(spec.dtype(), stored) : stored;
    return isFortran ? Strided.columnMajor(spec).toRowMajor(little, spool) : little;
  }

  private static FedstreamException damaged(String name, String clause) {
    return new FedstreamException(
        Code.DATA_LOSS, "the .npy array of " + Specs.label(name) + " is damaged: " + clause);
  }
}
