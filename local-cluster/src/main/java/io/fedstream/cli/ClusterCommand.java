package io.fedstream.cli;

import io.fedstream.client.Connection;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** A command for a running cluster. The defaults reach {@code fedstream up}. */
public abstract class ClusterCommand extends Subcommand {
  public static final int KAFKA_PORT = 9092;

  @Mixin public BrokerOptions broker = new BrokerOptions("127.0.0.1:" + KAFKA_PORT);

  @Option(
      names = "--timeout",
      order = 4,
      paramLabel = "TIME",
      description = "How long to wait for the job, as in 30s or 10m. Default: 60s.")
  protected @Nullable Duration timeout;

  public Connection connection() {
    return timeout == null ? broker.connection() : broker.connection().withTimeout(timeout);
  }
}
