package io.fedstream.endtoend;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.FedstreamException;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.SharedCluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/**
 * Gives a test a new task on the shared job, or a job of its own on the shared broker. The second
 * is for a test that stops the job, gives it options, damages its topics or counts all they hold.
 */
@ExtendWith({SharedCluster.class, SpareFlink.class})
abstract class EndToEnd {
  private final Deque<AutoCloseable> opened = new ArrayDeque<>();
  private MiniCluster flink;
  private Wire wire;

  LocalCluster cluster;
  @TempDir Path folder;

  @BeforeEach
  void connect(LocalCluster cluster, MiniCluster flink) {
    this.cluster = cluster;
    this.flink = flink;
  }

  @AfterEach
  void closeAll() throws Exception {
    while (!opened.isEmpty()) {
      opened.pop().close();
    }
  }

  /** To the shared job. */
  Wire wire() {
    if (wire == null) {
      wire = closeLater(new Wire(cluster.bootstrap(), "fedstream"));
    }
    return wire;
  }

  /** Round 1 of a new task on the shared job. */
  PlainRound newRound() {
    return new PlainRound(wire(), SharedCluster.newTask(), 1);
  }

  OwnJob ownJob() {
    return ownJob(cluster.bootstrap());
  }

  OwnJob ownJob(String bootstrap) {
    return closeLater(new OwnJob(bootstrap, flink, folder));
  }

  /** Ready for its first transaction. It fences any earlier one of that name. */
  KafkaProducer<String, byte[]> transactional(OwnJob job, String name) {
    Map<String, Object> settings =
        Map.of("transactional.id", job.prefix() + "-" + name, "transaction.timeout.ms", 600_000);
    var producer = closeLater(job.wire().producer(settings));
    producer.initTransactions();
    return producer;
  }

  <T extends AutoCloseable> T closeLater(T resource) {
    opened.push(resource);
    return resource;
  }

  static void assertRefused(Runnable start, String... words) {
    assertThatThrownBy(start::run)
        .isInstanceOf(FedstreamException.class)
        .hasMessageContainingAll(words);
  }

  /** What this JVM has logged, with the parts that have rolled over. */
  static String log() throws IOException {
    Path newest = Path.of(System.getProperty("fedstream.log"));
    StringBuilder log = new StringBuilder();
    try (var parts = Files.newDirectoryStream(newest.getParent(), newest.getFileName() + "*")) {
      for (Path part : parts) {
        log.append(Files.readString(part, ISO_8859_1));
      }
    }
    return log.toString();
  }
}
