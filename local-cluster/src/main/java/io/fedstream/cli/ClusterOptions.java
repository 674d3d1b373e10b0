package io.fedstream.cli;

import io.fedstream.cli.local.UpCommand;
import io.fedstream.client.Connection;
import io.fedstream.wire.Topic;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** How a command reaches a running cluster. The defaults reach {@code fedstream up}. */
public final class ClusterOptions {
  @Option(
      names = "--bootstrap",
      paramLabel = "HOST:PORT",
      description = "The Kafka brokers. Default: ${DEFAULT-VALUE}.")
  public String bootstrap = "127.0.0.1:" + UpCommand.KAFKA_PORT;

  @Option(
      names = "--prefix",
      paramLabel = "PREFIX",
      description = "The job's topic prefix. Default: ${DEFAULT-VALUE}.")
  public String prefix = Topic.DEFAULT_PREFIX;

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long to wait for the job, as in 30s or 10m. Default: 60s.")
  public @Nullable Duration timeout;

  public @Mixin KafkaConfigOption kafkaConfig = new KafkaConfigOption();

  public Connection connection() {
    Connection connection = kafkaConfig.connect(bootstrap).withPrefix(prefix);
    return timeout == null ? connection : connection.withTimeout(timeout);
  }
}
