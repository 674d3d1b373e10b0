package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cluster.ThreeBrokers;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.Test;

/** Three brokers whose defaults would lose records: one replica, and tight retention. */
class ReplicationInterop extends EndToEnd {
  private static final List<String> KEPT = List.of("commands", "manifests", "tasks");
  private static final List<String> ALL =
      List.of("updates", "commands", "results", "manifests", "receipts", "events", "tasks");
  private static final Map<String, String> CARELESS =
      Map.of(
          "log.retention.bytes", "1000",
          "log.retention.ms", "3600000",
          "unclean.leader.election.enable", "true");

  @Test
  void newAndExistingTopicsBecomeDurableAndAnOperatorsChoicesStay() throws Exception {
    ThreeBrokers brokers = closeLater(new ThreeBrokers(folder, CARELESS));
    OwnJob fresh = ownJob(brokers.bootstrap());
    OwnJob upgraded = ownJob(brokers.bootstrap());
    OwnJob tuned = ownJob(brokers.bootstrap());
    // As the first release created them.
    create(upgraded, "updates", 2, Map.of("message.timestamp.type", "LogAppendTime"));
    create(
        upgraded,
        "commands",
        1,
        Map.of("message.timestamp.type", "LogAppendTime", "retention.ms", "-1"));
    create(upgraded, "tasks", 1, Map.of("cleanup.policy", "compact"));
    create(tuned, "results", 1, Map.of("min.insync.replicas", "1", "retention.bytes", "5000000"));

    fresh.setUp();
    tuned.setUp();
    upgraded.start();

    assertDurable(fresh);
    assertDurable(upgraded);
    assertThat(partitions(tuned, "results")).allMatch(p -> p.replicas().size() == 1);
    assertThat(setting(tuned, "results", "retention.bytes")).isEqualTo("5000000");
    PlainRound round = upgraded.round("t", 1).start(Model.of(0));
    round.send(0, "a", Model.of(1));
    round.send(1, "b", Model.of(2));
    brokers.stopLast();
    round.send(0, "c", Model.of(6));
    assertThat(round.complete().awaitResult().floats("w")).containsExactly(3);
  }

  private static void assertDurable(OwnJob job) {
    await("every broker's view")
        .untilAsserted(
            () -> {
              for (String kind : ALL) {
                assertThat(partitions(job, kind)).allMatch(p -> p.isr().size() == 3, kind);
                assertThat(setting(job, kind, "min.insync.replicas")).isEqualTo("2");
                assertThat(setting(job, kind, "unclean.leader.election.enable")).isEqualTo("false");
              }
              for (String kind : KEPT) {
                assertThat(setting(job, kind, "retention.bytes")).isEqualTo("-1");
                assertThat(setting(job, kind, "retention.ms")).isEqualTo("-1");
              }
              assertThat(setting(job, "results", "retention.bytes")).isEqualTo("-1");
              assertThat(setting(job, "updates", "retention.ms")).isEqualTo("3600000");
            });
  }

  private static void create(OwnJob job, String kind, int partitions, Map<String, String> own) {
    NewTopic topic = new NewTopic(job.topic(kind), partitions, (short) 1).configs(own);
    join(job.admin().createTopics(List.of(topic)).all());
  }

  private static List<TopicPartitionInfo> partitions(OwnJob job, String kind) {
    var found = join(job.admin().describeTopics(List.of(job.topic(kind))).allTopicNames());
    return found.get(job.topic(kind)).partitions();
  }

  private static String setting(OwnJob job, String kind, String name) {
    ConfigResource topic = new ConfigResource(ConfigResource.Type.TOPIC, job.topic(kind));
    return join(job.admin().describeConfigs(List.of(topic)).all()).get(topic).get(name).value();
  }
}
