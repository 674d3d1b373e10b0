package io.fedstream.cli.render;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.stream.JsonWriter;
import com.google.protobuf.ByteString;
import io.fedstream.format.tensorflow.Variable;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import org.apache.commons.io.function.IOBiConsumer;
import org.apache.commons.io.function.IOConsumer;

/**
 * Streams tensors as the JSON of {@code inspect --json}. No value loses a bit, bar NaN's payload.
 */
public final class TensorJson {

  private final JsonWriter json;

  private TensorJson(JsonWriter json) {
    this.json = json;
  }

  public static void write(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    writeAll(
        tensors.entrySet(),
        (json, named) -> json.writeTensor(named.getKey(), named.getValue()),
        out);
  }

  public static void write(List<Variable> variables, OutputStream out) throws IOException {
    writeAll(variables, TensorJson::writeVariable, out);
  }

  /** A complex tensor's real and imaginary parts, in turn. */
  static Tensor complexParts(Tensor tensor) {
    DType part = tensor.dtype() == DType.COMPLEX64 ? DType.FLOAT32 : DType.FLOAT64;
    return Tensor.of(part, Shape.of(tensor.shape().elements(), 2), tensor.content());
  }

  private static <T> void writeAll(
      Iterable<T> tensors, IOBiConsumer<TensorJson, T> fields, OutputStream out)
      throws IOException {
    Writer text = new BufferedWriter(new OutputStreamWriter(out, UTF_8));
    JsonWriter json = new JsonWriter(text).beginObject().name("tensors").beginArray();
    for (T tensor : tensors) {
      fields.accept(new TensorJson(json.beginObject()), tensor);
      json.endObject();
    }
    json.endArray().endObject();
    text.write('\n');
    text.flush();
  }

  private void writeVariable(Variable variable) throws IOException {
    OptionalInt position = variable.position();
    json.name("position").value(position.isPresent() ? Integer.valueOf(position.getAsInt()) : null);
    json.name("paths").beginArray();
    for (String path : variable.paths()) {
      json.value(path);
    }
    json.endArray();
    writeTensor(variable.name(), variable.value());
  }

  private void writeTensor(String name, Tensor tensor) throws IOException {
    json.name("name").value(name).name("dtype").value(tensor.dtype().toString());
    json.name("shape").beginArray();
    for (long dimension : tensor.shape().dimensions()) {
      json.value(dimension);
    }
    json.endArray().name("values").beginArray();
    IOConsumer<Long> values = valueWriter(tensor);
    for (long index = 0; index < tensor.shape().elements(); index++) {
      values.accept(index);
    }
    json.endArray();
  }

  private IOConsumer<Long> valueWriter(Tensor tensor) {
    return switch (tensor.dtype()) {
      case STRING -> {
        List<ByteString> strings = tensor.byteStrings();
        yield index -> writeString(strings.get(index.intValue()));
      }
      case COMPLEX64, COMPLEX128 -> {
        Tensor parts = complexParts(tensor);
        yield index -> writeComplex(parts.doubleAt(2 * index), parts.doubleAt(2 * index + 1));
      }
      case BOOL -> index -> json.value(tensor.longAt(index) != 0);
      case FLOAT16, BFLOAT16, FLOAT32, FLOAT64, FLOAT8_E4M3FN, FLOAT8_E5M2 ->
          index -> writeFloat(tensor.doubleAt(index));
      case UINT64 -> index -> json.jsonValue(Long.toUnsignedString(tensor.longAt(index)));
      default -> index -> json.value(tensor.longAt(index));
    };
  }

  private void writeString(ByteString string) throws IOException {
    if (string.isValidUtf8()) {
      json.value(string.toStringUtf8());
    } else {
      json.beginObject().name("hex").value(HexFormat.of().formatHex(string.toByteArray()));
      json.endObject();
    }
  }

  private void writeComplex(double real, double imaginary) throws IOException {
    json.beginArray();
    writeFloat(real);
    writeFloat(imaginary);
    json.endArray();
  }

  private void writeFloat(double value) throws IOException {
    if (Double.isFinite(value)) {
      json.value(value);
    } else {
      json.value(Double.toString(value));
    }
  }
}
