package io.fedstream.format.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.format.FileFormat;
import io.fedstream.format.Framing;
import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.format.RawLayout;
import io.fedstream.format.Skeleton;
import io.fedstream.format.Specs;
import io.fedstream.format.safetensors.SafetensorsHeader.Entry;
import io.fedstream.format.tensorflow.V1Table;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;

/**
 * Hugging Face's safetensors.
 *
 * <pre>
 * uint64   the header's length, little-endian
 * header   JSON; see {@link SafetensorsHeader}
 * data     each tensor's little-endian elements, with no gap, overlap or surplus
 * </pre>
 */
public final class SafetensorsFormat extends FileFormat {
  private static final int LENGTH_BYTES = Long.BYTES;
  private static final int ALIGNMENT = 8;

  // The longest header that the safetensors library takes.
  private static final long MAX_LENGTH_ELSEWHERE = 100_000_000;

  private static final byte[] HEADER_START = "{\"".getBytes(UTF_8);

  public SafetensorsFormat() {
    super("safetensors", ".safetensors");
  }

  @Override
  protected boolean startsLike(Bytes file) {
    return file.size() > LENGTH_BYTES
        && file.numberAt(0, LENGTH_BYTES) <= MAX_LENGTH_ELSEWHERE
        && file.numberAt(0, LENGTH_BYTES) >= 0
        && "{ \t\r\n".indexOf(file.byteAt(LENGTH_BYTES)) >= 0;
  }

  @Override
  protected boolean showsTraces(Bytes file) {
    return file.matches(LENGTH_BYTES, HEADER_START, 0, HEADER_START.length)
        && file.byteAt(0) != '{'
        && !V1Table.endsWithMagic(file);
  }

  @Override
  public Layout scan(Bytes file) {
    ByteReader in = new ByteReader(file, SafetensorsHeader::damaged);
    List<Entry> entries = SafetensorsHeader.parse(takeHeader(in));
    Range data = Range.of(in);
    checkTiling(entries, data.length());
    return new RawLayout(
        entries.stream().map(Entry::spec).toList(),
        entries.stream()
            .map(entry -> new Range(data.offset() + entry.begin(), entry.spec().byteSize()))
            .toList(),
        Skeleton.around(List.of(data), file));
  }

  @Override
  public Map<String, String> metadata(Bytes file) {
    return SafetensorsHeader.metadata(takeHeader(new ByteReader(file, SafetensorsHeader::damaged)));
  }

  private static byte[] takeHeader(ByteReader in) {
    long length = in.take(LENGTH_BYTES, "the header's length").rest().numberAt(0, LENGTH_BYTES);
    Bytes header = in.take(length, "the header").rest();
    checkHeaderSize(length);
    return header.toArray();
  }

  private static void checkHeaderSize(long length) {
    Limits.check("the size of the safetensors header", length, Limits.MAX_HEADER_BYTES);
  }

  private static void checkTiling(List<Entry> entries, long dataSize) {
    List<Entry> byOffset = new ArrayList<>(entries);
    byOffset.sort(
        Comparator.comparingLong(Entry::begin).thenComparingLong(entry -> entry.spec().byteSize()));
    long position = 0;
    for (Entry entry : byOffset) {
      long end = position + entry.spec().byteSize();
      if (entry.begin() != position || end > dataSize) {
        throw misplaced(entry, position, dataSize);
      }
      position = end;
    }
    if (position < dataSize) {
      throw SafetensorsHeader.damaged(
          (dataSize - position) + " trailing bytes follow the last tensor");
    }
  }

  private static FedstreamException misplaced(Entry entry, long expectedBegin, long dataSize) {
    String tensor = Specs.label(entry.spec().name());
    if (entry.begin() < expectedBegin) {
      return SafetensorsHeader.damaged(tensor + " overlaps another tensor");
    }
    if (entry.begin() > expectedBegin) {
      return SafetensorsHeader.damaged(
          "there is a hole of " + (entry.begin() - expectedBegin) + " bytes before " + tensor);
    }
    return SafetensorsHeader.damaged(
        String.format(
            "%s is truncated: it needs %s bytes, and %s remain",
            tensor, entry.spec().byteSize(), dataSize - expectedBegin));
  }

  @Override
  protected Optional<String> obstacle(TensorSpec tensor) {
    if (!SafetensorsHeader.supports(tensor.dtype())) {
      return Optional.of("it has no " + tensor.dtype());
    }
    return tensor.name().equals(SafetensorsHeader.METADATA)
        ? Optional.of("that name is reserved")
        : Optional.empty();
  }

  @Override
  public void checkWritable(List<TensorSpec> tensors) {
    super.checkWritable(tensors);
    checkHeaderSize(header(tensors, Map.of()).length);
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    encode(tensors, Map.of(), out);
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, Map<String, String> metadata, OutputStream out)
      throws IOException {
    for (Bytes part : parts(tensors, metadata)) {
      part.writeTo(out);
    }
  }

  public static List<Bytes> parts(Map<String, Tensor> tensors, Map<String, String> metadata) {
    byte[] header = header(Specs.of(tensors), metadata);
    checkHeaderSize(header.length);
    List<Bytes> parts = new ArrayList<>();
    parts.add(Bytes.wrap(new Framing().fixed(header.length, LENGTH_BYTES).toArray()));
    parts.add(Bytes.wrap(header));
    widestFirst(List.copyOf(tensors.values()), Tensor::dtype)
        .forEach(tensor -> parts.add(tensor.content()));
    return parts;
  }

  private static byte[] header(List<TensorSpec> tensors, Map<String, String> metadata) {
    Map<String, Long> begins = new HashMap<>();
    long position = 0;
    for (TensorSpec tensor : widestFirst(tensors, TensorSpec::dtype)) {
      begins.put(tensor.name(), position);
      position += tensor.byteSize();
    }
    byte[] json =
        SafetensorsHeader.print(
            tensors.stream()
                .map(tensor -> new Entry(tensor, Objects.requireNonNull(begins.get(tensor.name()))))
                .toList(),
            metadata);
    byte[] padded = Arrays.copyOf(json, json.length + Math.floorMod(-json.length, ALIGNMENT));
    Arrays.fill(padded, json.length, padded.length, (byte) ' ');
    return padded;
  }

  /** The order of the data. It aligns every tensor, which loaders that map the file rely on. */
  private static <T> List<T> widestFirst(List<T> tensors, Function<T, DType> dtype) {
    return tensors.stream()
        .sorted(Comparator.comparingInt(tensor -> -dtype.apply(tensor).size()))
        .toList();
  }
}
