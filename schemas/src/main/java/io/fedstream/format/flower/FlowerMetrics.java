package io.fedstream.format.flower;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import com.google.protobuf.util.Values;
import io.fedstream.format.FieldReader;
import io.fedstream.format.Range;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Limits;
import io.fedstream.wire.Metrics;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;

/**
 * Reads the numbers in a record of metrics or configs. Both generations give it the same bytes.
 *
 * <pre>
 * record { 1 item[] { 1 key, 2 value } }
 * value { 1 double | 2 sint64 | 3 uint64 | 5 string | 21, 22, 23: { 1 list of the same } | ... }
 * </pre>
 */
final class FlowerMetrics {
  static final int DOUBLE = 1;
  static final int LIST = 20;
  static final int ELEMENTS = 1;

  private static final int SINT64 = 2;
  private static final int UINT64 = 3;
  private static final int STRING = 5;
  private static final int MAX_NAMES_READ = 100_000;

  private final FlowerRecords records;
  private final Struct.Builder numbers = Struct.newBuilder();
  private final Map<String, Range> strings = new HashMap<>();
  private int names;
  private int listValues;
  private boolean isAbridged;

  FlowerMetrics(FlowerRecords records, Optional<Range> record) {
    this.records = records;
    record.ifPresent(this::read);
  }

  Struct numbers() {
    return numbers.build();
  }

  /** Whether something was skipped for its size. */
  boolean isAbridged() {
    return isAbridged;
  }

  OptionalDouble number(String name) {
    Value value = numbers.getFieldsOrDefault(name, Value.getDefaultInstance());
    return value.hasNumberValue()
        ? OptionalDouble.of(value.getNumberValue())
        : OptionalDouble.empty();
  }

  String string(String name) {
    return Optional.ofNullable(strings.get(name)).map(records::text).orElse("");
  }

  private void read(Range record) {
    for (FieldReader items = records.fields(record); items.next(FlowerRecords.ITEM); ) {
      Limits.checkRoom("metrics", names++, MAX_NAMES_READ);
      Range key = records.field(FlowerRecords.KEY, Range.of(items.value()));
      if (key.length() > Metrics.MAX_NAME_BYTES) {
        isAbridged = true;
        continue;
      }
      readValue(records.text(key), records.field(FlowerRecords.VALUE, Range.of(items.value())));
    }
  }

  private void readValue(String name, Range value) {
    for (FieldReader arms = records.fields(value); arms.next(); ) {
      for (int arm = DOUBLE; arm <= UINT64; arm++) {
        if (arms.is(arm, wireType(arm))) {
          numbers.putFields(name, next(arm, arms.value()));
        } else if (arms.isDelimited(LIST + arm)) {
          readList(name, arm, arms.message());
        }
      }
      if (arms.isDelimited(STRING)) {
        strings.put(name, Range.of(arms.value()));
      }
    }
  }

  private void readList(String name, int arm, FieldReader runs) {
    List<Value> elements = new ArrayList<>();
    while (runs.next(ELEMENTS, wireType(arm))) {
      for (ByteReader run = runs.value(); run.hasRemaining(); ) {
        if (listValues + elements.size() == Metrics.MAX_VALUES) {
          isAbridged = true;
          return;
        }
        elements.add(next(arm, run));
      }
    }
    listValues += elements.size();
    numbers.putFields(name, Values.of(elements));
  }

  private static int wireType(int arm) {
    return arm == DOUBLE ? FieldReader.FIXED64 : FieldReader.VARINT;
  }

  private static Value next(int arm, ByteReader in) {

    return Values.of(
        switch (arm) {
          case DOUBLE ->
              Double.longBitsToDouble(
                  in.take(Long.BYTES, "a number").rest().numberAt(0, Long.BYTES));
          case SINT64 -> (double) CodedInputStream.decodeZigZag64(in.varint());
          default -> Double.parseDouble(Long.toUnsignedString(in.varint()));
        });
  }
}
