package io.fedstream.format.flower;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.fedstream.FedstreamException;
import io.fedstream.format.Encoded;
import io.fedstream.format.FieldReader;
import io.fedstream.format.FileFormat;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Framing;
import io.fedstream.format.flower.FlowerRecords.Kind;
import io.fedstream.format.numpy.NpyHeader;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Metrics;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Streams a Flower Message with the records {@code arrays} and {@code metrics}. Its metadata has no
 * ids and no time, so the same content gives the same bytes.
 *
 * @param group Flower's group id, which is the round by custom
 */
public record FlowerWriter(FlowerGeneration generation, String group, Struct metrics) {
  // Protobuf's limit, less room for the metrics.
  private static final long MAX_ARRAY_BYTES = Integer.MAX_VALUE - (1 << 20);

  /** The most that an array's fields and .npy header take, without its name and dimensions. */
  private static final int ARRAY_OVERHEAD = 256;

  private static final int GROUP_ID = 6;
  private static final int MESSAGE_TYPE = 8;

  static Optional<String> obstacle(TensorSpec tensor) {
    if (tensor.shape().dimensions().stream().anyMatch(size -> size > Integer.MAX_VALUE)) {
      return Optional.of("its dimensions are 32-bit numbers");
    }
    return sizeBound(tensor) > MAX_ARRAY_BYTES
        ? Optional.of(FileFormat.tooLarge(sizeBound(tensor), MAX_ARRAY_BYTES))
        : Optional.empty();
  }

  static void checkSize(List<TensorSpec> tensors) {
    long bound = tensors.stream().mapToLong(FlowerWriter::sizeBound).sum();
    if (bound > MAX_ARRAY_BYTES) {
      throw FedstreamException.invalid(
          "flower cannot hold this model, since "
              + FileFormat.tooLarge(bound, MAX_ARRAY_BYTES)
              + "; use safetensors");
    }
  }

  private static long sizeBound(TensorSpec tensor) {
    return tensor.byteSize()
        + ARRAY_OVERHEAD
        + 3L * tensor.name().length()
        + 20L * tensor.shape().rank();
  }

  /** Takes tensors that {@link Format#checkWritable} has passed. */
  public void write(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    Framing metadata = new Framing().string(GROUP_ID, group).string(MESSAGE_TYPE, "train");
    Encoded content =
        Encoded.join(
            List.of(
                named("arrays", Kind.ARRAYS, arrays(tensors)),
                named("metrics", Kind.METRICS, Encoded.of(metricItems()))));
    new Framing().message(FlowerRecords.METADATA, metadata).writeTo(out);
    content.inField(FlowerRecords.CONTENT).source().writeTo(out);
  }

  private Encoded named(String name, Kind kind, Encoded record) {
    int field = FlowerRecords.field(kind, generation);
    boolean isMaps = generation == FlowerGeneration.MAPS;
    return record
        .inField(isMaps ? FlowerRecords.VALUE : field)
        .after(key(name))
        .inField(isMaps ? field : FlowerRecords.ITEM);
  }

  private Encoded arrays(Map<String, Tensor> tensors) {
    Framing keys = new Framing();
    List<Encoded> arrays = new ArrayList<>();
    tensors.forEach(
        (name, tensor) -> {
          Encoded array = array(tensor).inField(FlowerRecords.VALUE);
          if (generation == FlowerGeneration.MAPS) {
            keys.raw(key(name));
            arrays.add(array);
          } else {
            arrays.add(array.after(key(name)).inField(FlowerRecords.ITEM));
          }
        });
    return Encoded.join(arrays).after(keys);
  }

  private static Encoded array(Tensor tensor) {
    Framing start = new Framing().string(FlowerArrays.DTYPE, tensor.dtype().toString());
    if (tensor.shape().rank() > 0) {
      Framing sizes = new Framing();
      tensor.shape().dimensions().forEach(sizes::varint);
      start.message(FlowerArrays.SHAPE, sizes);
    }
    return new Encoded(tensor.content().size(), tensor.content()::writeTo)
        .after(NpyHeader.of(tensor.dtype(), tensor.shape()))
        .inField(FlowerArrays.DATA)
        .after(start.string(FlowerArrays.STYPE, "numpy.ndarray"));
  }

  private Framing metricItems() {
    Framing items = new Framing();
    for (var entry : metrics.getFieldsMap().entrySet()) {
      Framing item = key(entry.getKey()).message(FlowerRecords.VALUE, metric(entry.getValue()));
      items.message(FlowerRecords.ITEM, item);
    }
    return items;
  }

  private static Framing metric(Value value) {
    Framing numbers = new Framing();
    Metrics.elements(value)
        .forEach(e -> numbers.fixed(Double.doubleToLongBits(e.getNumberValue()), Long.BYTES));
    return value.hasListValue()
        ? new Framing()
            .message(
                FlowerMetrics.LIST + FlowerMetrics.DOUBLE,
                new Framing().message(FlowerMetrics.ELEMENTS, numbers))
        : new Framing().tag(FlowerMetrics.DOUBLE, FieldReader.FIXED64).raw(numbers);
  }

  /** Written even if it is empty, since keys and arrays of the maps generation pair by position. */
  private static Framing key(String name) {
    return new Framing().message(FlowerRecords.KEY, new Framing().raw(name.getBytes(UTF_8)));
  }
}
