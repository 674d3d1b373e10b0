package io.fedstream.cli;

import io.fedstream.client.Connection;
import io.fedstream.client.broker.KafkaConfigFile;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** How a command logs in to a secured broker. */
public final class KafkaConfigOption {
  @Option(
      names = "--kafka-config",
      paramLabel = "FILE",
      description = "Kafka client properties, for TLS and SASL.")
  public @Nullable Path file;

  public Connection connect(String bootstrap) {
    Connection connection = Connection.to(bootstrap);
    return file == null ? connection : connection.withKafkaProperties(KafkaConfigFile.read(file));
  }
}
