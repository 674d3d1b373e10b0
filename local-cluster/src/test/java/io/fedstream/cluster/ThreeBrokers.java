package io.fedstream.cluster;

import static io.fedstream.net.Ports.LOOPBACK;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.metadata.storage.Formatter;
import org.apache.kafka.server.common.MetadataVersion;

/** A real Kafka cluster in this JVM, with Kafka's defaults for topics. Node 0 is the controller. */
public final class ThreeBrokers implements AutoCloseable {
  private final List<KafkaRaftServer> servers = new ArrayList<>();
  private final List<String> addresses = new ArrayList<>();

  public ThreeBrokers(Path folder, Map<String, String> overrides) throws Exception {
    String cluster = Uuid.randomUuid().toString();
    String controller = LOOPBACK + ":" + Child.freePort();
    for (int node = 0; node < 3; node++) {
      String logs = folder.resolve("kafka-" + node).toString();
      String address = LOOPBACK + ":" + Child.freePort();
      new Formatter()
          .setPrintStream(new PrintStream(OutputStream.nullOutputStream(), false, UTF_8))
          .setNodeId(node)
          .setClusterId(cluster)
          .setDirectories(List.of(logs))
          .setMetadataLogDirectory(logs)
          .setControllerListenerName("CONTROLLER")
          .setReleaseVersion(MetadataVersion.LATEST_PRODUCTION)
          .run();
      Properties settings = new Properties();
      settings.put("process.roles", node == 0 ? "broker,controller" : "broker");
      settings.put("node.id", Integer.toString(node));
      settings.put("log.dirs", logs);
      settings.put("controller.quorum.voters", "0@" + controller);
      settings.put("controller.listener.names", "CONTROLLER");
      settings.put(
          "listeners", "PLAINTEXT://" + address + (node == 0 ? ",CONTROLLER://" + controller : ""));
      settings.put("offsets.topic.num.partitions", "1");
      settings.put("log.cleaner.dedupe.buffer.size", "2097152");
      settings.put("broker.heartbeat.interval.ms", "200");
      settings.putAll(overrides);
      servers.add(new KafkaRaftServer(KafkaConfig.fromProps(settings, false), Time.SYSTEM));
      servers.get(node).startup();
      addresses.add(address);
    }
  }

  public String bootstrap() {
    return String.join(",", addresses);
  }

  public void stopLast() {
    KafkaRaftServer last = servers.remove(servers.size() - 1);
    last.shutdown();
    last.awaitShutdown();
  }

  @Override
  public void close() {
    while (!servers.isEmpty()) {
      stopLast();
    }
  }
}
