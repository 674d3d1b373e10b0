package io.fedstream.trace;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import io.fedstream.Text;
import io.fedstream.trace.proto.Feature;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** One tensor that the header of a {@link CompilerLog} announces. */
record LogTensor(String name, String type, int bytes) {
  private static final int MAX_BYTES = 16 << 20;

  static LogTensor of(JsonElement json) throws IOException {
    JsonObject spec = json.getAsJsonObject();
    String name = member(spec, "name").getAsString();
    String type = member(spec, "type").getAsString();
    long bytes = width(type);
    for (JsonElement dimension : member(spec, "shape").getAsJsonArray()) {
      long length = dimension.getAsLong();
      if (length < 0 || length > MAX_BYTES || bytes * length > MAX_BYTES) {
        throw new IOException("the log's tensor " + Text.quote(name) + " is not within 16 MiB");
      }
      bytes *= length;
    }
    return new LogTensor(name, type, (int) bytes);
  }

  Feature decode(byte[] content) {
    ByteBuffer in = ByteBuffer.wrap(content).order(ByteOrder.nativeOrder());
    if (content.length == Long.BYTES && type.equals("int64_t")) {
      return Steps.integer(in.getLong());
    }
    if (type.equals("float") || type.equals("double")) {
      Feature.Floats.Builder floats = Feature.Floats.newBuilder();
      while (in.hasRemaining()) {
        floats.addValues(type.equals("float") ? in.getFloat() : (float) in.getDouble());
      }
      return Feature.newBuilder().setFloats(floats).build();
    }
    Feature.Integers.Builder integers = Feature.Integers.newBuilder();
    while (in.hasRemaining()) {
      integers.addValues(
          switch (type) {
            case "int8_t" -> in.get();
            case "uint8_t" -> Byte.toUnsignedLong(in.get());
            case "int16_t" -> in.getShort();
            case "uint16_t" -> Short.toUnsignedLong(in.getShort());
            case "int32_t" -> in.getInt();
            case "uint32_t" -> Integer.toUnsignedLong(in.getInt());
            default -> in.getLong();
          });
    }
    return Feature.newBuilder().setIntegers(integers).build();
  }

  static JsonElement member(JsonObject json, String key) throws IOException {
    JsonElement member = json.get(key);
    if (member == null) {
      throw new IOException("the compiler's log lacks " + Text.quote(key));
    }
    return member;
  }

  private static int width(String type) throws IOException {
    return switch (type) {
      case "int8_t", "uint8_t" -> 1;
      case "int16_t", "uint16_t" -> 2;
      case "int32_t", "uint32_t", "float" -> 4;
      case "int64_t", "uint64_t", "double" -> 8;
      default -> throw new IOException("the log has the unknown type " + Text.quote(type));
    };
  }
}
