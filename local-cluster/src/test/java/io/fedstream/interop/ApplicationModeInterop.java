package io.fedstream.interop;

import static io.fedstream.interop.FlinkCluster.JAR;
import static io.fedstream.interop.FlinkCluster.PATIENCE;
import static io.fedstream.interop.FlinkCluster.await;
import static io.fedstream.interop.FlinkRunInterop.TASK;
import static io.fedstream.interop.FlinkRunInterop.assertEnds;
import static io.fedstream.interop.FlinkRunInterop.send;
import static io.fedstream.interop.FlinkRunInterop.start;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.flink.JobMain;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.shaded.zookeeper3.org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.flink.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServer;
import org.apache.flink.util.IOUtils;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/** The shaded jar in application mode, with ZooKeeper. A failure leaves the logs behind. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ApplicationModeInterop {
  @TempDir(cleanup = CleanupMode.ON_SUCCESS)
  static Path folder;

  private static ServerCnxnFactory zooKeeper;
  private static EmbeddedBroker broker;
  private static FlinkCluster cluster;
  private static Admin admin;
  private static Coordinator coordinator;
  private static Sender sender;
  private static Path secret;
  private static Process jobManager;

  @BeforeAll
  static void startServers() throws Exception {
    secret = Files.writeString(folder.resolve("secret"), "the secret of this one test\n");
    File data = Files.createDirectory(folder.resolve("zookeeper")).toFile();
    zooKeeper =
        ServerCnxnFactory.createFactory(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 10);
    zooKeeper.startup(new ZooKeeperServer(data, data, 500));
    broker = EmbeddedBroker.start(folder.resolve("kafka"), 0);
    admin = Admin.create(Map.of("bootstrap.servers", broker.bootstrap()));
    cluster =
        new FlinkCluster(
            folder,
            "high-availability.type: zookeeper",
            "high-availability.zookeeper.quorum: 127.0.0.1:" + zooKeeper.getLocalPort(),
            "high-availability.zookeeper.client.session-timeout: 10s",
            "high-availability.storageDir: file://" + folder.resolve("ha"),
            "user.artifacts.base-dir: " + folder.resolve("artifacts"));
  }

  @AfterAll
  static void stopServers() throws Exception {
    IOUtils.closeAll(sender, coordinator, cluster, admin, broker);
    zooKeeper.shutdown();
  }

  @Test
  @Order(1) // Before there are topics.
  void flinkInfoChangesNothing() throws Exception {
    info();
    assertThat(admin.listTopics().names().get()).isEmpty();

    ensureRunning();
    Round round = start(coordinator, 1);
    send(sender, round, 1, 2);
    round.status();
    cluster.awaitLaterCheckpoint(cluster.onlyJob());
    // One that a submission would set again.
    var updates = new ConfigResource(ConfigResource.Type.TOPIC, "fedstream.updates");
    var unset =
        new AlterConfigOp(new ConfigEntry("retention.bytes", ""), AlterConfigOp.OpType.DELETE);
    admin.incrementalAlterConfigs(Map.of(updates, List.of(unset))).all().get();
    await(
        "the change",
        () ->
            admin
                .describeConfigs(List.of(updates))
                .all()
                .get()
                .get(updates)
                .get("retention.bytes")
                .isDefault());
    Map<Object, Object> before = topics();
    info();
    assertThat(topics()).isEqualTo(before);

    send(sender, round, 6);
    assertEnds(round, 3, 3);
  }

  @Test
  @Order(2)
  void aRoundOutlivesAKilledJobManager() throws Exception {
    ensureRunning();
    Round earlier = start(coordinator, 2);
    send(sender, earlier, 4);
    assertEnds(earlier, 1, 4);
    await(
        "a pruned start",
        () -> {
          fedstream("prune", "--commands");
          return offset(new TopicPartition("fedstream.updates", 0), OffsetSpec.earliest()) > 0;
        });
    Round round = start(coordinator, 3);
    send(sender, round, 1, 2, 3);
    round.status();
    cluster.awaitLaterCheckpoint(cluster.onlyJob());
    send(sender, round, 4);
    var commands = new TopicPartition("fedstream.commands", 0);
    long logged = offset(commands, OffsetSpec.latest());

    jobManager.destroyForcibly().waitFor();
    send(sender, round, 5, 9);
    startJobManager();
    awaitCheckpoint("restored");
    cluster.awaitLaterCheckpoint(cluster.onlyJob());

    assertThat(offset(commands, OffsetSpec.latest()))
        .as("no settings were logged again")
        .isEqualTo(logged);
    assertEnds(round, 6, 4);
    fedstream("verify", "--secret-file", secret, "--task", TASK, "--round", 3);
  }

  private static void ensureRunning() throws Exception {
    if (jobManager == null) {
      startJobManager();
      cluster.start("taskmanager.sh");
      awaitCheckpoint("completed");
      Connection connection = Connection.to(broker.bootstrap()).withTimeout(PATIENCE);
      coordinator = new Coordinator(connection);
      sender = new Sender(connection);
    }
  }

  private static void startJobManager() throws IOException {
    jobManager =
        cluster.start(
            "standalone-job.sh",
            "--jars",
            "local://" + JAR.normalize(),
            "--job-classname",
            JobMain.class.getName(),
            "--bootstrap",
            broker.bootstrap(),
            "--secret-file",
            secret,
            "--from-now");
  }

  private static void awaitCheckpoint(String count) {
    await(
        "a " + count + " checkpoint",
        () -> !jobManager.isAlive() || cluster.checkpoints(cluster.onlyJob(), count) > 0);
    assertThat(jobManager.isAlive())
        .as("the JobManager, which logs into %s, runs", folder)
        .isTrue();
  }

  private static void info() throws Exception {
    String plan =
        cluster.flink(
            "info",
            JAR,
            "--bootstrap",
            broker.bootstrap(),
            "--secret-file",
            secret,
            "--from-now",
            "--partitions=3",
            "--max-clients=1");
    assertThat(plan).contains("Sequencer");
  }

  /** Each topic's settings, and the end of each partition. */
  private static Map<Object, Object> topics() throws Exception {
    Map<Object, Object> all = new HashMap<>();
    for (TopicDescription topic :
        admin.describeTopics(admin.listTopics().names().get()).allTopicNames().get().values()) {
      var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic.name());
      all.putAll(admin.describeConfigs(List.of(resource)).all().get());
      for (int index = 0; index < topic.partitions().size(); index++) {
        TopicPartition partition = new TopicPartition(topic.name(), index);
        all.put(partition, offset(partition, OffsetSpec.latest()));
      }
    }
    return all;
  }

  private static long offset(TopicPartition partition, OffsetSpec which) throws Exception {
    return admin.listOffsets(Map.of(partition, which)).partitionResult(partition).get().offset();
  }

  private static void fedstream(Object... words) {
    Run.fedstream(
            Stream.concat(Stream.of(words), Stream.of("--bootstrap", broker.bootstrap())).toArray())
        .assertSucceeded();
  }
}
