package io.fedstream.interop;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Runs the code blocks of some Markdown from top to bottom, each in a bash of its own. */
final class GuideShell implements AutoCloseable {
  private static final Pattern BLOCK = Pattern.compile("(?ms)^```\\w*\\n(.*?)^```$");
  private static final Pattern ASSIGNMENT = Pattern.compile("(?m)^(\\w+)=");

  private final Deque<String> blocks = new ArrayDeque<>();
  private final Map<String, String> environment = new HashMap<>();
  private final List<Process> processes = new ArrayList<>();
  private final String name;
  private final Path folder;

  /** Commands run in {@code folder}, and what they print is kept there under {@code name}. */
  GuideShell(String name, String markdown, Path folder) {
    this.name = name;
    this.folder = folder;
    BLOCK.matcher(markdown).results().forEach(block -> blocks.add(block.group(1)));
  }

  /** The next block, which must hold {@code words}, so that none is passed over. */
  String next(String words) {
    String block = blocks.remove();
    assertThat(block).contains(words);
    return block;
  }

  List<String> unread() {
    return List.copyOf(blocks);
  }

  /** Stands in for the next block, which must set just these variables. */
  void assign(Map<String, Object> variables) {
    assertThat(ASSIGNMENT.matcher(blocks.remove()).results().map(match -> match.group(1)))
        .containsExactlyInAnyOrderElementsOf(variables.keySet());
    export(variables);
  }

  void export(Map<String, ?> variables) {
    variables.forEach((key, value) -> environment.put(key, value.toString()));
  }

  Map<String, String> environment() {
    return Map.copyOf(environment);
  }

  /** Returns what it printed. Fails the test unless each of its commands succeeds. */
  String run(String script) throws IOException, InterruptedException {
    Process process = start(script);
    String outcome = process.waitFor(5, MINUTES) ? "exit " + process.exitValue() : "timeout";
    assertThat(outcome).as("%s%s", script, output(process)).isEqualTo("exit 0");
    return output(process);
  }

  Process start(String script) throws IOException {
    ProcessBuilder builder =
        new ProcessBuilder("bash", "-euo", "pipefail", "-c", script)
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(outputFile(processes.size()).toFile());
    builder.environment().putAll(environment);
    Process process = builder.start();
    processes.add(process);
    return process;
  }

  /** Starts a server of fedstream, and waits for its ready line. */
  Process serve(String script) throws IOException {
    return serve(script, "\nready: ");
  }

  /** Starts a program that goes on running, and waits until it has printed {@code words}. */
  Process serve(String script, String words) throws IOException {
    Process server = start(script);
    FlinkCluster.await(script, () -> !server.isAlive() || output(server).contains(words));
    assertThat(server.isAlive()).as("%s%s", script, output(server)).isTrue();
    return server;
  }

  /** By SIGTERM, as a service manager does. Returns the exit code. */
  int stop(Process server) throws InterruptedException {
    server.children().findFirst().orElse(server.toHandle()).destroy();
    return server.waitFor();
  }

  @Override
  public void close() {
    for (Process process : processes) {
      process.descendants().forEach(ProcessHandle::destroyForcibly);
      process.destroyForcibly().onExit().join();
    }
  }

  String output(Process process) throws IOException {
    return Files.readString(outputFile(processes.indexOf(process)));
  }

  private Path outputFile(int index) {
    return folder.resolve(name + "-" + index + ".out");
  }
}
