package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.format.FieldReader;
import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.format.Skeleton;
import io.fedstream.format.Specs;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.TensorSpec;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where the slices of a V1 checkpoint lie. Their values are checked only when they are asked for,
 * so any file that differs in values alone fits, and a tensor that nobody uses may be undecodable.
 */
final class V1Layout implements Layout {
  private static final V1Slice NO_EXTENTS = new V1Slice(List.of());

  /** {@code values} is null if the metadata lists a slice that the file lacks. */
  private record Part(V1Slice slice, V1Table.@Nullable Value values) {}

  /** {@code whole} is set in the usual case: one slice, which is all of the tensor. */
  private record Stored(List<Part> parts, V1Table.@Nullable Value whole) {}

  private final List<TensorSpec> tensors;
  private final List<Stored> stored;
  private final List<Range> dataBlocks;
  private final Skeleton skeleton;

  V1Layout(Bytes file) {
    V1Table table = new V1Table(file);
    Entries entries = new Entries(file);
    table.visitEntries(entries);
    tensors = entries.metadata().stream().map(V1Metadata.Entry::spec).toList();
    stored = entries.metadata().stream().map(entries::locate).toList();
    dataBlocks = table.dataBlocks();
    skeleton =
        table.usesCompression()
            ? Skeleton.NONE
            : Skeleton.around(varying(entries.valuesById.values(), dataBlocks), file);
  }

  private static List<Range> varying(Collection<V1Table.Value> values, List<Range> blocks) {
    return Stream.concat(
            values.stream().map(V1Table.Value::range), blocks.stream().map(V1Table::checksumOf))
        .filter(range -> range.length() > 0)
        .sorted(Comparator.comparingLong(Range::offset))
        .toList();
  }

  @Override
  public List<TensorSpec> tensors() {
    return tensors;
  }

  @Override
  public Bytes content(int index, Bytes file) {
    TensorSpec tensor = tensors.get(index);
    V1Table.Value whole = stored.get(index).whole();
    if (whole != null) {
      return V1Values.decode(tensor, tensor.shape().elements(), whole.in(file));
    }
    V1Assembly assembly = new V1Assembly(tensor);
    for (Part part : stored.get(index).parts()) {
      if (part.values() == null) {
        throw V1Format.damaged("a slice of " + Specs.label(tensor.name()) + " is missing");
      }
      assembly.add(part.slice(), part.values().in(file));
    }
    return assembly.content();
  }

  @Override
  public long position(int index) {
    return stored.get(index).parts().stream()
        .mapToLong(part -> part.values() == null ? 0 : part.values().range().offset())
        .min()
        .orElse(0);
  }

  @Override
  public boolean fits(Bytes file) {
    if (!skeleton.matches(file)) {
      return false;
    }
    try {
      dataBlocks.forEach(block -> V1Checksum.checkInSweep(block, file));
      return true;
    } catch (V1Checksum.Mismatch e) {
      return false;
    }
  }

  /** Collects the table's entries. Each value repeats its name and slice, so no key is decoded. */
  private static final class Entries implements V1Table.Visitor {
    private final Bytes file;
    private final Map<String, V1Table.Value> valuesById = new HashMap<>();
    private @Nullable List<V1Metadata.Entry> metadata;

    Entries(Bytes file) {
      this.file = file;
    }

    @Override
    public void entry(V1Table.Key key, V1Table.Value value) {
      if (metadata == null) {
        if (!key.isEmpty()) {
          throw noMetadata();
        }
        metadata = V1Metadata.read(value.in(file));
        return;
      }
      for (FieldReader fields = new FieldReader(V1Table.reader(value.in(file)));
          fields.next(V1Format.DATA); ) {
        readSlice(fields.message(), value);
      }
    }

    private void readSlice(FieldReader saved, V1Table.Value entry) {
      String name = "";
      V1Slice slice = NO_EXTENTS;
      Range values = new Range(0, 0);
      while (saved.next()) {
        if (saved.isDelimited(V1Format.SLICE_NAME)) {
          name = Specs.readName(saved.value());
        } else if (saved.isDelimited(V1Format.SLICE_EXTENTS)) {
          slice = V1Slice.read(saved.message());
        } else if (saved.isDelimited(V1Format.SLICE_VALUES)) {
          values = Range.of(saved.value());
        }
      }
      Limits.checkRoom("slices", valuesById.size(), Limits.MAX_SLICES);
      valuesById.putIfAbsent(slice.id(name), entry.part(values));
    }

    List<V1Metadata.Entry> metadata() {
      if (metadata == null) {
        throw noMetadata();
      }
      return metadata;
    }

    Stored locate(V1Metadata.Entry tensor) {
      List<Part> parts =
          tensor.slices().stream()
              .map(slice -> new Part(slice, valuesById.get(slice.id(tensor.spec().name()))))
              .toList();
      boolean whole = parts.size() == 1 && parts.get(0).slice().isWhole(tensor.spec().shape());
      return new Stored(parts, whole ? parts.get(0).values() : null);
    }

    private static FedstreamException noMetadata() {
      return V1Format.damaged("it has no metadata entry");
    }
  }
}
