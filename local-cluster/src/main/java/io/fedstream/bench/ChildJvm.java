package io.fedstream.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import java.lang.ProcessBuilder.Redirect;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.function.Uncheck;

/** Runs this command line in a process of its own. */
final class ChildJvm {
  private ChildJvm() {}

  /** Its stderr is dropped. */
  static Process start(List<String> javaOptions, List<String> arguments) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(javaOptions);
    ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(option -> option.startsWith("-XX:SharedArchiveFile="))
        .forEach(command::add);
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), "io.fedstream.cli.Main"));
    command.addAll(arguments);
    return Uncheck.get(() -> new ProcessBuilder(command).redirectError(Redirect.DISCARD).start());
  }

  /** Waits for the line that says so, and returns the pattern's first group. */
  static String awaitReady(Process process, Pattern ready) {
    return process
        .inputReader(UTF_8)
        .lines()
        .map(ready::matcher)
        .filter(Matcher::matches)
        .map(line -> line.group(1))
        .findFirst()
        .orElseThrow(
            () ->
                new FedstreamException(Code.INTERNAL, "a process of the benchmark did not start"));
  }
}
