package io.fedstream.format.flower;

import com.google.protobuf.CodedInputStream;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.ClientFailedException;
import io.fedstream.format.FieldReader;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Range;
import io.fedstream.proto.Code;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * Finds the records in a Flower message, without loading what they hold.
 *
 * <pre>
 * Message { 1 metadata, 2 content, 3 error }      TaskRes { 4 task { 9 content, 10 error } }
 * maps:  content { 1 arrays, 2 metrics, 3 configs: each { 1 name, 2 record } }
 * items: content { 1 item { 1 name, 2 arrays | 3 metrics | 4 configs } }
 * </pre>
 */
final class FlowerRecords {
  enum Kind {
    ARRAYS,
    METRICS,
    CONFIGS
  }

  static final int METADATA = 1;
  static final int CONTENT = 2;
  static final int KEY = 1;
  static final int VALUE = 2;
  static final int ITEM = 1;

  private static final int ERROR = 3;
  private static final int TASK = 4;
  private static final int TASK_CONTENT = 9;
  private static final int TASK_ERROR = 10;
  private static final int MAX_RECORDS = 10_000;
  private static final int MAX_TEXT_BYTES = 4096;
  private static final Range NOTHING = new Range(0, 0);

  private record Found(Kind kind, Range range) {}

  private final Bytes file;
  private final Map<String, Found> byName = new LinkedHashMap<>();
  private final FlowerGeneration generation;
  private final boolean isMessage;

  /**
   * @throws ClientFailedException if the message holds an error
   */
  FlowerRecords(Bytes file) {
    this.file = file;
    Range whole = new Range(0, file.size());
    Optional<Range> task = only(TASK, whole);
    Optional<Range> error = task.isPresent() ? only(TASK_ERROR, task.get()) : only(ERROR, whole);
    if (error.isPresent()) {
      throw failure(error.get());
    }
    Optional<Range> content =
        task.isPresent() ? only(TASK_CONTENT, task.get()) : only(CONTENT, whole);
    isMessage = content.isPresent();
    generation =
        task.isPresent() || content.filter(this::isMaps).isPresent()
            ? FlowerGeneration.MAPS
            : FlowerGeneration.ITEMS;
    if (content.isPresent()) {
      readContent(content.get());
    } else if (FlowerSignature.isArrayRecord(file)) {
      byName.put("", new Found(Kind.ARRAYS, whole));
    } else {
      throw damaged("it has neither content nor an error");
    }
  }

  static FedstreamException damaged(String clause) {
    return new FedstreamException(Code.DATA_LOSS, "the Flower message is damaged: " + clause);
  }

  /** The field that holds this kind in a maps content, or in an item. */
  static int field(Kind kind, FlowerGeneration generation) {
    int inMaps =
        switch (kind) {
          case ARRAYS -> 1;
          case METRICS -> 2;
          case CONFIGS -> 3;
        };
    return generation == FlowerGeneration.MAPS ? inMaps : inMaps + 1;
  }

  FlowerGeneration generation() {
    return generation;
  }

  /** False for a bare ArrayRecord. */
  boolean isMessage() {
    return isMessage;
  }

  Optional<Range> named(String name) {
    return Optional.ofNullable(byName.get(name)).map(Found::range);
  }

  /** The record of this kind, of which a reply has at most one. */
  Optional<Range> sole(Kind kind) {
    List<String> names =
        byName.entrySet().stream()
            .filter(e -> e.getValue().kind() == kind)
            .map(Map.Entry::getKey)
            .toList();
    if (names.size() > 1) {
      throw FedstreamException.invalid(
          String.format(
              "a Flower reply has one record of %s, and this has both %s and %s",
              kind.name().toLowerCase(Locale.ROOT),
              Text.quote(names.get(0)),
              Text.quote(names.get(1))));
    }
    return names.stream().findFirst().flatMap(this::named);
  }

  FieldReader fields(Range message) {
    return new FieldReader(reader(message));
  }

  ByteReader reader(Range range) {
    ByteReader in = new ByteReader(file, FlowerRecords::damaged);
    in.skip(range.offset(), "a field");
    return in.take(range.length(), "a field");
  }

  /** A field that is absent reads as empty, as in protobuf. */
  Range field(int number, Range message) {
    return only(number, message).orElse(NOTHING);
  }

  /** The start of a string, for a message or a comparison. */
  String text(Range string) {
    return file.slice(string.offset(), Math.min(string.length(), MAX_TEXT_BYTES))
        .toByteString()
        .toStringUtf8();
  }

  /** Protobuf would merge a field that comes twice, which Flower never writes. */
  private Optional<Range> only(int number, Range message) {
    Range found = null;
    for (FieldReader fields = fields(message); fields.next(number); ) {
      if (found != null) {
        throw damaged("it has field " + number + " twice, as if messages had been joined");
      }
      found = Range.of(fields.value());
    }
    return Optional.ofNullable(found);
  }

  private ClientFailedException failure(Range error) {
    long code = CodedInputStream.decodeZigZag64(fields(error).lastVarint(1));
    return new ClientFailedException("error", code, text(field(2, error)));
  }

  /** No message has a version, so the first field that only one generation has decides. */
  private boolean isMaps(Range content) {
    for (FieldReader entries = fields(content); entries.next(); ) {
      if (entries.isDelimited(2) || entries.isDelimited(3)) {
        return true;
      }
      for (FieldReader entry = entries.message(); entries.isDelimited(1) && entry.next(); ) {
        if (entry.isDelimited(3) || entry.isDelimited(4)) {
          return false;
        }
        if (entry.isDelimited(VALUE) && entry.value().hasRemaining()) {
          // Looking for a second field would walk through every item, and so through all pages.
          return !FlowerSignature.isArrayRecord(entry.value().rest()) && entry.message().next(2);
        }
      }
    }
    return false;
  }

  private void readContent(Range content) {
    for (FieldReader entries = fields(content); entries.next(); ) {
      Range entry = Range.of(entries.value());
      for (Kind kind : Kind.values()) {
        if (generation == FlowerGeneration.MAPS && entries.isDelimited(field(kind, generation))) {
          add(entry, new Found(kind, field(VALUE, entry)));
        } else if (generation == FlowerGeneration.ITEMS && entries.isDelimited(ITEM)) {
          only(field(kind, generation), entry)
              .ifPresent(record -> add(entry, new Found(kind, record)));
        }
      }
    }
  }

  private void add(Range entry, Found record) {
    Limits.checkRoom("records in a Flower message", byName.size(), MAX_RECORDS);
    byName.put(text(field(KEY, entry)), record);
  }
}
