package io.fedstream.interop;

import static io.fedstream.interop.PythonEnvironment.REPOSITORY;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cluster.Child;
import io.fedstream.format.Formats;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.commons.io.function.Uncheck;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/** Runs the README's commands as they are written, but for those that build. */
class ReadmeInterop {
  private static final Pattern LINK = Pattern.compile("]\\(([^)#]+)[^)]*\\)");

  @TempDir(cleanup = CleanupMode.ON_SUCCESS)
  Path folder;

  private final String readme =
      Uncheck.get(() -> Files.readString(REPOSITORY.resolve("README.md")));

  @Test
  void everyCommandRunsAsWritten() throws Exception {
    int gatewayPort = Child.freePort();
    installLauncher(Child.freePort(), gatewayPort);
    try (GuideShell shell =
        new GuideShell("readme", readme.replace(":8080", ":" + gatewayPort), folder)) {
      shell.export(
          Map.of(
              "REAL", REPOSITORY.resolve("local-cluster/fedstream"),
              "JAVA_HOME", System.getProperty("java.home"),
              "JAVA_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g",
              "FEDSTREAM_STATE_DIR", folder.resolve("state"),
              "FEDSTREAM_LOG", folder.resolve("fedstream.log")));

      Process demo = shell.serve(shell.next("fedstream demo"), "Wrote the model");
      assertThat(shell.output(demo)).contains("/#token=");
      shell.stop(demo);

      shell.next("client.rounds"); // An excerpt. The tutorial has the whole script, and a test.
      shell.serve(shell.next("fedstream up"));
      assertThat(shell.run(shell.next("fedstream round start")))
          .containsPattern("\\n +1 +1 +0.9800 +<- best\\n +2 +0 +took only scores\\n");
      assertThat(Formats.read(folder.resolve("best.safetensors")))
          .isEqualTo(Formats.read(folder.resolve("digits.safetensors")));

      assertThat(shell.unread()).singleElement().asString().startsWith("mvn package");
    }
  }

  @Test
  void everyLinkNamesAFile() {
    assertThat(LINK.matcher(readme).results().map(link -> REPOSITORY.resolve(link.group(1))))
        .isNotEmpty()
        .allSatisfy(file -> assertThat(file).exists());
  }

  /**
   * The real launcher, with free ports in place of the defaults, which another program may have.
   */
  private void installLauncher(int kafkaPort, int gatewayPort) throws IOException {
    Path launcher =
        Files.writeString(
            Files.createDirectory(folder.resolve("local-cluster")).resolve("fedstream"),
            """
            #!/bin/sh
            case "$*" in
              demo* | *--url*) exec "$REAL" "$@" ;;
              up*) exec "$REAL" "$@" --kafka-port %1$d --gateway-port %2$d --web-port 0 ;;
              *) exec "$REAL" "$@" --bootstrap 127.0.0.1:%1$d ;;
            esac
            """
                .formatted(kafkaPort, gatewayPort));
    assertThat(launcher.toFile().setExecutable(true)).isTrue();
  }
}
