package io.fedstream.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.Version;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The archive, unpacked outside the checkout, with a Java that has no compiler and no Maven. */
class ReleaseInterop {
  private static final String NAME = "fedstream-" + Version.CURRENT;
  private static final String MODULES =
      "java.se,jdk.crypto.ec,jdk.httpserver,jdk.management,jdk.unsupported";
  private static final List<String> TOOLS =
      List.of("bash", "dirname", "locale", "mkdir", "readlink");

  @TempDir static Path machine;
  private static Path release;
  private static Path tools;

  @TempDir Path home;

  @BeforeAll
  static void install() throws Exception {
    Path archive = Path.of("target", NAME + ".tar.gz").toAbsolutePath();
    Path parent = Files.createDirectory(machine.resolve("my programs"));
    new Program(parent, "tar", "-xzf", archive).run();
    release = parent.resolve(NAME).toRealPath();
    new Program(machine, Program.ofThisJdk("jlink"), "--add-modules", MODULES, "--output", "jre")
        .run();
    tools = Files.createDirectory(machine.resolve("tools"));
    for (String tool : TOOLS) {
      String path = new Program(machine, "sh", "-c", "command -v " + tool).run().strip();
      Files.createSymbolicLink(tools.resolve(tool), Path.of(path));
    }
    Files.createSymbolicLink(tools.resolve("fedstream"), release.resolve("bin/fedstream"));
  }

  @AfterAll
  static void removeLinks() throws IOException {
    for (String tool : TOOLS) {
      Files.delete(tools.resolve(tool)); // JUnit would warn of a link that leads outside.
    }
  }

  @Test
  void itHoldsTheJobTheLicenceAndExactlyTheLibrariesOnItsClassPath() throws IOException {
    assertThat(release.resolve("LICENSE")).hasSameTextualContentAs(Path.of("../LICENSE"));
    assertThat(release.resolve("README.md")).isNotEmptyFile();
    try (JarFile job = new JarFile(release.resolve("fedstream-job.jar").toFile());
        JarFile main = new JarFile(release.resolve("lib/fedstream.jar").toFile());
        Stream<Path> libraries = Files.list(release.resolve("lib"))) {
      assertThat(job.getManifest().getMainAttributes().getValue("Main-Class")).endsWith("JobMain");
      String classPath = main.getManifest().getMainAttributes().getValue("Class-Path");
      assertThat(libraries.map(library -> library.getFileName().toString()))
          .containsExactlyInAnyOrder(("fedstream.jar " + classPath).split(" ", -1))
          .noneMatch(library -> library.startsWith("junit"));
    }
  }

  @Test
  void theDemoRunsAndLogsInTheRelease() throws Exception {
    assertThat(shell("fedstream --version")).isEqualTo("fedstream " + Version.CURRENT + "\n");

    assertThat(shell("fedstream demo --rounds 2")).contains("accuracy");

    assertThat(Formats.read(home.resolve("digits.safetensors"))).isNotEmpty();
    assertThat(release.resolve("log/fedstream.log")).isNotEmptyFile();
  }

  @Test
  void aggregateRunsAndLogsAtHomeIfTheReleaseCannotBeWritten() throws Exception {
    Files.write(home.resolve("a"), Formats.SAFETENSORS.toBytes(model(1)));
    Files.write(home.resolve("b"), Formats.TF_CHECKPOINT.toBytes(model(5)));
    // Permissions would not stop root, but a file in the folder's place does.
    new Program(release, "rm", "-rf", "log").run();
    Path obstacle = Files.createFile(release.resolve("log"));
    try {
      shell("fedstream aggregate --weights 3,1 -o m.npz a b");
    } finally {
      Files.delete(obstacle);
    }

    assertThat(Formats.read(home.resolve("m.npz"))).isEqualTo(model(2));
    assertThat(home.resolve(".local/state/fedstream/fedstream.log")).isNotEmptyFile();
  }

  private String shell(String line) throws Exception {
    String path = tools + ":" + machine.resolve("jre/bin");
    return new Program(home, tools.resolve("bash"), "-c", line)
        .withOnly(
            Map.of(
                "PATH",
                path,
                "HOME",
                home.toString(),
                "JAVA_OPTS",
                "-XX:TieredStopAtLevel=1 -Dfedstream.log.level=info"))
        .run();
  }

  private static Map<String, Tensor> model(float value) {
    return Map.of("w", Tensor.ofFloats(Shape.of(1), value));
  }
}
