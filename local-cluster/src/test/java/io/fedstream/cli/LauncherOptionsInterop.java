package io.fedstream.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The flags that a real JVM ends up with, when the launcher's meet the user's. */
class LauncherOptionsInterop {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "JAVA_OPTS, -Xmx8g, -XX:+UseParallelGC -XX:NewRatio=7 -XX:MaxHeapSize=8589934592",
    "JAVA_OPTS, -Xms64m -XX:+UseGCOverheadLimit -XX:MaxGCPauseMillis=99, -XX:+UseParallelGC",
    "JAVA_OPTS, -Xmx1g -XX:+UseParallelGC, -XX:+UseParallelGC -XX:NewRatio=7",
    "JAVA_OPTS, -Xmx1g -XX:+UseG1GC, -XX:+UseG1GC",
    "JAVA_OPTS, @serial, -XX:+UseSerialGC",
    "JDK_JAVA_OPTIONS, -XX:+UseSerialGC, -XX:+UseSerialGC",
    "JAVA_TOOL_OPTIONS, -XX:MaxRAMPercentage=25, -XX:+UseParallelGC -XX:MaxRAMPercentage=25.000000",
    "JAVA_TOOL_OPTIONS, -XX:NewRatio=3, -XX:+UseParallelGC -XX:NewRatio=3",
  })
  void aUsersOptionChangesOnlyWhatItNames(String variable, String given, String expected)
      throws Exception {
    Files.writeString(folder.resolve("serial"), "# not -XX:+UseG1GC\n-XX:+UseSerialGC\n");
    ProcessBuilder builder =
        new ProcessBuilder(Path.of("fedstream").toAbsolutePath().toString(), "up")
            .directory(folder.toFile())
            .redirectErrorStream(true);
    var environment = builder.environment();
    List.of("JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
        .forEach(environment::remove);
    environment.put(variable, given);
    environment.merge("JAVA_OPTS", " -XX:+PrintCommandLineFlags -version", String::concat);

    Process java = builder.start();
    String output = new String(java.getInputStream().readAllBytes(), UTF_8);

    assertThat(java.waitFor()).as(output).isZero();
    String flags = output.lines().filter(line -> line.startsWith("-XX:")).findFirst().orElseThrow();
    assertThat(flags.split(" ")).contains(expected.split(" "));
  }
}
