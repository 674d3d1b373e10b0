package io.fedstream.audit;

import static io.fedstream.audit.ArchiveFiles.field;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Utf8;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Sha256;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One line of a {@code .jsonl} file: a record but for its value, which is {@code size} raw bytes
 * from {@code at} in the {@code .bin} file.
 *
 * @param lineSha256 of the line's other fields, as compact JSON in the order that is written here
 */
record RecordLine(LogRecord head, long at, long size, String valueSha256, String lineSha256) {
  private static final int MAX_PARTITIONS = 1 << 16;
  private static final int MAX_VALUE_BYTES = 256 << 20;
  private static final byte[] NO_VALUE = {};

  static RecordLine of(LogRecord record, long at) {
    LogRecord head = withValue(record, NO_VALUE);
    int size = record.value().length;
    String valueSha256 = Sha256.of(record.value());
    String lineSha256 = new RecordLine(head, at, size, valueSha256, "").digestOfFields();
    return new RecordLine(head, at, size, valueSha256, lineSha256);
  }

  static RecordLine parse(String line) {
    JsonObject json = JsonParser.parseString(line).getAsJsonObject();
    List<LogRecord.Header> headers = new ArrayList<>();
    for (JsonElement header : field(json, "headers").getAsJsonArray()) {
      JsonArray pair = header.getAsJsonArray();
      if (pair.size() != 2) {
        throw new JsonParseException("a header is a name and a value");
      }
      headers.add(new LogRecord.Header(pair.get(0).getAsString().intern(), bytes(pair.get(1))));
    }
    return new RecordLine(
        new LogRecord(
            (int) number(json, "partition", MAX_PARTITIONS - 1),
            number(json, "offset", Long.MAX_VALUE - 1),
            field(json, "timestampMs").getAsLong(),
            bytes(field(json, "key")),
            NO_VALUE,
            List.copyOf(headers)),
        number(json, "at", Long.MAX_VALUE - MAX_VALUE_BYTES),
        number(json, "size", MAX_VALUE_BYTES),
        field(json, "valueSha256").getAsString(),
        field(json, "lineSha256").getAsString());
  }

  String toJson() {
    JsonObject json = fields();
    json.addProperty("lineSha256", lineSha256);
    return json.toString();
  }

  boolean isIntact() {
    return digestOfFields().equals(lineSha256);
  }

  LogRecord withValue(byte[] value) {
    return withValue(head, value);
  }

  private static LogRecord withValue(LogRecord head, byte[] value) {
    return new LogRecord(
        head.partition(), head.offset(), head.timestampMs(), head.key(), value, head.headers());
  }

  private String digestOfFields() {
    return Sha256.of(fields().toString().getBytes(UTF_8));
  }

  private JsonObject fields() {
    JsonArray headers = new JsonArray();
    for (LogRecord.Header header : head.headers()) {
      JsonArray pair = new JsonArray();
      pair.add(header.name());
      pair.add(json(header.value()));
      headers.add(pair);
    }
    JsonObject json = new JsonObject();
    json.addProperty("partition", head.partition());
    json.addProperty("offset", head.offset());
    json.addProperty("timestampMs", head.timestampMs());
    json.add("key", json(head.key()));
    json.add("headers", headers);
    json.addProperty("at", at);
    json.addProperty("size", size);
    json.addProperty("valueSha256", valueSha256);
    return json;
  }

  private static long number(JsonObject json, String name, long max) {
    long number = field(json, name).getAsLong();
    if (number < 0 || number > max) {
      throw new JsonParseException(name + " is out of range");
    }
    return number;
  }

  private static JsonElement json(byte @Nullable [] bytes) {
    if (bytes == null) {
      return JsonNull.INSTANCE;
    }
    if (Utf8.isWellFormed(bytes)) {
      return new JsonPrimitive(new String(bytes, UTF_8));
    }
    JsonObject binary = new JsonObject();
    binary.addProperty("hex", HexFormat.of().formatHex(bytes));
    return binary;
  }

  private static byte @Nullable [] bytes(JsonElement json) {
    if (json.isJsonNull()) {
      return null;
    }
    return json.isJsonObject()
        ? HexFormat.of().parseHex(field(json.getAsJsonObject(), "hex").getAsString())
        : json.getAsString().getBytes(UTF_8);
  }
}
