package io.fedstream.interop;

import static io.fedstream.interop.PythonEnvironment.PROGRAMS;
import static io.fedstream.interop.PythonEnvironment.REPOSITORY;
import static io.fedstream.interop.PythonEnvironment.python;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.Gson;
import io.fedstream.cli.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TraceInterop {
  private static final Path SOURCES =
      REPOSITORY.resolve("local-cluster/src/test/resources/trace/src");
  private static final Path JAR = REPOSITORY.resolve("local-cluster/target/fedstream-trace.jar");
  private static final List<String> TRACED =
      List.of("attributes", "fanout", "geometry", "util/digest");

  @TempDir Path folder;

  @Test
  void clangTracesACorpusAtPlainSizesAndTensorFlowReadsIt() throws Exception {
    Path corpus = Files.createDirectories(folder.resolve("Ada's corpus/util")).getParent();
    List<String> modules = Stream.concat(TRACED.stream(), Stream.of("leaf", "damaged")).toList();
    List<String> plainRows = new ArrayList<>();
    for (String module : TRACED) {
      String size = compile(module, corpus);
      plainRows.add(String.join(",", module, "default", size, size));
    }
    compile("leaf", corpus);
    Files.copy(corpus.resolve("leaf.cmd"), corpus.resolve("damaged.cmd"));
    Files.writeString(corpus.resolve("damaged.bc"), "no bitcode");
    Files.writeString(
        corpus.resolve("corpus_description.json"),
        new Gson().toJson(Map.of("modules", modules, "has_thinlto", false)));
    Path records = folder.resolve("traces.tfrecord");
    Path sizes = folder.resolve("sizes.csv");

    Run run =
        Run.fedstream(
                "trace",
                "--data_path",
                corpus,
                "--output_path",
                records,
                "--output_performance_path",
                sizes,
                "--clang_path",
                "clang-22",
                "--num_workers",
                2)
            .assertSucceeded();

    assertThat(run.out()).isEqualTo("5 of 6 modules succeeded, 4 records written\n");
    assertThat(run.err()).contains("failed damaged: exit code 1: ", "6 of 6 done, 1 failed");
    assertThat(Files.readAllLines(sizes)).isEqualTo(plainRows);
    assertThat(python(folder, PROGRAMS.resolve("read_traces.py"), records).lines())
        .containsExactly(
            "41 [1] {0.0}",
            "41 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0] {0.0}",
            "41 [1, 1, 1, 1, 1, 1] {0.0}",
            "41 [1, 1, 0, 0, 0] {0.0}");

    Path fromCluster = folder.resolve("from-cluster.tfrecord");
    try (FlinkCluster flink = new FlinkCluster(Files.createDirectory(folder.resolve("flink")))) {
      flink.start("jobmanager.sh");
      flink.start("taskmanager.sh");
      assertThat(flink.flink("run", JAR, "--data_path", corpus, "--output_path", fromCluster))
          .contains(run.out());
    }
    assertThat(fromCluster).hasSameBinaryContentAs(records);
  }

  /** Adds the module to the corpus, and returns what {@code size} says of a plain compilation. */
  private static String compile(String module, Path corpus)
      throws IOException, InterruptedException {
    String script =
        """
        set -e
        clang-22 -Oz -c -Xclang -fembed-bitcode=all "$1.c" -o "$2.o"
        objcopy --dump-section .llvmbc="$2.bc" --dump-section .llvmcmd="$2.cmd" "$2.o" /dev/null
        clang-22 -Oz -c "$1.c" -o "$2.o"
        size "$2.o" | awk 'NR == 2 { print $1 }'
        """;
    Process process =
        new ProcessBuilder("sh", "-c", script, "sh", module, corpus.resolve(module).toString())
            .directory(SOURCES.toFile())
            .redirectErrorStream(true)
            .start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
    return output.strip();
  }
}
