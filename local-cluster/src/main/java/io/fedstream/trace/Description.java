package io.fedstream.trace;

import static io.fedstream.Text.quote;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import io.fedstream.FedstreamException;
import java.io.IOException;
import java.io.Serializable;
import java.io.StringReader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A corpus's {@code corpus_description.json}. Its names are distinct and stay in the corpus. */
record Description(List<String> modules, boolean hasThinLto, @Nullable List<String> override)
    implements Serializable {
  static final String FILE = "corpus_description.json";

  private static final int MAX_MIB = 16;
  private static final String OVERRIDE = "global_command_override";
  private static final Pattern PLACE = Pattern.compile(" at line \\d+ column \\d+ path \\S+");

  static Description read(Path corpus) {
    JsonObject json = parse(CorpusFiles.text(corpus.resolve(FILE), MAX_MIB));
    List<String> modules = strings(json, "modules");
    if (modules.isEmpty()) {
      throw refusal("'modules' is empty");
    }
    Set<Path> seen = new HashSet<>();
    for (String name : modules) {
      checkName(name);
      if (!seen.add(Path.of(name).normalize())) {
        throw refusal("module " + quote(name) + " is listed twice");
      }
    }
    JsonElement thinLto = json.get("has_thinlto");
    if (thinLto == null
        || !thinLto.isJsonPrimitive()
        || !thinLto.getAsJsonPrimitive().isBoolean()) {
      throw refusal("'has_thinlto' must be true or false");
    }
    List<String> override = json.has(OVERRIDE) ? strings(json, OVERRIDE) : null;
    if (List.of("<UNSPECIFIED>").equals(override)) {
      throw refusal(quote(OVERRIDE) + " is still <UNSPECIFIED>: fill in the compiler's arguments");
    }
    return new Description(modules, thinLto.getAsBoolean(), override);
  }

  private static JsonObject parse(String text) {
    try (JsonReader reader = new JsonReader(new StringReader(text))) {
      reader.setStrictness(Strictness.STRICT);
      JsonElement json = JsonParser.parseReader(reader);
      var unused = reader.peek(); // Throws if anything follows.
      if (!json.isJsonObject()) {
        throw refusal("it must be a JSON object");
      }
      return json.getAsJsonObject();
    } catch (IOException | JsonParseException e) {
      Matcher place = PLACE.matcher(String.valueOf(e.getMessage()));
      throw refusal("it is not valid JSON" + (place.find() ? place.group() : ""));
    }
  }

  private static List<String> strings(JsonObject json, String key) {
    JsonElement list = json.get(key);
    if (list == null || !list.isJsonArray()) {
      throw refusal(quote(key) + " must be a list of strings");
    }
    List<String> strings = new ArrayList<>();
    for (JsonElement entry : list.getAsJsonArray()) {
      if (!entry.isJsonPrimitive() || !entry.getAsJsonPrimitive().isString()) {
        throw refusal(quote(key) + " holds " + quote(entry.toString()) + ", which is no string");
      }
      strings.add(entry.getAsString());
    }
    return strings;
  }

  private static void checkName(String name) {
    String module = "module " + quote(name);
    if (name.isEmpty() || name.codePoints().anyMatch(Description::isUnprintable)) {
      throw refusal(module + " must have a name of printable characters");
    }
    if (name.startsWith("/")) {
      throw refusal(module + " is absolute, but must be relative to the corpus");
    }
    if (("/" + name + "/").contains("/../")) {
      throw refusal(module + " has '..' in its name");
    }
  }

  private static boolean isUnprintable(int codePoint) {
    int type = Character.getType(codePoint);
    return type == Character.CONTROL || type == Character.SURROGATE;
  }

  private static FedstreamException refusal(String problem) {
    return FedstreamException.invalid(FILE + ": " + problem);
  }
}
