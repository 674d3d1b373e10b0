package io.fedstream.aggregate.analytics;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.ByteString;
import io.fedstream.Text;
import io.fedstream.fcp.ArgSpec;
import io.fedstream.fcp.Intrinsic;
import io.fedstream.proto.Cause;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * A group-by's columns. A group's key is its key cells end to end, each string after two bytes of
 * length.
 *
 * @param keyOutputs one for each key; one without a name is left out of the result
 */
record Schema(List<Column> keys, List<Column> keyOutputs, List<SumSpec> sums, int maxStringBytes) {
  private static final long MAX_KEY_BYTES_PER_UPDATE = 64 << 20;

  static Schema of(Intrinsic groupBy, List<SumSpec> sums, int maxStringBytes) {
    Limits.check("the number of keys", groupBy.inputs().size(), Parts.MAX_COUNT);
    Limits.check("the number of sums", sums.size(), Parts.MAX_COUNT);
    if (groupBy.inputs().size() != groupBy.outputs().size()) {
      throw invalid(
          String.format(
              "it takes one output for each key, but has %s key(s) and %s output(s)",
              groupBy.inputs().size(), groupBy.outputs().size()));
    }
    List<Column> keys = groupBy.inputs().stream().map(Schema::key).toList();
    List<Column> outputs = groupBy.outputs().stream().map(Schema::key).toList();
    for (int i = 0; i < keys.size(); i++) {
      if (keys.get(i).dtype() != outputs.get(i).dtype()) {
        throw invalid(
            String.format(
                "%s is %s, but its output is %s",
                keys.get(i).label(), keys.get(i).dtype(), outputs.get(i).dtype()));
      }
    }
    if (sums.isEmpty() && outputs.stream().allMatch(output -> output.name().isEmpty())) {
      throw invalid("it has no result: it needs a key with a named output, or a sum");
    }
    return new Schema(keys, outputs, sums, maxStringBytes);
  }

  private static Column key(ArgSpec spec) {
    if (!spec.dimensions().equals(Column.ANY_LENGTH)) {
      throw invalid(
          "a key has shape [-1], but " + Text.quote(spec.name()) + " has " + spec.dimensions());
    }
    return Column.of(spec);
  }

  List<Column> inputs() {
    return Stream.concat(keys.stream(), sums.stream().map(SumSpec::input)).toList();
  }

  /** Throws {@link UnfitColumns}. */
  void check(Map<String, Tensor> columns) {
    int rows = rows(columns);
    for (Column column : inputs()) {
      long length = column.in(columns).shape().elements();
      if (length != rows) {
        throw column.unfit(
            Cause.WRONG_SHAPE,
            "has " + length + " row(s), but " + inputs().get(0).label() + " has " + rows);
      }
    }
    long keyBytes = keys.stream().mapToLong(key -> key.in(columns).content().size()).sum();
    if (keyBytes > MAX_KEY_BYTES_PER_UPDATE) {
      throw UnfitColumns.overLimit(
          "the keys take " + keyBytes + " bytes, and the limit is " + MAX_KEY_BYTES_PER_UPDATE);
    }
    for (Column key : keys) {
      if (key.dtype() == DType.STRING
          && key.in(columns).byteStrings().stream().anyMatch(s -> s.size() > maxStringBytes)) {
        throw key.unfit(Cause.OVER_LIMIT, "holds a key of more than " + maxStringBytes + " bytes");
      }
    }
    sums.forEach(sum -> sum.input().checkFinite(columns));
  }

  int rows(Map<String, Tensor> columns) {
    return (int) inputs().get(0).in(columns).shape().elements();
  }

  /** Each row's key cells. */
  IntFunction<List<ByteString>> keyCells(Map<String, Tensor> columns) {
    List<IntFunction<ByteString>> cells =
        keys.stream().map(key -> Cells.of(key.in(columns))).toList();
    return row -> cells.stream().map(column -> column.apply(row)).toList();
  }

  List<Tensor> values(Map<String, Tensor> columns) {
    return sums.stream().map(sum -> sum.input().in(columns)).toList();
  }

  long maxKeyBytes() {
    return keys.stream()
        .mapToLong(
            key -> key.dtype() == DType.STRING ? Short.BYTES + maxStringBytes : key.dtype().size())
        .sum();
  }

  ByteString key(List<ByteString> cells) {
    ByteBuffer key =
        ByteBuffer.allocate(cells.stream().mapToInt(cell -> Short.BYTES + cell.size()).sum());
    for (int i = 0; i < cells.size(); i++) {
      if (keys.get(i).dtype() == DType.STRING) {
        key.putShort((short) cells.get(i).size());
      }
      cells.get(i).copyTo(key);
    }
    return ByteString.copyFrom(key.flip());
  }

  /** A row of the result: the key cells that have a name, and then the sums. */
  List<ByteString> row(ByteString key, List<ByteString> sumCells) {
    List<ByteString> row = new ArrayList<>(keys.size() + sumCells.size());
    ByteBuffer rest = key.asReadOnlyByteBuffer();
    for (Column output : keyOutputs) {
      int size = output.dtype() == DType.STRING ? rest.getShort() : output.dtype().size();
      ByteString cell = ByteString.copyFrom(rest, size);
      if (!output.name().isEmpty()) {
        row.add(cell);
      }
    }
    row.addAll(sumCells);
    return row;
  }

  /** Sorts the rows by what they show, so their order tells neither arrival nor an omitted key. */
  Map<String, Tensor> result(List<List<ByteString>> rows) {
    List<Column> outputs =
        Stream.concat(keyOutputs.stream(), sums.stream().map(SumSpec::output))
            .filter(output -> !output.name().isEmpty())
            .toList();
    Comparator<List<ByteString>> order =
        Comparator.comparing(cellAt(0), Cells.order(outputs.get(0).dtype()));
    for (int i = 1; i < outputs.size(); i++) {
      order = order.thenComparing(cellAt(i), Cells.order(outputs.get(i).dtype()));
    }
    List<List<ByteString>> sorted = rows.stream().sorted(order).toList();
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (int i = 0; i < outputs.size(); i++) {
      Column output = outputs.get(i);
      tensors.put(
          output.name(), Cells.toColumn(output.dtype(), sorted.stream().map(cellAt(i)).toList()));
    }
    return tensors;
  }

  private static Function<List<ByteString>, ByteString> cellAt(int index) {
    return row -> row.get(index);
  }
}
