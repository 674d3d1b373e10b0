package io.fedstream.cli.files;

import static io.fedstream.FedstreamException.invalid;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Formats;
import io.fedstream.format.NamedTensors;
import io.fedstream.format.torch.TorchFile;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A model as {@code save_pretrained} writes it: one file of weights, or shards with an index.
 *
 * @param weights the name of the file or of the index, which need not exist if all shards do
 */
public record ModelFolder(Path path, String weights) {
  private static final String ADAPTER_CONFIG = "adapter_config.json";
  private static final String INDEX = ".index.json";
  private static final Pattern SHARD =
      Pattern.compile("(.+)-([0-9]{5,6})-of-([0-9]{5,6})(\\.(?:safetensors|bin|pth?))");
  private static final Pattern WEIGHTS =
      Pattern.compile(
          "[^.].*\\.safetensors|.*(pytorch|adapter)_model.*\\.bin|.+\\.(safetensors|bin)\\.index(\\..+)?\\.json");

  /** In the order in which {@code from_pretrained} looks for them. */
  private static final List<String> USUAL =
      Stream.of(
              "adapter_model.safetensors",
              "adapter_model.bin",
              "model.safetensors",
              "pytorch_model.bin",
              "diffusion_pytorch_model.safetensors",
              "diffusion_pytorch_model.bin")
          .flatMap(name -> Stream.of(name, name + INDEX))
          .toList();

  /** Empty unless the path is a folder or an index. Fails if it leads to no one model. */
  public static Optional<ModelFolder> of(Path path) {
    if (Files.isRegularFile(path) && isIndex(name(path))) {
      return Optional.of(new ModelFolder(parent(path), name(path)));
    }
    if (!Files.isDirectory(path)) {
      return Optional.empty();
    }
    List<String> found =
        names(path).stream()
            .filter(WEIGHTS.asMatchPredicate())
            .map(ModelFolder::wholeOf)
            .distinct()
            .toList();
    List<String> usual = USUAL.stream().filter(found::contains).toList();
    List<String> choice = usual.isEmpty() ? found : usual;
    if (choice.isEmpty()) {
      throw refusal(
          path,
          "the directory has no model.safetensors, pytorch_model.bin, adapter or index of shards");
    }
    String first = choice.get(0);
    String last = choice.get(choice.size() - 1);
    if (usual.isEmpty() ? choice.size() > 1 : isAdapter(first) != isAdapter(last)) {
      throw refusal(
          path,
          "the directory has both "
              + Text.quote(first)
              + " and "
              + Text.quote(last)
              + ", so name the one that you mean");
    }
    return Optional.of(new ModelFolder(path, first));
  }

  /** Half a model would pass for a whole one, since the other sites have the same half. */
  static void refuseLooseShard(Path file) {
    Matcher shard = SHARD.matcher(name(file));
    if (shard.matches() ? Integer.parseInt(shard.group(3)) > 1 : isListedAsShard(file)) {
      throw refusal(
          file,
          "the file is one shard of a model, so name its folder, "
              + Text.quote(parent(file).toString())
              + ", or its index instead");
    }
  }

  /** Whether {@code from_pretrained} may take a file of that name for a model or a part of one. */
  static boolean isLoaded(String name) {
    return USUAL.contains(wholeOf(name)) || name.equals(ADAPTER_CONFIG);
  }

  public static List<String> names(Path folder) {
    try (Stream<Path> files = Files.list(folder)) {
      return files.map(ModelFolder::name).sorted().toList();
    } catch (IOException | UncheckedIOException e) {
      throw new FedstreamException(
          Code.UNAVAILABLE, "cannot list " + Text.quote(folder.toString()), e);
    }
  }

  /** What {@code from_pretrained} expects these weights to be called as one safetensors file. */
  String singleFileName() {
    String stem = weights.substring(0, Math.max(0, weights.indexOf('.')));
    return (stem.matches("adapter_model|diffusion_pytorch_model") ? stem : "model")
        + ".safetensors";
  }

  /** The settings that scale a LoRA adapter. Adapters that differ in them cannot be averaged. */
  public JsonObject adapterScale() {
    JsonObject scale = new JsonObject();
    if (isAdapter(weights) && Files.exists(path.resolve(ADAPTER_CONFIG))) {
      JsonObject config = json(path.resolve(ADAPTER_CONFIG));
      for (String key : List.of("lora_alpha", "alpha_pattern", "use_rslora")) {
        JsonElement value = config.get(key);
        if (value != null && !value.toString().matches("null|false|\\{}")) {
          scale.add(key, value);
        }
      }
    }
    return scale;
  }

  /** The tensors are in the order of their names, so that the sharding makes no difference. */
  NamedTensors read() {
    Map<String, String> listed = listed();
    Map<String, Tensor> tensors = new TreeMap<>();
    Map<String, String> metadata = new TreeMap<>();
    Map<String, String> ties = new LinkedHashMap<>();
    for (String shard : shards(listed)) {
      NamedTensors part = readShard(shard);
      for (Map.Entry<String, Tensor> tensor : part.entrySet()) {
        Limits.checkRoom("tensors", tensors.size(), Limits.MAX_TENSORS);
        if (tensors.put(tensor.getKey(), tensor.getValue()) != null) {
          throw invalid("tensor " + Text.quote(tensor.getKey()) + " is in two shards");
        }
      }
      part.metadata().forEach(metadata::putIfAbsent);
      ties.putAll(part.ties());
    }
    for (String tensor : listed.keySet()) {
      if (!tensors.containsKey(tensor)) {
        String shard = Text.quote(Objects.requireNonNull(listed.get(tensor)));
        throw invalid(
            "the index lists tensor " + Text.quote(tensor) + ", but " + shard + " lacks it");
      }
    }
    return new NamedTensors(tensors, () -> metadata, ties);
  }

  private NamedTensors readShard(String shard) {
    Bytes file = Bytes.of(path.resolve(shard));
    try {
      return TorchFile.resembles(file)
          ? TorchFile.read(file)
          : NamedTensors.of(Formats.detect(file).read(file));
    } catch (FedstreamException e) {
      throw InputFile.about(Path.of(shard), e);
    }
  }

  private List<String> shards(Map<String, String> listed) {
    if (!isIndex(weights)) {
      return List.of(weights);
    }
    List<String> shards = new ArrayList<>(new TreeSet<>(listed.values()));
    if (shards.isEmpty()) {
      names(path).stream().filter(name -> wholeOf(name).equals(weights)).forEach(shards::add);
      for (String name : shards) {
        Matcher shard = SHARD.matcher(name);
        if (!shard.matches() || Integer.parseInt(shard.group(3)) != shards.size()) {
          throw invalid(
              "there is no index, and the shards beside "
                  + Text.quote(name)
                  + " are not one whole set");
        }
      }
    }
    Limits.check("the number of shards", shards.size(), Limits.MAX_SHARDS);
    return shards;
  }

  /**
   * The index's shard for each tensor. Links are followed, since the Hub's cache consists of them.
   */
  private Map<String, String> listed() {
    Map<String, String> listed = new LinkedHashMap<>();
    if (!isIndex(weights) || !Files.exists(path.resolve(weights))) {
      return listed;
    }
    if (!(json(path.resolve(weights)).get("weight_map") instanceof JsonObject map)
        || map.isEmpty()) {
      throw invalid("the index " + Text.quote(weights) + " has no weight_map");
    }
    for (Map.Entry<String, JsonElement> entry : map.entrySet()) {
      String shard = entry.getValue().isJsonPrimitive() ? entry.getValue().getAsString() : "";
      if (shard.isEmpty()
          || shard.startsWith("/")
          || shard.contains("\0")
          || ("/" + shard + "/").contains("/../")) {
        throw invalid(
            "the index names the shard "
                + Text.quote(shard)
                + ", which is not a file inside its folder");
      }
      listed.put(entry.getKey(), shard);
    }
    return listed;
  }

  private static boolean isListedAsShard(Path file) {
    try {
      return Files.isRegularFile(file)
          && USUAL.stream()
              .filter(ModelFolder::isIndex)
              .map(index -> new TreeSet<>(new ModelFolder(parent(file), index).listed().values()))
              .anyMatch(shards -> shards.size() > 1 && shards.contains(name(file)));
    } catch (FedstreamException noIndex) {
      return false;
    }
  }

  private static JsonObject json(Path file) {
    Bytes bytes = Bytes.of(file);
    Limits.check("the size of " + Text.quote(name(file)), bytes.size(), Limits.MAX_HEADER_BYTES);
    try {
      return JsonParser.parseString(new String(bytes.toArray(), UTF_8)).getAsJsonObject();
    } catch (JsonParseException | IllegalStateException e) {
      throw invalid(Text.quote(file.toString()) + " is not a JSON object");
    }
  }

  /** A shard stands for its index. */
  private static String wholeOf(String name) {
    Matcher shard = SHARD.matcher(name);
    return shard.matches() ? shard.group(1) + shard.group(4) + INDEX : name;
  }

  private static boolean isIndex(String name) {
    return name.toLowerCase(Locale.ROOT).matches(".*\\.index(\\.[^.]+)?\\.json");
  }

  private static boolean isAdapter(String name) {
    return name.startsWith("adapter_model");
  }

  private static String name(Path file) {
    return String.valueOf(file.getFileName());
  }

  private static Path parent(Path file) {
    return Objects.requireNonNullElse(file.getParent(), Path.of("."));
  }

  private static FedstreamException refusal(Path path, String sentence) {
    return InputFile.about(path, invalid(sentence));
  }
}
