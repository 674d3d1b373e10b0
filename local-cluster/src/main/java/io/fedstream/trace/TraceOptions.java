package io.fedstream.trace;

import static io.fedstream.FedstreamException.invalid;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/** The flags of a trace, named as in ml-compiler-opt's {@code generate_default_trace}. */
public final class TraceOptions {
  private static final int MAX_WORKERS = 256;
  private static final int MAX_TIMEOUT_SECONDS = 86_400;

  @Option(names = "--data_path", required = true, paramLabel = "DIR", description = "The corpus.")
  Path corpus = Path.of("");

  @Option(
      names = "--output_path",
      paramLabel = "FILE",
      description = "Gets the SequenceExamples, as TFRecord.")
  @Nullable Path records;

  @Option(
      names = "--output_performance_path",
      paramLabel = "FILE",
      description = "Gets each record's module, key and sizes, as CSV.")
  @Nullable Path performance;

  @Option(names = "--keys_file", paramLabel = "FILE", description = "Gets each record's key.")
  @Nullable Path keys;

  @Option(
      names = "--clang_path",
      paramLabel = "PROGRAM",
      description = "The clang that made the corpus. Default: clang-22.")
  String clang = "clang-22";

  @Option(names = "--launcher_path", paramLabel = "PROGRAM", description = "Runs clang.")
  @Nullable String launcher;

  @Option(
      names = "--llvm_size_path",
      paramLabel = "PROGRAM",
      description = "Measures objects. ELF needs none.")
  @Nullable String sizeTool;

  @Option(
      names = "--num_workers",
      paramLabel = "N",
      description =
          "Parallel compilations. Default: the CPU count, or the parallelism of flink run.")
  @Nullable Integer workers;

  @Option(
      names = "--compilation_timeout",
      paramLabel = "SECONDS",
      description = "For each child process. Default: 60.")
  double timeoutSeconds = 60;

  @Option(
      names = "--module_filter",
      paramLabel = "REGEX",
      converter = Regex.class,
      description = "Keeps the modules whose name starts with a match.")
  Pattern moduleFilter = Pattern.compile("");

  @Option(
      names = "--key_filter",
      paramLabel = "REGEX",
      converter = Regex.class,
      description = "Keeps the results whose key starts with a match.")
  Pattern keyFilter = Pattern.compile("");

  @Option(
      names = "--sampling_rate",
      paramLabel = "SHARE",
      description = "The share of modules to trace. Default: 1.")
  double samplingRate = 1;

  @Option(names = "--seed", paramLabel = "N", description = "Of the sampling. Default: 0.")
  long seed;

  @Option(
      names = "--additional_flags",
      paramLabel = "FLAG",
      description = "Is added to each command. Repeatable.")
  List<String> add = new ArrayList<>();

  @Option(
      names = "--delete_flags",
      paramLabel = "FLAG",
      description =
          "Is deleted from each command, with its value. Repeatable. Default: -split-dwarf-file,"
              + " -split-dwarf-output and --warning-suppression-mappings.")
  List<String> delete =
      List.of("-split-dwarf-file", "-split-dwarf-output", "--warning-suppression-mappings");

  @Option(
      names = "--replace_flags",
      paramLabel = "FLAG=VALUE",
      description = "Gets that value in each command. Repeatable.")
  Map<String, String> replace = new LinkedHashMap<>();

  @Option(
      names = "--explicit_temps_dir",
      paramLabel = "DIR",
      description = "Keeps each module's object and stderr there.")
  @Nullable Path keepIn;

  @Option(names = "--policy_path", hidden = true)
  String policy = "";

  @Option(
      names = {"--gin_files", "--gin_bindings"},
      hidden = true)
  List<String> gin = new ArrayList<>();

  // Upstream's flag silences TensorFlow inside the compiler, and a stock clang has none.
  @Option(
      names = {"--quiet", "--noquiet"},
      hidden = true)
  boolean quiet;

  static final class Regex implements ITypeConverter<Pattern> {
    @Override
    public Pattern convert(String text) {
      try {
        return Pattern.compile(text);
      } catch (PatternSyntaxException e) {
        throw new TypeConversionException("it is no regular expression: " + e.getDescription());
      }
    }
  }

  /** The number asked for, or else {@code otherwise}. */
  public int workers(int otherwise) {
    return workers == null ? Math.min(otherwise, MAX_WORKERS) : workers;
  }

  void check() {
    if (!policy.isEmpty()) {
      throw invalid("--policy_path is not supported, since a stock clang cannot load a policy");
    }
    if (!gin.isEmpty()) {
      throw invalid("gin settings are plain flags here, such as --clang_path and --delete_flags");
    }
    if (workers != null && (workers < 1 || workers > MAX_WORKERS)) {
      throw invalid("--num_workers must be from 1 to " + MAX_WORKERS + ", not " + workers);
    }
    if (!(timeoutSeconds > 0 && timeoutSeconds <= MAX_TIMEOUT_SECONDS)) {
      throw invalid("--compilation_timeout must be above 0 and at most " + MAX_TIMEOUT_SECONDS);
    }
  }

  FlagEdits edits() {
    return new FlagEdits(add, delete.stream().filter(flag -> !flag.isEmpty()).toList(), replace);
  }

  Runner clangRunner() {
    return new ClangRunner(
        launcher == null ? List.of(program(clang)) : List.of(program(launcher), program(clang)),
        sizeTool == null ? null : program(sizeTool),
        Duration.ofMillis((long) Math.ceil(timeoutSeconds * 1000)),
        keepIn == null ? null : keepIn.toAbsolutePath().toString());
  }

  // A worker has another working folder. A bare name is left for it to find on its PATH.
  private static String program(String name) {
    return name.contains("/") ? Path.of(name).toAbsolutePath().toString() : name;
  }
}
