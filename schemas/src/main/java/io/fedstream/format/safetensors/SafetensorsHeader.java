package io.fedstream.format.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import com.google.gson.stream.JsonWriter;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Specs;
import io.fedstream.proto.Code;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.StringReader;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * The JSON header of a safetensors file. Offsets count from the end of the header.
 *
 * <pre>
 * {"__metadata__": {...}, "w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
 * </pre>
 */
final class SafetensorsHeader {
  static final String METADATA = "__metadata__";

  private static final String DTYPE = "dtype";
  private static final String SHAPE = "shape";
  private static final String OFFSETS = "data_offsets";

  private static final Map<DType, String> CODES =
      new EnumMap<>(
          Map.ofEntries(
              Map.entry(DType.FLOAT16, "F16"),
              Map.entry(DType.BFLOAT16, "BF16"),
              Map.entry(DType.FLOAT32, "F32"),
              Map.entry(DType.FLOAT64, "F64"),
              Map.entry(DType.INT8, "I8"),
              Map.entry(DType.INT16, "I16"),
              Map.entry(DType.INT32, "I32"),
              Map.entry(DType.INT64, "I64"),
              Map.entry(DType.UINT8, "U8"),
              Map.entry(DType.UINT16, "U16"),
              Map.entry(DType.UINT32, "U32"),
              Map.entry(DType.UINT64, "U64"),
              Map.entry(DType.BOOL, "BOOL"),
              Map.entry(DType.COMPLEX64, "C64"),
              Map.entry(DType.FLOAT8_E4M3FN, "F8_E4M3"),
              Map.entry(DType.FLOAT8_E5M2, "F8_E5M2")));

  // Without the 8-bit floats: old manifests hold these words, and a replay must repeat them.
  private static final String LISTED =
      "F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, BOOL, C64";

  // Many releases of the transformers library refuse a file without this.
  private static final Map<String, String> USUAL_METADATA = Map.of("format", "pt");

  record Entry(TensorSpec spec, long begin) {}

  private SafetensorsHeader() {}

  static boolean supports(DType dtype) {
    return CODES.containsKey(dtype);
  }

  static FedstreamException damaged(String clause) {
    return new FedstreamException(Code.DATA_LOSS, "the safetensors file is damaged: " + clause);
  }

  static List<Entry> parse(byte[] header) {
    try {
      String text = UTF_8.newDecoder().decode(ByteBuffer.wrap(header)).toString();
      JsonReader json = new JsonReader(new StringReader(text));
      json.setStrictness(Strictness.STRICT);
      List<Entry> entries = readEntries(json);
      if (json.peek() != JsonToken.END_DOCUMENT) {
        throw damaged("its header goes on after the JSON object");
      }
      return entries;
    } catch (CharacterCodingException e) {
      throw damaged("its header is not UTF-8");
    } catch (IOException e) {
      throw damaged("its header is not valid JSON");
    }
  }

  /** What is no string is left out: the format allows none, and the tensors are read anyway. */
  static Map<String, String> metadata(byte[] header) {
    Map<String, String> metadata = new TreeMap<>();
    try (JsonReader json = new JsonReader(new StringReader(new String(header, UTF_8)))) {
      json.beginObject();
      while (json.hasNext()) {
        if (json.nextName().equals(METADATA) && json.peek() == JsonToken.BEGIN_OBJECT) {
          readStrings(json, metadata);
        } else {
          json.skipValue();
        }
      }
    } catch (IOException | IllegalStateException e) {
      throw damaged("its header is not a JSON object");
    }
    return metadata;
  }

  private static void readStrings(JsonReader json, Map<String, String> strings) throws IOException {
    json.beginObject();
    while (json.hasNext()) {
      Limits.checkRoom("metadata keys", strings.size(), Limits.MAX_METADATA_KEYS);
      String key = json.nextName();
      if (json.peek() == JsonToken.STRING) {
        strings.put(key, json.nextString());
      } else {
        json.skipValue();
      }
    }
    json.endObject();
  }

  private static List<Entry> readEntries(JsonReader json) throws IOException {
    if (json.peek() != JsonToken.BEGIN_OBJECT) {
      throw damaged("its header is not a JSON object");
    }
    Map<String, Entry> entries = new LinkedHashMap<>();
    json.beginObject();
    while (json.hasNext()) {
      String name = json.nextName();
      if (name.equals(METADATA)) {
        json.skipValue();
        continue;
      }
      Limits.checkRoom("tensors", entries.size(), Limits.MAX_TENSORS);
      Specs.checkName(name);
      if (entries.put(name, readEntry(name, json)) != null) {
        throw damaged(Specs.label(name) + " is listed twice");
      }
    }
    json.endObject();
    return List.copyOf(entries.values());
  }

  private static Entry readEntry(String name, JsonReader json) throws IOException {
    if (json.peek() != JsonToken.BEGIN_OBJECT) {
      throw damaged("the entry of " + Specs.label(name) + " is not a JSON object");
    }
    DType dtype = null;
    List<Long> shape = null;
    List<Long> offsets = null;
    json.beginObject();
    while (json.hasNext()) {
      switch (json.nextName()) {
        case DTYPE -> dtype = readDtype(name, json);
        case SHAPE -> shape = readNumbers(name, SHAPE, json);
        case OFFSETS -> offsets = readNumbers(name, OFFSETS, json);
        default -> json.skipValue();
      }
    }
    json.endObject();
    if (dtype == null || shape == null || offsets == null) {
      throw invalid(name, dtype == null ? DTYPE : shape == null ? SHAPE : OFFSETS);
    }
    return entry(new TensorSpec(name, dtype, Specs.shape(name, shape)), offsets);
  }

  private static Entry entry(TensorSpec spec, List<Long> offsets) {
    if (offsets.size() != 2 || offsets.get(0) < 0 || offsets.get(1) < offsets.get(0)) {
      throw invalid(spec.name(), OFFSETS);
    }
    long size = offsets.get(1) - offsets.get(0);
    if (size != spec.byteSize()) {
      throw damaged(
          String.format(
              "%s is %s %s and needs %s bytes, but its data_offsets span %s",
              Specs.label(spec.name()), spec.dtype(), spec.shape(), spec.byteSize(), size));
    }
    return new Entry(spec, offsets.get(0));
  }

  private static DType readDtype(String name, JsonReader json) throws IOException {
    if (json.peek() != JsonToken.STRING) {
      throw invalid(name, DTYPE);
    }
    String code = json.nextString();
    for (Map.Entry<DType, String> known : CODES.entrySet()) {
      if (known.getValue().equals(code)) {
        return known.getKey();
      }
    }
    throw FedstreamException.invalid(
        String.format(
            "%s has the unsupported dtype %s: the safetensors dtypes that work are %s",
            Specs.label(name), Text.quote(code), LISTED));
  }

  private static List<Long> readNumbers(String name, String key, JsonReader json)
      throws IOException {
    if (json.peek() != JsonToken.BEGIN_ARRAY) {
      throw invalid(name, key);
    }
    List<Long> numbers = new ArrayList<>();
    json.beginArray();
    while (json.hasNext()) {
      Limits.checkRoom("numbers in a tensor's " + key, numbers.size(), Limits.MAX_RANK);
      if (json.peek() != JsonToken.NUMBER) {
        throw invalid(name, key);
      }
      try {
        numbers.add(Long.parseLong(json.nextString()));
      } catch (NumberFormatException e) {
        throw invalid(name, key);
      }
    }
    json.endArray();
    return numbers;
  }

  private static FedstreamException invalid(String name, String key) {
    return damaged(Specs.label(name) + " has no valid " + key);
  }

  static byte[] print(List<Entry> entries, Map<String, String> metadata) {
    StringWriter text = new StringWriter();
    try (JsonWriter json = new JsonWriter(text)) {
      json.beginObject();
      json.name(METADATA).beginObject();
      for (Map.Entry<String, String> note :
          new TreeMap<>(metadata.isEmpty() ? USUAL_METADATA : metadata).entrySet()) {
        json.name(note.getKey()).value(note.getValue());
      }
      json.endObject();
      for (Entry entry : entries) {
        printEntry(entry, json);
      }
      json.endObject();
    } catch (IOException e) {
      throw new IllegalStateException("writing to memory does no I/O", e);
    }
    return text.toString().getBytes(UTF_8);
  }

  private static void printEntry(Entry entry, JsonWriter json) throws IOException {
    TensorSpec spec = entry.spec();
    json.name(spec.name()).beginObject();
    json.name(DTYPE).value(CODES.get(spec.dtype()));
    json.name(SHAPE).beginArray();
    for (long dimension : spec.shape().dimensions()) {
      json.value(dimension);
    }
    json.endArray();
    json.name(OFFSETS).beginArray().value(entry.begin()).value(entry.begin() + spec.byteSize());
    json.endArray().endObject();
  }
}
