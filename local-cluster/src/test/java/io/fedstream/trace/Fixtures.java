package io.fedstream.trace;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.protobuf.ByteString;
import io.fedstream.trace.proto.Feature;
import io.fedstream.trace.proto.SequenceExample;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import picocli.CommandLine;

/** Files that TensorFlow, clang and ml-compiler-opt made, and small corpora. */
final class Fixtures {
  static final Path FOLDER = Path.of("src/test/resources/trace").toAbsolutePath();

  private Fixtures() {}

  static JsonElement json(String name) throws IOException {
    return JsonParser.parseString(Files.readString(FOLDER.resolve(name)));
  }

  /** What a compiler's release does with each module at that level. */
  static JsonObject expected(String release, String level) throws IOException {
    JsonObject compilers = json("expected.json").getAsJsonObject().getAsJsonObject("compilers");
    return compilers.getAsJsonObject(release).getAsJsonObject(level);
  }

  static List<Long> longs(JsonElement array) {
    return array.getAsJsonArray().asList().stream().map(JsonElement::getAsLong).toList();
  }

  static List<String> strings(JsonElement array) {
    return array.getAsJsonArray().asList().stream().map(JsonElement::getAsString).toList();
  }

  /** Each integer list, with its steps joined. */
  static Map<String, List<Long>> integers(SequenceExample example) {
    Map<String, List<Long>> lists = new HashMap<>();
    for (var list : example.getFeatureLists().getByNameMap().entrySet()) {
      if (list.getValue().getSteps(0).hasIntegers()) {
        lists.put(
            list.getKey(),
            list.getValue().getStepsList().stream()
                .flatMap(step -> step.getIntegers().getValuesList().stream())
                .toList());
      }
    }
    return lists;
  }

  static Map<String, List<Long>> integers(JsonObject features) {
    Map<String, List<Long>> lists = new HashMap<>();
    features.asMap().forEach((name, values) -> lists.put(name, longs(values)));
    return lists;
  }

  static SequenceExample example(JsonElement json) {
    Steps steps = new Steps();
    for (var list : json.getAsJsonObject().getAsJsonObject("feature_lists").entrySet()) {
      JsonObject spec = list.getValue().getAsJsonObject();
      for (JsonElement step : spec.getAsJsonArray("steps")) {
        steps.add(Map.of(list.getKey(), feature(spec, step.getAsJsonArray())));
      }
    }
    SequenceExample.Builder example = steps.toExample().toBuilder();
    for (var entry : json.getAsJsonObject().getAsJsonObject("context").entrySet()) {
      JsonObject spec = entry.getValue().getAsJsonObject();
      example
          .getContextBuilder()
          .putByName(entry.getKey(), feature(spec, spec.getAsJsonArray("values")));
    }
    return example.build();
  }

  /** Each module's bitcode is its name, and its command is {@code -cc1}. */
  static void corpus(Path folder, String... modules) throws IOException {
    JsonArray names = new JsonArray();
    for (String module : modules) {
      names.add(module);
      Files.createDirectories(folder.resolve(module).getParent());
      Files.writeString(folder.resolve(module + ".bc"), module);
      Files.writeString(folder.resolve(module + ".cmd"), "-cc1");
    }
    Files.writeString(
        folder.resolve(Description.FILE), "{\"has_thinlto\": false, \"modules\": " + names + "}");
  }

  static TraceOptions options(Path corpus, Object... flags) {
    return CommandLine.populateCommand(
        new TraceOptions(),
        Stream.concat(Stream.of("--data_path", corpus), Stream.of(flags))
            .map(String::valueOf)
            .toArray(String[]::new));
  }

  private static Feature feature(JsonObject spec, JsonArray values) {
    Feature.Builder feature = Feature.newBuilder();
    switch (spec.get("type").getAsString()) {
      case "int64" -> feature.getIntegersBuilder().addAllValues(longs(values));
      case "float" ->
          feature
              .getFloatsBuilder()
              .addAllValues(values.asList().stream().map(JsonElement::getAsFloat).toList());
      default ->
          feature
              .getStringsBuilder()
              .addAllValues(
                  strings(values).stream()
                      .map(HexFormat.of()::parseHex)
                      .map(ByteString::copyFrom)
                      .toList());
    }
    return feature.build();
  }
}
