package io.fedstream.cli.render;

import static java.util.stream.Collectors.joining;

import io.fedstream.Text;
import io.fedstream.tensor.Tensor;
import java.util.function.LongFunction;
import java.util.stream.LongStream;

/** A tensor's first values, for people. */
public final class TensorPreview {
  private static final int SHOWN = 6;

  private TensorPreview() {}

  public static String of(Tensor tensor) {
    long elements = tensor.shape().elements();
    return LongStream.range(0, Math.min(SHOWN, elements))
        .mapToObj(printer(tensor))
        .collect(joining(" ", "", elements > SHOWN ? " ..." : ""));
  }

  private static LongFunction<String> printer(Tensor tensor) {
    return switch (tensor.dtype()) {
      case STRING -> {
        var strings = tensor.byteStrings();
        yield index -> Text.quote(strings.get((int) index).toStringUtf8());
      }
      case COMPLEX64, COMPLEX128 -> {
        LongFunction<String> part = printer(TensorJson.complexParts(tensor));
        yield index -> "(" + part.apply(2 * index) + ", " + part.apply(2 * index + 1) + ")";
      }
      case BOOL -> index -> Boolean.toString(tensor.longAt(index) != 0);
      case FLOAT64 -> index -> Double.toString(tensor.doubleAt(index));
      case FLOAT16, BFLOAT16, FLOAT32, FLOAT8_E4M3FN, FLOAT8_E5M2 ->
          index -> Float.toString((float) tensor.doubleAt(index));
      case UINT64 -> index -> Long.toUnsignedString(tensor.longAt(index));
      default -> index -> Long.toString(tensor.longAt(index));
    };
  }
}
