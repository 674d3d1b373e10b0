package io.fedstream.format;

import io.fedstream.format.safetensors.SafetensorsFormat;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.AbstractMap;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The tensors of a file, with what else the file says about them. Equality ignores the latter. */
public final class NamedTensors extends AbstractMap<String, Tensor> {
  private final Map<String, Tensor> tensors;
  private final Supplier<Map<String, String>> metadata;
  private final Map<String, String> ties;

  public NamedTensors(
      Map<String, Tensor> tensors,
      Supplier<Map<String, String>> metadata,
      Map<String, String> ties) {
    this.tensors = Collections.unmodifiableMap(tensors);
    this.metadata = metadata;
    this.ties = ties;
  }

  /** A map that did not come from a file has neither metadata nor ties. */
  public static NamedTensors of(Map<String, Tensor> tensors) {
    return tensors instanceof NamedTensors named
        ? named
        : new NamedTensors(tensors, Map::of, Map.of());
  }

  public Map<String, String> metadata() {
    return metadata.get();
  }

  /** From the name of each tied copy to that of the first tensor with the same storage. */
  public Map<String, String> ties() {
    return ties;
  }

  public List<TensorSpec> specs() {
    return Specs.of(tensors);
  }

  /** The same tensors as a safetensors file, whose bytes are put together as they are read. */
  public Bytes asSafetensors() {
    Formats.SAFETENSORS.checkWritable(specs());
    return Bytes.joined(SafetensorsFormat.parts(tensors, metadata()));
  }

  @Override
  public Set<Entry<String, Tensor>> entrySet() {
    return tensors.entrySet();
  }

  @Override
  public @Nullable Tensor get(@Nullable Object name) {
    return tensors.get(name);
  }

  @Override
  public boolean containsKey(@Nullable Object name) {
    return tensors.containsKey(name);
  }
}
