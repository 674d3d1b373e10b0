package io.fedstream.cli.files;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.render.Terminal;
import io.fedstream.output.Destination;
import io.fedstream.tensor.Bytes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.commons.io.file.PathUtils;

/**
 * A folder that {@code from_pretrained} loads: new weights, with an input's configuration and
 * tokenizer. What is in their way moves into a subfolder, so nothing is overwritten.
 */
public final class OutputFolder {
  private static final String REPLACED = "replaced-";

  /** Weights in any form, their indexes, and the state of a training run. */
  private static final Pattern STALE =
      Pattern.compile(
          ".*\\.(safetensors|bin|pth?|ckpt|tar|h5|keras|msgpack|onnx|onnx_data|gguf|ot|tflite|np[yz]"
              + "|pkl|distcp)|.*\\.index(\\..+)?\\.json|trainer_state\\.json|events\\.out\\..*",
          Pattern.CASE_INSENSITIVE);

  /** What the libraries load. Anything else may be the site's own, such as its data. */
  private static final Pattern LOADED =
      Pattern.compile(
          "(.+_)?config\\.json|config_sentence_transformers\\.json|(modules|model_index|special_tokens_map|added_tokens|normalizer|tekken)\\.json"
              + "|(tokenizer|spiece|sentencepiece|source|target)(\\.bpe)?\\.(json|model|spm)(\\.v[0-9]+)?|.+\\.tiktoken"
              + "|(.+[-_])?vocab\\.(json|txt)|merges\\.txt|bpe\\.codes|chat_template\\.json|.+\\.jinja"
              + "|(modeling|configuration|tokenization|processing|image_processing|feature_extraction)_.+\\.py"
              + "|licen[cs]e(\\.(txt|md))?|readme\\.md",
          Pattern.CASE_INSENSITIVE);

  private static final int NAMED_FILES = 5;

  private final List<Path> leftOut = new ArrayList<>();
  private final Path path;
  private final Terminal terminal;

  /** Checks at once, before any long work, that the folder can be written. */
  public OutputFolder(Path path, Terminal terminal) {
    this.path = path;
    this.terminal = terminal;
    if (Files.exists(path) && !Files.isDirectory(path)) {
      throw cannotWrite("it is a file, and its name does not end in a format's extension");
    }
    if (!Files.isWritable(home())) {
      throw cannotWrite(
          Files.isDirectory(home()) ? "permission denied" : "its folder does not exist");
    }
  }

  public void write(Bytes safetensors, ModelFolder like) {
    Path draft = home().resolve(".fedstream-" + UUID.randomUUID());
    try {
      Files.createDirectory(draft);
      try {
        new OutputFile(draft.resolve(like.singleFileName())).write(safetensors::writeTo);
        carryOver(like.path(), draft);
        noteLeftOut();
        if (Files.exists(path)) {
          merge(draft);
        } else {
          Files.move(draft, path);
        }
      } finally {
        if (Files.exists(draft)) {
          PathUtils.deleteDirectory(draft);
        }
      }
    } catch (IOException e) {
      throw cannotWrite(Text.printable(String.valueOf(e.getMessage())));
    }
  }

  private Path home() {
    return Files.isDirectory(path)
        ? path
        : Objects.requireNonNull(path.toAbsolutePath().getParent());
  }

  private void carryOver(Path source, Path draft) throws IOException {
    for (String name : ModelFolder.names(source)) {
      Path file = source.resolve(name);
      if (!Files.isDirectory(file) || name.startsWith(".") || name.startsWith(REPLACED)) {
        copyIfLoaded(file, draft);
      } else if (ModelFolder.names(file).stream().anyMatch(STALE.asMatchPredicate())) {
        terminal.note(
            "left out " + Text.printable(file.toString()) + ", which has weights of its own");
      } else if (!Files.exists(path) || !Files.isSameFile(file, path)) {
        for (String inner : ModelFolder.names(file)) {
          copyIfLoaded(file.resolve(inner), draft.resolve(name));
        }
      }
    }
  }

  private void noteLeftOut() {
    if (!leftOut.isEmpty()) {
      terminal.note(
          "left out "
              + leftOut.size()
              + " file(s) that from_pretrained does not need: "
              + leftOut.stream()
                  .limit(NAMED_FILES)
                  .map(file -> Text.printable(file.toString()))
                  .collect(Collectors.joining(", ")));
    }
  }

  private void copyIfLoaded(Path file, Path folder) throws IOException {
    String name = String.valueOf(file.getFileName());
    if (!Files.isRegularFile(file) || name.startsWith(".") || STALE.matcher(name).matches()) {
      return;
    }
    if (LOADED.matcher(name).matches()) {
      Bytes content = Bytes.of(file);
      new OutputFile(Files.createDirectories(folder).resolve(name)).write(content::writeTo);
    } else {
      leftOut.add(file);
    }
  }

  private void merge(Path draft) throws IOException {
    List<String> fresh = new ArrayList<>(ModelFolder.names(draft));
    List<String> inTheWay = new ArrayList<>();
    for (String name : ModelFolder.names(path)) {
      if (fresh.contains(name) && isSame(draft.resolve(name), path.resolve(name))) {
        fresh.remove(name);
      } else if (fresh.contains(name) || ModelFolder.isLoaded(name)) {
        inTheWay.add(name);
      }
    }
    if (!inTheWay.isEmpty()) {
      int number = 1;
      while (Files.exists(path.resolve(REPLACED + number), LinkOption.NOFOLLOW_LINKS)) {
        number++;
      }
      Path replaced = Files.createDirectory(path.resolve(REPLACED + number));
      for (String name : inTheWay) {
        Files.move(path.resolve(name), replaced.resolve(name));
      }
      terminal.note("moved the folder's earlier model to " + Text.printable(replaced.toString()));
    }
    for (String name : fresh) {
      Files.move(draft.resolve(name), path.resolve(name));
    }
  }

  private static boolean isSame(Path one, Path other) throws IOException {
    if (Files.isDirectory(one) && Files.isDirectory(other)) {
      return PathUtils.directoryAndFileContentEquals(one, other);
    }
    return Files.isRegularFile(one) && Files.isRegularFile(other) && Files.mismatch(one, other) < 0;
  }

  private FedstreamException cannotWrite(String reason) {
    return Destination.cannotWrite(path, reason);
  }
}
