package io.fedstream.trace;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** A folder of modules, each with its bitcode and its command line. */
record Corpus(String folder, Description description, FlagEdits edits) implements Serializable {
  private static final int MAX_COMMAND_MIB = 1;
  private static final String INDEX_FLAG = "-fthinlto-index";
  private static final String MODULE_PATH = "{context.module_full_path}";
  private static final String INDEX_PATH = "{context.thinlto_full_path}";

  static Corpus open(Path folder, FlagEdits edits) {
    Description description = Description.read(folder);
    boolean commandsNameIndex = description.hasThinLto() && description.override() == null;
    return new Corpus(
        folder.toAbsolutePath().toString(),
        description,
        commandsNameIndex ? edits.replacing(INDEX_FLAG, INDEX_PATH) : edits);
  }

  /** Checks that the module's files are there, and that its command can be edited. */
  Runner.Input load(String name) {
    try {
      Path bitcode = existing(name + ".bc");
      Optional<Path> index =
          description.hasThinLto() ? Optional.of(existing(name + ".thinlto.bc")) : Optional.empty();
      return new Runner.Input(name, bitcode, index, arguments(name, bitcode, index));
    } catch (FedstreamException e) {
      throw invalid("module " + Text.quote(name) + ": " + e.getMessage());
    }
  }

  private List<String> arguments(String name, Path bitcode, Optional<Path> index) {
    UnaryOperator<String> expand =
        text ->
            text.replace(MODULE_PATH, bitcode.toString())
                .replace(INDEX_PATH, index.map(Path::toString).orElse(""));
    List<String> override = description.override();
    List<String> original =
        override == null ? recorded(name) : override.stream().map(expand).toList();
    List<String> arguments = new ArrayList<>(edits.edit(original, expand));
    arguments.addAll(List.of("-x", "ir", bitcode.toString()));
    if (index.isPresent()) {
      if (override != null) {
        arguments.add(INDEX_FLAG + "=" + index.get());
      }
      arguments.addAll(List.of("-mllvm", "-thinlto-assume-merged"));
    }
    edits.add().stream().map(expand).forEach(arguments::add);
    return List.copyOf(arguments);
  }

  private List<String> recorded(String name) {
    String command = CorpusFiles.text(Path.of(folder, name + ".cmd"), MAX_COMMAND_MIB);
    List<String> arguments = List.of(command.split("\0", -1));
    if (!arguments.get(0).equals("-cc1")) {
      throw invalid("its .cmd must hold arguments between NUL bytes, starting with -cc1");
    }
    return arguments;
  }

  private Path existing(String name) {
    Path file = Path.of(folder, name);
    var unused = CorpusFiles.size(file);
    return file;
  }
}
