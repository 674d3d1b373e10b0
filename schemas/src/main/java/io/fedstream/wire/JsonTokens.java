package io.fedstream.wire;

import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.tensor.Limits;
import java.io.EOFException;
import java.io.IOException;
import java.io.StringReader;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.function.IOBiConsumer;
import org.apache.commons.io.function.IOConsumer;

/**
 * Walks one JSON value, and words a fault in its syntax by path, line and column. A visitor
 * consumes the value at the path that it is given.
 */
final class JsonTokens {
  /** Several times what a Start of 100,000 tensors has. */
  static final int MAX_VALUES = 2_000_000;

  private static final Pattern POSITION = Pattern.compile(" at line (\\d+) column (\\d+)");
  private static final int CONTEXT = 16;
  private static final List<Map.Entry<Pattern, String>> ADVICE =
      List.of(
          Map.entry(Pattern.compile("[“”„‘’']"), "only straight double quotes"),
          Map.entry(Pattern.compile(", ?[]}]"), "no comma before a closing bracket"),
          Map.entry(Pattern.compile("(^| )(/[/*]|#)"), "no comments"),
          Map.entry(Pattern.compile("\\b(None|NaN|Infinity)\\b"), "no None, NaN or Infinity"));

  private final String json;
  private final JsonReader reader;
  private JsonPath current = JsonPath.ROOT;
  private int values;

  JsonTokens(String json) {
    this.json = json;
    reader = new JsonReader(new StringReader(json));
    // Beyond the standard, this takes only what has one meaning: True, and a line break in a
    // string.
    reader.setStrictness(Strictness.LEGACY_STRICT);
  }

  /** Visits the one value that the text must hold. */
  void document(JsonPath root, IOConsumer<JsonPath> visitor) {
    current = root;
    try {
      visitor.accept(root);
    } catch (EOFException e) {
      throw current.invalid("is not valid JSON: it ends too early");
    } catch (IOException e) {
      throw current.invalid("is not valid JSON: " + unexpectedText());
    }
    try {
      var unused = reader.peek(); // It throws at anything but the end.
    } catch (IOException e) {
      throw FedstreamException.invalid(
          "there is more text after the JSON value: " + unexpectedText());
    }
  }

  JsonToken peek() throws IOException {
    return reader.peek();
  }

  void object(JsonPath path, IOBiConsumer<String, JsonPath> visitor) throws IOException {
    expect(JsonToken.BEGIN_OBJECT, path, "an object in { }");
    reader.beginObject();
    while (reader.hasNext()) {
      String key = reader.nextName();
      visitor.accept(key, enter(path.child(key)));
      current = path;
    }
    reader.endObject();
  }

  void list(JsonPath path, IOConsumer<JsonPath> visitor) throws IOException {
    expect(JsonToken.BEGIN_ARRAY, path, "a list in [ ]");
    reader.beginArray();
    for (int i = 0; reader.hasNext(); i++) {
      visitor.accept(enter(path.element(i)));
      current = path;
    }
    reader.endArray();
  }

  /** The text of a string, number or boolean, as it was written. */
  String scalar(JsonPath path, String expected) throws IOException {
    return switch (peek()) {
      case STRING, NUMBER -> reader.nextString();
      case BOOLEAN -> String.valueOf(reader.nextBoolean());
      default -> throw mismatch(path, expected);
    };
  }

  /** Consumes a null, if one comes next. */
  boolean skipNull() throws IOException {
    boolean isNull = peek() == JsonToken.NULL;
    if (isNull) {
      reader.nextNull();
    }
    return isNull;
  }

  void skipValue() throws IOException {
    reader.skipValue();
  }

  private JsonPath enter(JsonPath path) {
    Limits.checkRoom("values in the JSON", values++, MAX_VALUES);
    current = path;
    return path;
  }

  private void expect(JsonToken token, JsonPath path, String expected) throws IOException {
    if (peek() != token) {
      throw mismatch(path, expected);
    }
  }

  private FedstreamException mismatch(JsonPath path, String expected) throws IOException {
    String found =
        switch (peek()) {
          case BEGIN_OBJECT -> "an object";
          case BEGIN_ARRAY -> "a list";
          case NULL -> "null";
          default -> Text.quote(scalar(path, expected));
        };
    return path.invalid("must be " + expected + ", but is " + found);
  }

  /** Gson tells where it stopped only in words. That is at the fault, or just after it. */
  private String unexpectedText() {
    Matcher position = POSITION.matcher(reader.toString());
    if (!position.find()) {
      return "unexpected text";
    }
    int lineStart = 0;
    for (int line = Integer.parseInt(position.group(1)); line > 1; line--) {
      lineStart = json.indexOf('\n', lineStart) + 1;
    }
    int at = Math.min(json.length(), lineStart + Integer.parseInt(position.group(2)) - 1);
    String near =
        json.substring(Math.max(0, at - CONTEXT), Math.min(json.length(), at + CONTEXT))
            .replaceAll("\\s+", " ")
            .strip();
    String advice =
        ADVICE.stream()
            .filter(entry -> entry.getKey().matcher(near).find())
            .map(entry -> " (JSON takes " + entry.getValue() + ")")
            .findFirst()
            .orElse("");
    return "unexpected text" + position.group() + ", near " + Text.quote(near) + advice;
  }
}
