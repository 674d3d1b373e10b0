package io.fedstream.format.flower;

import io.fedstream.FedstreamException;
import io.fedstream.format.Conversions;
import io.fedstream.format.FieldReader;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Range;
import io.fedstream.format.Specs;
import io.fedstream.format.numpy.ArrayLayout;
import io.fedstream.format.numpy.NpyHeader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Finds the tensors in a record of Flower's arrays.
 *
 * <pre>
 * maps: { 1 keys[], 2 arrays[] }      items: { 1 item[] { 1 key, 2 array } }
 * Array { 1 dtype, 2 shape[], 3 stype, 4 data }
 * </pre>
 */
final class FlowerArrays {
  static final int DTYPE = 1;
  static final int SHAPE = 2;
  static final int STYPE = 3;
  static final int DATA = 4;

  /** Flower has no 8-bit floats. Old manifests hold this list, and a replay must repeat it. */
  private static final List<DType> DTYPES = List.copyOf(EnumSet.range(DType.FLOAT16, DType.QINT32));

  /** Stands for a model without tensors in a FitRes. */
  private static final String PLACEHOLDER = "_empty";

  private final FlowerRecords records;
  private final Bytes file;
  private final Map<String, TensorSpec> expected = new HashMap<>();

  FlowerArrays(FlowerRecords records, Bytes file, List<TensorSpec> expected) {
    this.records = records;
    this.file = file;
    expected.forEach(spec -> this.expected.put(spec.name(), spec));
  }

  /** A repeated key keeps its first place and its last array, as in Flower. */
  List<ArrayLayout.Entry> read(Range record) {
    List<Range> keys = new ArrayList<>();
    List<Range> arrays = new ArrayList<>();
    Map<String, ArrayLayout.Entry> entries = new LinkedHashMap<>();
    int paired = 0;
    for (FieldReader fields = records.fields(record); fields.next(); ) {
      Range value = Range.of(fields.value());
      if (records.generation() == FlowerGeneration.ITEMS
          && fields.isDelimited(FlowerRecords.ITEM)) {
        keys.add(records.field(FlowerRecords.KEY, value));
        arrays.add(records.field(FlowerRecords.VALUE, value));
      } else if (fields.isDelimited(FlowerRecords.KEY)) {
        keys.add(value);
      } else if (fields.isDelimited(FlowerRecords.VALUE)) {
        arrays.add(value);
      }
      Limits.checkRoom("tensors", Math.max(keys.size(), arrays.size()) - 1L, Limits.MAX_TENSORS);
      // At once, while the array's page is at hand.
      for (; paired < Math.min(keys.size(), arrays.size()); paired++) {
        add(keys.get(paired), arrays.get(paired), entries);
      }
    }
    if (keys.size() != arrays.size()) {
      throw FlowerRecords.damaged(
          "it has " + keys.size() + " keys for " + arrays.size() + " arrays");
    }
    return List.copyOf(entries.values());
  }

  private void add(Range key, Range array, Map<String, ArrayLayout.Entry> entries) {
    String name = Specs.readName(records.reader(key));
    Range data = records.field(DATA, array);
    if (data.length() > 0 || !name.equals(PLACEHOLDER)) {
      entries.put(name, inExpectedWidth(entry(name, array, data)));
    }
  }

  /** A .npy header decides, whatever the array's other fields say, and is never read as data. */
  private ArrayLayout.Entry entry(String name, Range array, Range data) {
    if (NpyHeader.starts(data.in(file))) {
      return ArrayLayout.Entry.ofNpy(name, data, file);
    }
    if (FlowerSignature.isArrayRecord(array.in(file))) {
      throw FedstreamException.invalid(
          "this is a Flower RecordDict: serialise the whole Message, or its ArrayRecord");
    }
    String dtype = records.text(records.field(DTYPE, array));
    TensorSpec spec =
        dtype.isEmpty()
            ? expected.get(name)
            : new TensorSpec(name, DType.named(dtype, DTYPES), shape(name, array));
    if (spec == null || spec.byteSize() != data.length()) {
      throw FedstreamException.invalid(
          String.format(
              "%s is no .npy array but %s raw bytes, %s",
              Specs.label(name),
              data.length(),
              spec == null
                  ? "which only a round that declares its dtype and shape can read"
                  : "and " + spec.dtype() + " " + spec.shape() + " takes " + spec.byteSize()));
    }
    return new ArrayLayout.Entry(spec, data, (stored, spool) -> stored);
  }

  private Shape shape(String name, Range array) {
    List<Long> dimensions = new ArrayList<>();
    Specs.addDimensions(dimensions, records.fields(array), SHAPE);
    return Specs.shape(name, dimensions);
  }

  /** Flower averages floats of mixed widths, and apps rely on it. */
  private ArrayLayout.Entry inExpectedWidth(ArrayLayout.Entry entry) {
    TensorSpec found = entry.spec();
    DType wanted = expected.getOrDefault(found.name(), found).dtype();
    if (wanted == found.dtype() || !wanted.isFloat() || !found.dtype().isFloat()) {
      return entry;
    }
    return new ArrayLayout.Entry(
        new TensorSpec(found.name(), wanted, found.shape()),
        entry.stored(),
        (stored, spool) ->
            Conversions.toWidth(wanted, found.dtype(), entry.reader().content(stored, spool)));
  }
}
