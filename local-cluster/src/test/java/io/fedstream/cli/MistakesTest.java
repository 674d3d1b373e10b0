package io.fedstream.cli;

import static io.fedstream.cli.Models.FIXTURES;
import static io.fedstream.cli.Models.model;
import static io.fedstream.cli.Run.fedstream;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Mistakes that are found before any cluster is started or asked. */
class MistakesTest {
  @TempDir Path folder;

  // Every line that could reach a cluster names an address that cannot be parsed.
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          frobnicate                                         | 'frobnicate'
          round                                              | subcommand
          inspect                                            | 'FILE'
          inspect ~/none                                     | no such file
          inspect ~                                          | directory
          inspect --format hdf ~/a.ckpt                      | unknown format 'hdf'
          aggregate ~/a.ckpt                                 | --output
          aggregate -o ~/o.ckpt ~/a.ckpt ~/none              | no such file
          aggregate -o ~/o.txt ~/a.ckpt                      | .safetensors
          aggregate -o ~/none/o.ckpt ~/a.ckpt                | its folder does not exist
          aggregate -o ~ ~/a.ckpt                            | it is a folder
          aggregate -o ~/o.ckpt --rule avg ~/a.ckpt          | the rules are sum, mean
          aggregate -o ~/o.ckpt --rule {"avg":{}} ~/a.ckpt   | avg
          aggregate -o ~/o.ckpt --rule {"sum":{},} ~/a.ckpt  | unexpected text at line 1
          aggregate -o ~/o.ckpt --weights 1,2 ~/a.ckpt       | has 2 for 1
          aggregate -o ~/o.ckpt --weights 3d ~/a.ckpt        | '3d' is not a number
          aggregate -o ~/o.ckpt --output-dtype int8 ~/a.ckpt | float32 or float64
          aggregate -o ~/o.ckpt --config ~/a.ckpt ~/a.ckpt   | Configuration
          aggregate -o ~/o.ckpt --config c --rule sum x      | leave out --rule
          up --parallelism 0                                 | between 1 and 32
          up --kafka-port 70000 --web-port 0                 | between 0 and 65535
          round start --bootstrap x --task t                 | --like
          round start --bootstrap x --like ~/a.ckpt          | --task
          round start --bootstrap x --task t --deadline soon | 'soon' is not a time
          round start --bootstrap x --task t ~/a.ckpt        | a.ckpt
          round status --bootstrap x --task t                | 127.0.0.1:9092, but is 'x'
          round status --bootstrap x --task t --prefix a/b   | 'a/b'
          round status --bootstrap x --task t --timeout 0    | above 0
          send --bootstrap x --task t --round -1 ~/a.ckpt    | 0 or more
          send --bootstrap x --task t --round one ~/a.ckpt   | 'one'
          result --bootstrap x --task t                      | one of --round N, --latest and --best
          watch --bootstrap x --round 1                      | --round needs --task
          """)
  void aMistakeGivesOneSentence(String line, String words) {
    Models.write(folder.resolve("a.ckpt"), model(1));
    Object[] args =
        Stream.of(line.split(" ")).map(arg -> arg.replace("~", folder.toString())).toArray();

    fedstream(args).assertRefused(words);
  }

  @Test
  void withNoReadableFileEachIsListed() throws IOException {
    Path empty = Files.createFile(folder.resolve("empty"));
    Path damaged = FIXTURES.resolve("fcv1-damaged/cut-content.fcv1");

    Run run = fedstream("aggregate", "-o", folder.resolve("o.ckpt"), empty, damaged);

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.err())
        .hasLineCount(3)
        .contains("rejected " + empty + ": UNREADABLE: the file is empty", "rejected " + damaged);
  }

  @Test
  void aBrokerThatDoesNotAnswerIsNamed() throws IOException {
    try (ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      String address = "127.0.0.1:" + silent.getLocalPort();

      fedstream("round", "status", "--bootstrap", address, "--task", "t", "--timeout", "1")
          .assertRefused("no Kafka broker answers at '" + address + "'");
    }
  }

  @Test
  void noArgumentsShowTheCommands() {
    assertThat(fedstream().assertSucceeded().out()).contains("up", "aggregate", "inspect");
  }
}
