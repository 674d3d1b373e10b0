package io.fedstream.cli;

import io.fedstream.FedstreamException;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.KafkaConfigFile;
import io.fedstream.client.gateway.GatewayLogin;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.wire.Topic;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Where a cluster's topics are, and how to log in. The help lists these after a command's own. */
public final class BrokerOptions {
  /** The default of a command that can start a cluster of its own. */
  public static final String EMBEDDED = "start an embedded cluster";

  @Option(
      names = "--bootstrap",
      order = 1,
      paramLabel = "HOST:PORT",
      description = "The Kafka brokers. Default: ${DEFAULT-VALUE}.")
  public String bootstrap;

  @Option(
      names = "--prefix",
      order = 2,
      paramLabel = "PREFIX",
      description = "The job's topic prefix. Default: ${DEFAULT-VALUE}.")
  public String prefix = Topic.DEFAULT_PREFIX;

  @Option(
      names = "--kafka-config",
      order = 3,
      paramLabel = "FILE",
      description = "Kafka client properties, for TLS and SASL.")
  public @Nullable Path kafkaConfig;

  public BrokerOptions(String defaultBootstrap) {
    bootstrap = defaultBootstrap;
  }

  public boolean isEmbedded() {
    return bootstrap.equals(EMBEDDED);
  }

  public KafkaAccess access() {
    return KafkaAccess.of(connection().bootstrap(), prefix, kafkaConfig);
  }

  public Connection connection() {
    if (GatewayLogin.isUrl(bootstrap.strip())) {
      throw FedstreamException.invalid(
          "--bootstrap takes Kafka's HOST:PORT, and a gateway's address goes after --url");
    }
    Connection plain = Connection.to(bootstrap).withPrefix(prefix);
    return kafkaConfig == null
        ? plain
        : plain.withKafkaProperties(KafkaConfigFile.read(kafkaConfig));
  }
}
