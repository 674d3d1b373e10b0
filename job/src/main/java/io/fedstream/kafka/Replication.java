package io.fedstream.kafka;

import static org.apache.kafka.common.config.TopicConfig.MIN_IN_SYNC_REPLICAS_CONFIG;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.errors.ApiException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives topics three replicas with two in sync, as far as there are brokers, and never lowers
 * either. A topic that has a {@code min.insync.replicas} of its own is left as it is.
 */
final class Replication {
  private static final int REPLICAS = 3;
  private static final int IN_SYNC = 2;
  private static final Duration COPY_PATIENCE = Duration.ofSeconds(20);
  private static final Duration RECHECK = Duration.ofMillis(100);
  private static final Logger LOG = LoggerFactory.getLogger(Replication.class);

  private final TopicAdmin admin;
  private final List<Node> brokers;
  private final int wanted;

  Replication(TopicAdmin admin) {
    this.admin = admin;
    this.brokers = admin.brokers();
    this.wanted = Math.min(REPLICAS, brokers.size());
  }

  List<NewTopic> forNew(List<NewTopic> topics) {
    if (wanted <= 1 || topics.isEmpty() || defaultSuffices(topics.get(0))) {
      return topics;
    }
    return topics.stream()
        .map(t -> new NewTopic(t.name(), t.numPartitions(), (short) wanted).configs(t.configs()))
        .toList();
  }

  private boolean defaultSuffices(NewTopic topic) {
    try {
      return admin.defaultReplicas(topic) >= wanted;
    } catch (ApiException e) {
      return false; // If the reason is not the default, creating the topic will tell it.
    }
  }

  /** What the job may not change, or Kafka is slow to copy, is left for the next submission. */
  void raise(List<String> topics) {
    if (wanted <= 1) {
      return;
    }
    List<String> inheriting =
        topics.stream()
            .filter(topic -> !admin.ownSettings(topic).containsKey(MIN_IN_SYNC_REPLICAS_CONFIG))
            .toList();
    List<String> growing = inheriting.stream().filter(this::addReplicas).toList();
    long giveUp = System.nanoTime() + COPY_PATIENCE.toNanos();
    while (!growing.stream().allMatch(this::isCopied) && System.nanoTime() - giveUp < 0) {
      LockSupport.parkNanos(RECHECK.toNanos());
    }
    inheriting.forEach(this::requireTwoInSync);
  }

  /** Returns whether Kafka has begun to copy. */
  private boolean addReplicas(String topic) {
    Map<TopicPartition, Optional<NewPartitionReassignment>> moves = new HashMap<>();
    for (TopicPartitionInfo partition : admin.describe(topic).partitions()) {
      if (partition.replicas().size() < wanted) {
        moves.put(
            new TopicPartition(topic, partition.partition()),
            Optional.of(new NewPartitionReassignment(widened(partition.replicas()))));
      }
    }
    try {
      if (!moves.isEmpty()) {
        admin.reassign(moves);
      }
      return !moves.isEmpty();
    } catch (ApiException e) {
      LOG.warn("Could not give {} {} replicas, so do it yourself: {}", topic, wanted, e.toString());
      return false;
    }
  }

  /** Keeps the leader first, and prefers racks that have no replica yet. */
  private List<Integer> widened(List<Node> replicas) {
    List<Node> chosen = new ArrayList<>(replicas);
    List<Node> spare = new ArrayList<>(brokers);
    spare.removeIf(broker -> chosen.stream().anyMatch(replica -> replica.id() == broker.id()));
    Collections.shuffle(spare);
    while (chosen.size() < wanted) {
      Node next =
          Collections.min(
              spare,
              Comparator.comparing(
                  broker ->
                      chosen.stream().anyMatch(c -> Objects.equals(c.rack(), broker.rack()))));
      spare.remove(next);
      chosen.add(next);
    }
    return chosen.stream().map(Node::id).toList();
  }

  private boolean isCopied(String topic) {
    return admin.describe(topic).partitions().stream().allMatch(p -> p.isr().size() >= wanted);
  }

  /** With two replicas, either broker's restart would stop all writes, as would copying now. */
  private void requireTwoInSync(String topic) {
    try {
      if (admin.describe(topic).partitions().stream()
              .allMatch(p -> p.replicas().size() >= REPLICAS && p.isr().size() >= IN_SYNC)
          && Integer.parseInt(admin.setting(topic, MIN_IN_SYNC_REPLICAS_CONFIG)) < IN_SYNC) {
        admin.set(topic, Map.of(MIN_IN_SYNC_REPLICAS_CONFIG, Integer.toString(IN_SYNC)));
      }
    } catch (ApiException e) {
      LOG.warn("Could not set min.insync.replicas=2 on {}: {}", topic, e.toString());
    }
  }
}
