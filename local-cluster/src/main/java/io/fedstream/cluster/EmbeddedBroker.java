package io.fedstream.cluster;

import static io.fedstream.net.Ports.LOOPBACK;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.net.Ports;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.metadata.storage.Formatter;
import org.apache.kafka.server.common.MetadataVersion;

/** A real single-node Kafka on loopback. Size limits are Kafka's own; it creates no topics. */
public final class EmbeddedBroker implements AutoCloseable {
  private static final int NODE = 1;
  private static final String CONTROLLER = "CONTROLLER";

  private final KafkaRaftServer server;
  private final int port;

  private EmbeddedBroker(KafkaRaftServer server, int port) {
    this.server = server;
    this.port = port;
  }

  /** Keeps its log in {@code folder}, and resumes from it. Port 0 picks a free one. */
  public static EmbeddedBroker start(Path folder, int port) {
    return start(folder, port, Map.of());
  }

  /** {@code overrides} are broker settings. The listeners are named PLAINTEXT and CONTROLLER. */
  public static EmbeddedBroker start(Path folder, int port, Map<String, String> overrides) {
    Path logs = folder.toAbsolutePath();
    format(logs);
    return startFormatted(logs, port, overrides);
  }

  private static EmbeddedBroker startFormatted(Path logs, int port, Map<String, String> overrides) {
    int brokerPort;
    int controllerPort;
    try (ServerSocket broker = Ports.reserve(port, "Kafka");
        ServerSocket controller = Ports.reserve(0, "Kafka's controller")) {
      brokerPort = broker.getLocalPort();
      controllerPort = controller.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    Properties settings = settings(logs, brokerPort, controllerPort);
    settings.putAll(overrides);
    return new EmbeddedBroker(run(settings), brokerPort);
  }

  /**
   * Also syncs each batch before it acknowledges it or shows it to a reader. Kafka does that under
   * the log's lock, which raising the high watermark needs too, and syncs a new segment's name.
   */
  static EmbeddedBroker startFlushing(Path folder, int port) {
    Path logs = folder.toAbsolutePath();
    format(logs);
    try {
      // Kafka leaves bootstrap.checkpoint unsynced, and serves what a killed broker never synced.
      Disk.syncTree(logs);
    } catch (IOException e) {
      throw notStarted(e);
    }
    return startFormatted(logs, port, Map.of("log.flush.interval.messages", "1"));
  }

  public String bootstrap() {
    return LOOPBACK + ":" + port;
  }

  @Override
  public void close() {
    server.shutdown();
    server.awaitShutdown();
  }

  private static KafkaRaftServer run(Properties settings) {
    KafkaRaftServer server = null;
    try {
      server = new KafkaRaftServer(KafkaConfig.fromProps(settings, false), Time.SYSTEM);
      server.startup();
      return server;
    } catch (RuntimeException e) {
      if (server != null) {
        server.shutdown();
      }
      throw notStarted(e);
    }
  }

  private static void format(Path logs) {
    Path identity = logs.resolve("meta.properties");
    // Until a broker has run there, a power cut may have left the formatting half done.
    if (Files.exists(identity) && Files.exists(logs.resolve("__cluster_metadata-0"))) {
      return;
    }
    try {
      Files.deleteIfExists(identity);
      new Formatter()
          .setPrintStream(new PrintStream(OutputStream.nullOutputStream(), false, UTF_8))
          .setNodeId(NODE)
          .setClusterId(Uuid.randomUuid().toString())
          .setDirectories(List.of(logs.toString()))
          .setMetadataLogDirectory(logs.toString())
          .setControllerListenerName(CONTROLLER)
          .setReleaseVersion(MetadataVersion.LATEST_PRODUCTION)
          .run();
    } catch (Exception e) {
      throw notStarted(e);
    }
  }

  private static Properties settings(Path logs, int brokerPort, int controllerPort) {
    String broker = "PLAINTEXT://" + LOOPBACK + ":" + brokerPort;
    String controller = LOOPBACK + ":" + controllerPort;
    Properties settings = new Properties();
    settings.put("process.roles", "broker,controller");
    settings.put("node.id", Integer.toString(NODE));
    settings.put("log.dirs", List.of(logs.toString())); // As text it would be split at commas.
    settings.put("controller.quorum.voters", NODE + "@" + controller);
    settings.put("controller.listener.names", CONTROLLER);
    settings.put("listeners", broker + "," + CONTROLLER + "://" + controller);
    settings.put("advertised.listeners", broker);
    settings.put("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT");
    settings.put("auto.create.topics.enable", "false");
    settings.put("offsets.topic.replication.factor", "1");
    settings.put("offsets.topic.num.partitions", "1");
    settings.put("transaction.state.log.replication.factor", "1");
    settings.put("transaction.state.log.min.isr", "1");
    settings.put("transaction.state.log.num.partitions", "1");
    settings.put("group.initial.rebalance.delay.ms", "0");
    settings.put("log.cleaner.dedupe.buffer.size", "2097152");
    // Kafka frees disk only by whole segments, and after a kill it reads the unflushed ones again.
    settings.put("log.segment.bytes", Integer.toString(128 << 20));
    settings.put("log.retention.check.interval.ms", "1000");
    settings.put("log.initial.task.delay.ms", "1000");
    settings.put("log.segment.delete.delay.ms", "5000");
    // After a kill, the broker waits out its old registration before it serves.
    settings.put("broker.session.timeout.ms", "3000");
    settings.put("broker.heartbeat.interval.ms", "300");
    // No other node could take over.
    settings.put("controlled.shutdown.enable", "false");
    return settings;
  }

  private static FedstreamException notStarted(Exception cause) {
    return Causes.explain("Kafka did not start", cause);
  }
}
