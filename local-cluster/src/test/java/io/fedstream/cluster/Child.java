package io.fedstream.cluster;

import static org.awaitility.Awaitility.await;

import io.fedstream.net.Ports;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/**
 * A broker or a fedstream command in a JVM of its own. What it prints goes to {@code output}, and
 * its log to that path plus {@code .log}. Starting does not wait.
 */
public final class Child implements AutoCloseable {
  /** For a JVM that is soon killed, and started again. */
  public static final List<String> QUICK_START =
      List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms256m", "-Xmx1g");

  /** For a JVM that starts much and runs a few loops long. Only those get optimised. */
  public static final List<String> FEW_HOT_LOOPS =
      List.of(
          "-XX:Tier4InvocationThreshold=200000",
          "-XX:Tier4MinInvocationThreshold=20000",
          "-XX:Tier4CompileThreshold=400000",
          "-XX:Tier4BackEdgeThreshold=400000");

  private static final Duration PATIENCE = Duration.ofMinutes(10);
  private static final Pattern READY =
      Pattern.compile("(?m)^ready: (?:bootstrap|gateway) (\\S+)\\s");

  private final Process process;
  private final Path output;

  private Child(Process process, Path output) {
    this.process = process;
    this.output = output;
  }

  /** A broker alone, which resumes from {@code folder}. Port 0 picks a free one. */
  public static Child broker(Path output, List<String> jvmOptions, Path folder, int port) {
    return fedstream(output, jvmOptions, "broker", folder.toString(), Integer.toString(port));
  }

  /** {@code args} are as on the command line, such as {@code up --web-port 0}. */
  public static Child fedstream(Path output, List<String> jvmOptions, String... args) {
    return java(output, jvmOptions, ChildMain.class, args);
  }

  /** Runs a class that begins with {@link ChildMain#endWithParent}. */
  public static Child java(Path output, List<String> jvmOptions, Class<?> main, String... args) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-XX:-UsePerfData", "-Dfedstream.log=" + output + ".log"));
    command.addAll(jvmOptions);
    command.add(main.getName());
    command.addAll(List.of(args));
    ProcessBuilder builder =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(output.toFile());
    builder.environment().put("CLASSPATH", System.getProperty("java.class.path"));
    try {
      return new Child(builder.start(), output);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** For a server that must come back at the same address. */
  public static int freePort() {
    try (ServerSocket socket = Ports.reserve(0, "a test")) {
      return socket.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns the address of the broker, or of a gateway that runs alone. */
  public String awaitReady() {
    await().atMost(PATIENCE).pollInterval(Duration.ofMillis(20)).until(this::isReady);
    return ready().orElseThrow().group(1);
  }

  /** Throws if it has ended. */
  public boolean isReady() {
    requireAlive();
    return ready().isPresent();
  }

  public void requireAlive() {
    if (!process.isAlive()) {
      throw new AssertionError(output + " ended with " + process.exitValue() + ":\n" + output());
    }
  }

  public String output() {
    try {
      return Files.readString(output);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public long pid() {
    return process.pid();
  }

  public int awaitExit() {
    await().atMost(PATIENCE).pollInterval(Duration.ofMillis(5)).until(() -> !process.isAlive());
    return process.exitValue();
  }

  /** Sends SIGTERM, and returns the exit code. */
  public int stop() {
    process.destroy();
    return awaitExit();
  }

  /** Sends SIGKILL, and waits for the end. */
  public void kill() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    kill();
  }

  private Optional<MatchResult> ready() {
    return READY.matcher(output()).results().findFirst();
  }
}
