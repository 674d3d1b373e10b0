package io.fedstream.architecture;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.architecture.Layers.Ban;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

class LayersTest {
  private static List<Source> product;

  @BeforeAll
  static void readSources() throws IOException {
    product = Source.readAll();
  }

  @ParameterizedTest
  @FieldSource("io.fedstream.architecture.Layers#BANS")
  void theProductKeepsTheRule(Ban ban) {
    assertThat(product.stream().flatMap(source -> ban.violations(source).stream())).isEmpty();
  }

  /** A real class, on the class path of a real importer. A ban on anything else cannot fail. */
  @ParameterizedTest
  @FieldSource("io.fedstream.architecture.Layers#BANS")
  void theRuleCatchesAViolationThatWouldCompile(Ban ban) {
    Source importer =
        product.stream()
            .filter(ban::binds)
            .findFirst()
            .orElseThrow(() -> new AssertionError("there is no " + ban.from()));
    String banned =
        product.stream()
            .filter(importer::canImport)
            .flatMap(seen -> Stream.concat(Stream.of(seen.name()), seen.named().stream()))
            .filter(name -> ban.forbids(name) && !name.endsWith("package-info"))
            .findFirst()
            .orElseThrow(() -> new AssertionError(importer.module() + " cannot see " + ban.to()));

    for (String use : List.of("import %s;", "import static %s.of;", "  List<%s> field;")) {
      Source planted =
          Source.of(importer.module(), importer.name(), importer.text() + use.formatted(banned));
      assertThat(ban.violations(planted)).as(use).contains(importer.name() + " -> " + banned);
    }
  }

  @Test
  void everyPackageSaysWhatItHolds() {
    List<String> names = product.stream().map(Source::name).toList();

    assertThat(product.stream().map(Source::packageName).distinct())
        .filteredOn(name -> name.startsWith("io.fedstream"))
        .isNotEmpty()
        .allMatch(name -> names.contains(name + ".package-info"), "has a package-info");
  }

  @Test
  void aProgramThatUsesTheClientGetsNoFlink() throws IOException {
    String libraries = Files.readString(Path.of("../schemas/target/classpath.txt"));

    assertThat(Stream.of(libraries.split(File.pathSeparator)).map(jar -> new File(jar).getName()))
        .anyMatch(jar -> jar.startsWith("kafka-clients"))
        .noneMatch(jar -> jar.startsWith("flink"));
  }

  @Test
  void tracingAndPicklesAreNotInTheJobsJar() {
    for (String name : List.of("io.fedstream.trace", "io.fedstream.format.torch")) {
      assertThat(product)
          .filteredOn(source -> source.packageName().equals(name))
          .extracting(Source::module)
          .containsOnly("local-cluster");
    }
  }
}
