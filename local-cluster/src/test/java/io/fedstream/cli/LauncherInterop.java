package io.fedstream.cli;

import static io.fedstream.cli.Models.model;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.fedstream.format.Formats;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The real launcher in its own process, through a link, in another folder and the C locale. */
@Timeout(value = 8, unit = MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LauncherInterop {
  private static final Pattern READY =
      Pattern.compile("ready: bootstrap (\\S+) dashboard http:\\S+ gateway http:\\S+");

  private final List<Process> started = new ArrayList<>();
  @TempDir Path folder;
  @TempDir Path temporary;

  @BeforeEach
  void linkToTheLauncher() throws IOException {
    Files.createSymbolicLink(folder.resolve("fed stream"), Path.of("fedstream").toAbsolutePath());
  }

  @AfterEach
  void cleanUp() throws IOException {
    started.forEach(Process::destroyForcibly);
    Files.delete(folder.resolve("fed stream")); // JUnit would warn of a link that leads outside.
  }

  @Test
  void upServesUntilASignalAndLeavesNothingBehind() throws Exception {
    Process up = launch("up --kafka-port 0 --web-port 0 --gateway-port 0");
    String line = up.inputReader(UTF_8).readLine();
    Matcher ready = READY.matcher(String.valueOf(line));
    assertThat(ready.matches()).as("%s after: %s", line, stderr()).isTrue();
    assertThat(temporary).isNotEmptyDirectory();
    assertThat(up.descendants()).isEmpty();

    Path file = Models.write(folder.resolve("a.ckpt"), model(2));
    Run.fedstream("aggregate", "--bootstrap", ready.group(1), "-o", file, file).assertSucceeded();
    up.toHandle().destroy();

    assertThat(up.waitFor()).isEqualTo(143);
    assertThat(up.inputReader(UTF_8).lines()).isEmpty();
    assertThat(stderr()).hasLineCount(4).contains("#token=").endsWith("stopping\n");
    assertThat(temporary).isEmptyDirectory();
  }

  @Test
  void aSignalWhileStartingLeavesNothingBehindEither() throws Exception {
    Process up = launch("up --kafka-port 0 --web-port 0 --gateway-port 0");
    await().atMost(3, MINUTES).untilAsserted(() -> assertThat(temporary).isNotEmptyDirectory());

    up.toHandle().destroy();

    assertThat(up.waitFor()).isEqualTo(143);
    assertThat(stderr()).doesNotContain("Exception", "fedstream: ");
    assertThat(temporary).isEmptyDirectory();
  }

  @Test
  void aggregateBringsItsOwnClusterAndReadsAnyFileName() throws Exception {
    Models.write(folder.resolve("a.ckpt"), model(2));
    Models.write(folder.resolve("b.ckpt"), model(4));

    // The shell makes and removes the name, since this JVM's locale may not be able to spell it.
    Process aggregate =
        shell(
            """
            name=$(printf '@gr\\303\\266\\303\\237e 1'); cp a.ckpt "$name"; trap 'rm "$name"' EXIT
            './fed stream' aggregate --json -o out.safetensors "$name" b.ckpt
            """);

    assertThat(new String(aggregate.getInputStream().readAllBytes(), UTF_8)).contains("@größe 1");
    assertThat(aggregate.waitFor()).isZero();
    assertThat(stderr()).isEqualTo("starting Kafka and Flink\n");
    assertThat(Formats.read(folder.resolve("out.safetensors"))).isEqualTo(model(3));
    assertThat(temporary).isEmptyDirectory();
  }

  private Process launch(String arguments) throws IOException {
    return shell("exec './fed stream' " + arguments);
  }

  private Process shell(String script) throws IOException {
    ProcessBuilder builder = new ProcessBuilder("sh", "-c", script).directory(folder.toFile());
    builder.environment().put("LC_ALL", "C");
    builder.environment().put("JAVA_OPTS", "-XX:TieredStopAtLevel=1 -Djava.io.tmpdir=" + temporary);
    builder
        .environment()
        .put("FEDSTREAM_LOG", Path.of("target/launcher-tests.log").toAbsolutePath().toString());
    builder.environment().remove("JAVA_TOOL_OPTIONS"); // Java would announce it on stderr.
    Process process = builder.redirectError(folder.resolve("stderr").toFile()).start();
    started.add(process);
    return process;
  }

  private String stderr() throws IOException {
    return Files.readString(folder.resolve("stderr"));
  }
}
