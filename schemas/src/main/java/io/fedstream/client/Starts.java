package io.fedstream.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.format.NamedTensors;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.Infinities;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Begins a {@link Start}. Set the rule, goal, deadline and the rest on the builder. */
@PublicApi
public final class Starts {
  private static final int MAX_METADATA_BYTES = 64 << 10;

  private Starts() {}

  /** The result keeps the order of the tensors. The rule is the mean, unless one is set. */
  public static Start.Builder ofTensors(List<TensorSpec> tensors) {
    Start.Builder start = Start.newBuilder();
    for (TensorSpec tensor : tensors) {
      start.addTensors(
          TensorDeclaration.newBuilder()
              .setName(tensor.name())
              .setDtype(tensor.dtype().toString())
              .addAllShape(tensor.shape().dimensions()));
    }
    return start;
  }

  /**
   * Takes names, dtypes and shapes from a model, in its order, and the places of its infinities, as
   * in a mask. A model that a format has read also gives its file's metadata.
   */
  public static Start.Builder like(Map<String, Tensor> model) {
    NamedTensors named = NamedTensors.of(model);
    Start.Builder start = ofTensors(named.specs()).putAllMetadata(fitting(named.metadata()));
    int index = 0;
    for (Map.Entry<String, Tensor> tensor : named.entrySet()) {
      start
          .getTensorsBuilder(index++)
          .setSameAs(named.ties().getOrDefault(tensor.getKey(), ""))
          .addAllInfinities(Infinities.of(tensor.getValue()));
    }
    return start;
  }

  /** As many entries as a Start has room for. The longest are left out. */
  @InternalApi
  public static Map<String, String> fitting(Map<String, String> metadata) {
    List<Map.Entry<String, String>> entries = new ArrayList<>(new TreeMap<>(metadata).entrySet());
    entries.sort(Comparator.comparingInt(Starts::size));
    Map<String, String> kept = new TreeMap<>();
    long total = 0;
    for (Map.Entry<String, String> entry : entries) {
      total += size(entry);
      if (total <= MAX_METADATA_BYTES) {
        kept.put(entry.getKey(), entry.getValue());
      }
    }
    return kept;
  }

  private static int size(Map.Entry<String, String> entry) {
    return (entry.getKey() + entry.getValue()).getBytes(UTF_8).length;
  }

  /** From a serialised FCP Configuration, in the 2023 or the current schema. */
  public static Start.Builder ofConfiguration(ByteString configuration) {
    return Start.newBuilder().setConfiguration(configuration);
  }
}
