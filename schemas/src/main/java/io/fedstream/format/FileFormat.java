package io.fedstream.format;

import io.fedstream.FedstreamException;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** What all formats share. A new one extends this, and is registered in {@link Formats}. */
public abstract non-sealed class FileFormat implements Format {
  private final String name;
  private final List<String> extensions;

  protected FileFormat(String name, String... extensions) {
    this.name = name;
    this.extensions = List.of(extensions);
  }

  /** Whether the first bytes are this format's. No file starts like two formats. */
  protected abstract boolean startsLike(Bytes file);

  /** Whether a file that starts like no format may be this one, with its first bytes damaged. */
  protected boolean showsTraces(Bytes file) {
    return false;
  }

  /** Works out the layout of a file that is not known to be anything else. */
  public abstract Layout scan(Bytes file);

  protected Layout scan(Bytes file, List<TensorSpec> expected) {
    return scan(file);
  }

  /** Why this format cannot hold the tensor, as a clause such as "it has no bool". */
  protected abstract Optional<String> obstacle(TensorSpec tensor);

  /** The obstacle of a format that puts each tensor into one protobuf message. */
  public static String tooLarge(long bytes, long limit) {
    return "it takes up to " + bytes + " bytes, and protobuf's limit is " + limit + ", about 2 GiB";
  }

  /** Writes tensors that {@link #checkWritable} has passed. */
  protected abstract void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException;

  protected void encode(Map<String, Tensor> tensors, Map<String, String> metadata, OutputStream out)
      throws IOException {
    encode(tensors, out);
  }

  @Override
  public final String name() {
    return name;
  }

  final List<String> extensions() {
    return extensions;
  }

  @Override
  public final Layout layout(Bytes file, List<TensorSpec> expected) {
    if (!startsLike(file)) {
      Optional<String> other =
          Formats.startingLike(file).map(Format::name).or(() -> ForeignFiles.describe(file));
      if (other.isPresent()) {
        throw FedstreamException.invalid("the file is not " + name + " but " + other.get());
      }
    }
    return scan(file, expected);
  }

  @Override
  public final Map<String, Tensor> read(Bytes file) {
    Layout layout = layout(file);
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (int i = 0; i < layout.tensors().size(); i++) {
      TensorSpec spec = layout.tensors().get(i);
      tensors.put(spec.name(), Tensor.of(spec.dtype(), spec.shape(), layout.content(i, file)));
    }
    return new NamedTensors(tensors, () -> metadata(file), Map.of());
  }

  @Override
  public void checkWritable(List<TensorSpec> tensors) {
    Limits.check("the number of tensors", tensors.size(), Limits.MAX_TENSORS);
    Set<String> names = new HashSet<>();
    for (TensorSpec tensor : tensors) {
      Specs.checkName(tensor.name());
      if (!names.add(tensor.name())) {
        throw FedstreamException.invalid(Specs.label(tensor.name()) + " is listed twice");
      }
      Optional<String> obstacle = obstacle(tensor);
      if (obstacle.isPresent()) {
        throw unwritable(tensor, obstacle.get());
      }
    }
  }

  private FedstreamException unwritable(TensorSpec tensor, String obstacle) {
    String advice =
        Formats.ableToWrite(tensor).map(other -> "use " + other).orElse("no other format can");
    return FedstreamException.invalid(
        name
            + " cannot hold "
            + Specs.label(tensor.name())
            + ", since "
            + obstacle
            + "; "
            + advice);
  }

  @Override
  public Map<String, String> metadata(Bytes file) {
    return Map.of();
  }

  @Override
  public final void write(
      Map<String, Tensor> tensors, Map<String, String> metadata, OutputStream out)
      throws IOException {
    checkWritable(Specs.of(tensors));
    encode(tensors, metadata, out);
  }

  @Override
  public final String toString() {
    return name;
  }
}
