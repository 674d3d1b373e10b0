package io.fedstream.interop;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.fedstream.cluster.Child;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.awaitility.Awaitility;

/** A standalone cluster on loopback, run by the scripts that the Flink project puts on PyPI. */
final class FlinkCluster implements AutoCloseable {
  static final Path JAR = PythonEnvironment.REPOSITORY.resolve("job/target/fedstream-job.jar");
  static final Duration PATIENCE = Duration.ofMinutes(3);

  private static final String VERSION = "2.2.0";
  private static final Path DOWNLOAD = Path.of("target/flink-" + VERSION).toAbsolutePath();
  static final Path HOME = DOWNLOAD.resolve("pyflink");
  private static final String CONFIG =
      """
      env.java.opts.all: --add-opens=java.base/java.util=ALL-UNNAMED --add-opens=java.base/java.lang=ALL-UNNAMED
      env.pid.dir: %1$s
      io.tmp.dirs: %1$s
      web.tmpdir: %1$s
      web.submit.enable: false
      rest.address: 127.0.0.1
      rest.bind-address: 127.0.0.1
      rest.port: %2$d
      jobmanager.bind-host: 127.0.0.1
      jobmanager.rpc.address: 127.0.0.1
      jobmanager.rpc.port: %3$d
      jobmanager.memory.process.size: 1g
      taskmanager.bind-host: 127.0.0.1
      taskmanager.host: 127.0.0.1
      taskmanager.memory.process.size: 1400m
      taskmanager.numberOfTaskSlots: 1
      heartbeat.interval: 1s
      cluster.registration.error-delay: 300
      execution.checkpointing.dir: file://%1$s/checkpoints
      execution.checkpointing.interval: 1s
      """;

  private final Path folder;
  private final String javaOptions;
  private final int restPort = Child.freePort();
  private final List<Process> processes = new ArrayList<>();
  private final HttpClient http =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  /** Starts nothing yet. Configuration and logs go into {@code folder}. */
  FlinkCluster(Path folder, String... moreSettings) throws IOException, InterruptedException {
    this("-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", folder, moreSettings);
  }

  /** With the optimising compiler, which takes longer to start. */
  static FlinkCluster forSpeed(Path folder, String... moreSettings)
      throws IOException, InterruptedException {
    return new FlinkCluster("", folder, moreSettings);
  }

  private FlinkCluster(String javaOptions, Path folder, String... moreSettings)
      throws IOException, InterruptedException {
    this.folder = folder;
    this.javaOptions = javaOptions;
    download();
    Files.writeString(
        folder.resolve("config.yaml"),
        CONFIG.formatted(folder, restPort, Child.freePort()) + String.join("\n", moreSettings));
    for (String name : List.of("log4j-cli.properties", "log4j-console.properties")) {
      Files.copy(HOME.resolve("conf").resolve(name), folder.resolve(name));
    }
  }

  /** {@code script} is one that becomes the JVM, such as {@code taskmanager.sh}. */
  Process start(String script, Object... arguments) throws IOException {
    return launch(
        folder.resolve(processes.size() + "-" + script + ".out"),
        script,
        Stream.concat(Stream.of("start-foreground"), Stream.of(arguments)).toArray());
  }

  /** Runs {@code bin/flink} and returns what it printed. Fails the test unless it exits 0. */
  String flink(Object... arguments) throws IOException, InterruptedException {
    Path output = folder.resolve(processes.size() + "-flink.out");
    Process process = launch(output, "flink", arguments);
    String outcome = process.waitFor(5, MINUTES) ? "exit " + process.exitValue() : "timeout";
    assertThat(outcome).as("%s", Files.readString(output)).isEqualTo("exit 0");
    return Files.readString(output);
  }

  /** With it, the scripts in {@link #HOME} act on this cluster. */
  Map<String, String> environment() {
    return Map.of(
        "JAVA_HOME", System.getProperty("java.home"),
        "JDK_JAVA_OPTIONS",
            javaOptions, // Also reaches the JVMs that the scripts start to read settings.
        "FLINK_CONF_DIR", folder.toString(),
        "FLINK_LOG_DIR", folder.toString());
  }

  /** The id of the job of a cluster in application mode. */
  String onlyJob() throws IOException, InterruptedException {
    return rest("/jobs").getAsJsonArray("jobs").get(0).getAsJsonObject().get("id").getAsString();
  }

  JsonObject rest(String path) throws IOException, InterruptedException {
    var request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + restPort + path)).build();
    return JsonParser.parseString(http.send(request, BodyHandlers.ofString()).body())
        .getAsJsonObject();
  }

  /** {@code count} is as in {@code completed} or {@code restored}. */
  int checkpoints(String job, String count) throws IOException, InterruptedException {
    return rest("/jobs/" + job + "/checkpoints").getAsJsonObject("counts").get(count).getAsInt();
  }

  void awaitLaterCheckpoint(String job) throws IOException, InterruptedException {
    int before = checkpoints(job, "completed");
    await("a checkpoint that began later", () -> checkpoints(job, "completed") >= before + 2);
  }

  static void await(String what, Callable<Boolean> condition) {
    Awaitility.await(what)
        .atMost(PATIENCE)
        .dontCatchUncaughtExceptions()
        .ignoreExceptions()
        .until(condition);
  }

  @Override
  public void close() {
    for (Process process : processes) {
      process.descendants().forEach(ProcessHandle::destroyForcibly);
      process.destroyForcibly().onExit().join();
    }
  }

  private Process launch(Path output, String script, Object... arguments) throws IOException {
    List<String> command =
        Stream.concat(Stream.of(HOME.resolve("bin").resolve(script)), Stream.of(arguments))
            .map(String::valueOf)
            .toList();
    var builder =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(output.toFile());
    builder.environment().putAll(environment());
    Process process = builder.start();
    processes.add(process);
    return process;
  }

  private static void download() throws IOException, InterruptedException {
    Path done = DOWNLOAD.resolve("complete");
    if (Files.exists(done)) {
      return;
    }
    // Only scripts and jars are used, so any platform's wheel will do, and nothing is compiled.
    PythonEnvironment.uv(
        "pip",
        "install",
        "--no-deps",
        "--reinstall",
        "--python=bin/python",
        "--python-platform=x86_64-manylinux2014",
        "--python-version=3.11",
        "--target=" + DOWNLOAD,
        "apache-flink==" + VERSION,
        "apache-flink-libraries==" + VERSION);
    try (Stream<Path> scripts = Files.list(HOME.resolve("bin"))) {
      scripts.forEach(script -> assertThat(script.toFile().setExecutable(true)).isTrue());
    }
    Files.createFile(done);
  }
}
