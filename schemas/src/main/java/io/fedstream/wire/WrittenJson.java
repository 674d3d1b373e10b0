package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.stream.JsonToken;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Descriptors.OneofDescriptor;
import com.google.protobuf.Duration;
import com.google.protobuf.ListValue;
import com.google.protobuf.Message;
import com.google.protobuf.NullValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Compression;
import io.fedstream.proto.Participant;
import io.fedstream.proto.Rule;
import io.fedstream.tensor.Limits;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Reads the JSON that people write into a message. It takes protobuf's JSON and the command line's
 * short forms, and refuses whatever would arrive as another value than was meant.
 *
 * <p>The job judges commands with it, so a change to what it accepts needs a new format version.
 * Every method throws a {@link FedstreamException} that names the field at fault.
 */
public final class WrittenJson {
  /** Objects and lists within each other, in a Struct such as a Start's config. */
  private static final int MAX_DEPTH = 32;

  /** More than fit a command, at four bytes each. Checking a number's digits takes time. */
  private static final int MAX_STRUCT_VALUES = 250_000;

  /** Elsewhere null means absent. Here it is more likely a setting that was looked up in vain. */
  private static final Set<String> NEVER_NULL =
      Set.of(
          "fedstream.v1.Start.policy",
          "fedstream.v1.Start.roster",
          "fedstream.v1.Participant.public_key",
          "fedstream.v1.Participant.max_weight",
          "fedstream.v1.Privacy.clip_norm",
          "fedstream.v1.Privacy.noise_multiplier",
          "fedstream.v1.Privacy.max_epsilon",
          "fedstream.v1.TensorRule.rule",
          "fedstream.v1.Rule.Krum.malicious",
          "fedstream.v1.Rule.Bulyan.malicious");

  /** In a message, empty is the same as absent, which admits everyone. The values are advice. */
  private static final Map<String, String> NEVER_EMPTY =
      Map.of(
          "fedstream.v1.Start.roster", "name a client, or leave it out",
          "fedstream.v1.Participant.public_key",
              "give the key, or leave it out to admit unsigned updates");

  private final JsonTokens in;
  private int structValues;

  private WrittenJson(String json) {
    in = new JsonTokens(json);
  }

  public static <B extends Message.Builder> B read(String json, B builder) {
    WrittenJson reader = new WrittenJson(json);
    reader.in.document(JsonPath.ROOT, path -> reader.message(builder, path));
    return builder;
  }

  /** Reads the value of one field, such as a Start's roster. */
  public static <B extends Message.Builder> B readField(String json, B builder, int number) {
    FieldDescriptor field = builder.getDescriptorForType().findFieldByNumber(number);
    WrittenJson reader = new WrittenJson(json);
    reader.in.document(
        JsonPath.ROOT.child(field.getJsonName()), path -> reader.field(builder, field, path));
    return builder;
  }

  /** Whether the text is an object with this field. Faults are left for {@link #read} to name. */
  public static boolean hasField(String json, Descriptor type, int number) {
    Set<FieldDescriptor> given = new HashSet<>();
    JsonTokens in = new JsonTokens(json);
    try {
      in.object(
          JsonPath.ROOT,
          (key, path) -> {
            given.add(WrittenNames.field(type, key));
            in.skipValue();
          });
    } catch (IOException | FedstreamException ignored) {
      // The keys before the fault decide.
    }
    return given.contains(type.findFieldByNumber(number));
  }

  /** Refuses other bytes than UTF-8, which would turn into other names. */
  public static String text(byte[] json) {
    try {
      return UTF_8.newDecoder().decode(ByteBuffer.wrap(json)).toString();
    } catch (CharacterCodingException e) {
      throw FedstreamException.invalid("the JSON is not UTF-8 text");
    }
  }

  private void message(Message.Builder builder, JsonPath path) throws IOException {
    if (builder instanceof Struct.Builder struct) {
      struct.mergeFrom(struct(path, 1));
    } else if (builder instanceof Duration.Builder duration) {
      String text = in.scalar(path, WrittenDuration.EXPECTED);
      java.time.Duration time =
          WrittenDuration.parse(text)
              .orElseThrow(() -> mismatch(path, WrittenDuration.EXPECTED, text));
      duration.setSeconds(time.toSeconds()).setNanos(time.toNanosPart());
    } else if (builder instanceof Rule.Builder) {
      choice(builder, "rule", path);
    } else if (builder instanceof Compression.Builder) {
      choice(builder, "compression", path);
    } else if (builder instanceof Participant.Builder participant
        && (in.peek() == JsonToken.STRING || in.peek() == JsonToken.NUMBER)) {
      participant.setClient(unicode(in.scalar(path, "a client"), path));
    } else {
      Set<FieldDescriptor> given = new HashSet<>();
      in.object(path, (key, at) -> field(builder, once(given, known(builder, key, at), at), at));
    }
  }

  /** A name, or an object. Null means no parameters, unless it stands beside the kind to use. */
  private void choice(Message.Builder builder, String noun, JsonPath path) throws IOException {
    Descriptor type = builder.getDescriptorForType();
    List<FieldDescriptor> bare = new ArrayList<>();
    if (in.peek() == JsonToken.BEGIN_OBJECT) {
      Set<FieldDescriptor> given = new HashSet<>();
      in.object(
          path,
          (key, at) -> {
            FieldDescriptor kind = once(given, kindNamed(type, noun, key, path), at);
            if (in.skipNull()) {
              bare.add(kind);
            } else {
              field(builder, kind, at);
            }
          });
    } else {
      bare.add(
          kindNamed(
              type, noun, in.scalar(path, "a " + noun + "'s name or an object in { }"), path));
    }
    if (builder.getAllFields().isEmpty()) {
      for (FieldDescriptor kind : bare) {
        checkAlone(builder, kind, path.child(kind.getJsonName()));
        builder.setField(kind, builder.newBuilderForField(kind).build());
      }
    }
  }

  private void field(Message.Builder builder, FieldDescriptor field, JsonPath path)
      throws IOException {
    if (in.skipNull()) {
      if (NEVER_NULL.contains(field.getFullName())) {
        throw path.invalid("is null: give it a value, or leave it out");
      }
      return;
    }
    if (field.isMapField()) {
      map(builder, field, path);
    } else if (field.isRepeated()) {
      in.list(path, at -> builder.addRepeatedField(field, value(builder, field, at)));
    } else {
      checkAlone(builder, field, path);
      builder.setField(field, value(builder, field, path));
    }
    String advice = NEVER_EMPTY.get(field.getFullName());
    if (advice != null
        && (field.isRepeated()
            ? builder.getRepeatedFieldCount(field) == 0
            : builder.getField(field).toString().isBlank())) {
      throw path.invalid("is empty: " + advice);
    }
  }

  private void map(Message.Builder builder, FieldDescriptor field, JsonPath path)
      throws IOException {
    FieldDescriptor keyField = field.getMessageType().findFieldByName("key");
    FieldDescriptor valueField = field.getMessageType().findFieldByName("value");
    Set<String> given = new HashSet<>();
    in.object(
        path,
        (key, at) -> {
          Message.Builder entry = builder.newBuilderForField(field);
          entry.setField(keyField, once(given, unicode(key, at), at));
          entry.setField(valueField, value(entry, valueField, at));
          builder.addRepeatedField(field, entry.build());
        });
  }

  private Object value(Message.Builder parent, FieldDescriptor field, JsonPath path)
      throws IOException {
    if (field.getJavaType() == FieldDescriptor.JavaType.MESSAGE) {
      Message.Builder builder = parent.newBuilderForField(field);
      message(builder, path);
      return builder.build();
    }
    String expected = WrittenScalars.expected(field);
    String text = in.scalar(path, expected);
    return WrittenScalars.parse(field, text).orElseThrow(() -> mismatch(path, expected, text));
  }

  private Struct struct(JsonPath path, int depth) throws IOException {
    Struct.Builder struct = Struct.newBuilder();
    Set<String> given = new HashSet<>();
    in.object(
        path, (key, at) -> struct.putFields(once(given, unicode(key, at), at), any(at, depth)));
    return struct.build();
  }

  /** {@code depth} counts the objects and lists around the value. */
  private Value any(JsonPath path, int depth) throws IOException {
    Limits.checkRoom("values in the config", structValues++, MAX_STRUCT_VALUES);
    Value.Builder value = Value.newBuilder();
    JsonToken token = in.peek();
    if (depth >= MAX_DEPTH && (token == JsonToken.BEGIN_OBJECT || token == JsonToken.BEGIN_ARRAY)) {
      throw path.invalid("is nested more than " + MAX_DEPTH + " levels deep");
    }
    if (token == JsonToken.BEGIN_OBJECT) {
      return value.setStructValue(struct(path, depth + 1)).build();
    }
    if (token == JsonToken.BEGIN_ARRAY) {
      ListValue.Builder list = ListValue.newBuilder();
      in.list(path, at -> list.addValues(any(at, depth + 1)));
      return value.setListValue(list).build();
    }
    if (in.skipNull()) {
      return value.setNullValue(NullValue.NULL_VALUE).build();
    }
    String text = in.scalar(path, "a value");
    switch (token) {
      case BOOLEAN -> value.setBoolValue(Boolean.parseBoolean(text));
      case NUMBER ->
          value.setNumberValue(WrittenScalars.faithful(text).orElseThrow(() -> lossy(path, text)));
      default -> value.setStringValue(unicode(text, path));
    }
    return value.build();
  }

  private static FieldDescriptor known(Message.Builder builder, String key, JsonPath path) {
    Descriptor type = builder.getDescriptorForType();
    FieldDescriptor field = WrittenNames.field(type, key);
    if (field != null) {
      return field;
    }
    String others =
        type.getFields().isEmpty() ? ", which has none" : ", which has " + WrittenNames.all(type);
    String hint =
        WrittenNames.nearest(type, key).map(near -> ": did you mean " + near + "?").orElse(others);
    throw path.invalid("is not a field of " + type.getName() + hint);
  }

  private static FieldDescriptor kindNamed(
      Descriptor type, String noun, String name, JsonPath path) {
    FieldDescriptor kind = WrittenNames.field(type, name);
    if (kind == null) {
      throw path.invalid(
          String.format(
              "names the unknown %1$s %2$s: the %1$ss are %3$s",
              noun, Text.quote(name), WrittenNames.all(type)));
    }
    return kind;
  }

  private static void checkAlone(Message.Builder builder, FieldDescriptor field, JsonPath path) {
    OneofDescriptor choice = field.getRealContainingOneof();
    if (choice != null && builder.hasOneof(choice)) {
      String other = builder.getOneofFieldDescriptor(choice).getJsonName();
      throw path.invalid("cannot stand beside " + other + ": give only one of them");
    }
  }

  private static <K> K once(Set<K> given, K key, JsonPath path) {
    if (!given.add(key)) {
      throw path.invalid("is given twice");
    }
    return key;
  }

  private static String unicode(String text, JsonPath path) {
    if (!WrittenScalars.isUnicode(text)) {
      throw mismatch(path, "Unicode text", text);
    }
    return text;
  }

  private static FedstreamException mismatch(JsonPath path, String expected, String text) {
    return path.invalid("must be " + expected + ", but is " + Text.quote(text));
  }

  private static FedstreamException lossy(JsonPath path, String number) {
    return path.invalid(
        "is " + Text.quote(number) + ", which a 64-bit float would change: write it as a string");
  }
}
