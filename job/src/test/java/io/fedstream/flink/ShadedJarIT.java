package io.fedstream.flink;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.junit.jupiter.api.Test;

/** The jar for {@code flink run} holds all that a Flink cluster lacks, and nothing that it has. */
class ShadedJarIT {
  private static final String JAR = "target/fedstream-job.jar";
  private static final String CONNECTORS_JSON_SCHEMA = "/JSONKeyValueDeserializationSchema.class";

  @Test
  void startsAtJobMain() throws IOException {
    try (JarFile jar = new JarFile(JAR)) {
      assertThat(jar.getManifest().getMainAttributes().getValue(Attributes.Name.MAIN_CLASS))
          .isEqualTo(JobMain.class.getName());
    }
  }

  @Test
  void holdsTheJobTheConnectorAndTheirLibraries() throws IOException {
    assertThat(classes())
        .contains(
            "io/fedstream/flink/JobMain.class",
            "io/fedstream/proto/Command.class",
            "org/apache/flink/connector/kafka/source/KafkaSource.class",
            "org/apache/flink/connector/kafka/sink/KafkaSink.class",
            "org/apache/kafka/clients/consumer/KafkaConsumer.class",
            "com/google/protobuf/util/JsonFormat.class",
            "picocli/CommandLine.class");
  }

  @Test
  void holdsNoFlinkRuntimeAndNoLogging() throws IOException {
    assertThat(classes())
        .filteredOn(name -> name.matches("org/(apache/flink|apache/logging|slf4j)/.*"))
        .allMatch(name -> name.contains("/kafka/") || name.endsWith(CONNECTORS_JSON_SCHEMA));
  }

  @Test
  void holdsNoTracing() throws IOException {
    assertThat(classes()).isNotEmpty().noneMatch(name -> name.startsWith("io/fedstream/trace/"));
  }

  private static List<String> classes() throws IOException {
    try (JarFile jar = new JarFile(JAR)) {
      return jar.stream().map(JarEntry::getName).filter(name -> name.endsWith(".class")).toList();
    }
  }
}
