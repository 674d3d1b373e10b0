package io.fedstream.kafka;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.errors.AuthorizationException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Creates the topics that are missing, makes all durable, and refuses those on which the promises
 * would not hold.
 */
record TopicSetup(KafkaAccess kafka, TopicAdmin admin) {
  private static final int DEFAULT_PARTITIONS = 2;
  private static final String BROKER_TIME = "LogAppendTime";
  private static final String TIMESTAMPS = TopicConfig.MESSAGE_TIMESTAMP_TYPE_CONFIG;
  private static final String UNCLEAN_ELECTION = TopicConfig.UNCLEAN_LEADER_ELECTION_ENABLE_CONFIG;
  private static final String UNLIMITED = "-1";
  private static final int MIN_RECORD_BYTES = 1_000_000;
  private static final Logger LOG = LoggerFactory.getLogger(TopicSetup.class);

  /** Changes nothing. With {@code mayGrow}, the updates topic may have too few partitions. */
  void check(@Nullable Integer partitions, boolean mayGrow) {
    Set<String> present = admin.names();
    for (Topic topic : Topic.values()) {
      if (present.contains(kafka.name(topic))) {
        check(topic, partitions, mayGrow);
      } else {
        checkMayCreate(topic);
      }
    }
  }

  private void checkMayCreate(Topic topic) {
    try {
      admin.defaultReplicas(newTopic(topic, 1));
    } catch (AuthorizationException e) {
      throw e;
    } catch (ApiException e) {
      // It may pass with the replicas that the job will ask for.
    }
  }

  /** Returns the number of its partitions. */
  private int check(Topic topic, @Nullable Integer partitions, boolean mayGrow) {
    String name = kafka.name(topic);
    int count = admin.describe(name).partitions().size();
    checkSettings(topic, name);
    if (topic == Topic.COMMANDS && count != 1) {
      throw unfit(name + " has " + count + " partitions, but commands need one order, so one");
    }
    if (topic == Topic.UPDATES
        && partitions != null
        && (mayGrow ? count > partitions : count != partitions)) {
      throw unfit(name + " has " + count + " partitions, but --partitions is " + partitions);
    }
    return count;
  }

  /** Returns once every partition answers, since a producer that comes sooner can stall. */
  void prepare(@Nullable Integer partitions, boolean mayGrow) {
    Set<String> present = admin.names();
    int wanted = Objects.requireNonNullElse(partitions, DEFAULT_PARTITIONS);
    List<NewTopic> missing =
        Stream.of(Topic.values())
            .filter(topic -> !present.contains(kafka.name(topic)))
            .map(topic -> newTopic(topic, topic == Topic.UPDATES ? wanted : 1))
            .toList();
    Replication replication = new Replication(admin);
    admin.create(replication.forNew(missing));
    for (Topic topic : Topic.values()) {
      int count = check(topic, partitions, mayGrow);
      if (topic == Topic.UPDATES && partitions != null && count < partitions) {
        admin.grow(kafka.name(topic), partitions);
        count = partitions;
      }
      admin.endOffsets(kafka.name(topic), count);
      replaceDefaults(topic);
    }
    replication.raise(Stream.of(Topic.values()).map(kafka::name).toList());
  }

  /** A topic that is missing has no partitions. */
  PinnedTopic pin(Topic topic) {
    String name = kafka.name(topic);
    return admin.names().contains(name)
        ? PinnedTopic.of(admin.describe(name))
        : PinnedTopic.atStart(name, "", 0);
  }

  void checkWhole(PinnedTopic topic) {
    if (admin.startOffsets(topic.name(), topic.partitions()).stream()
        .anyMatch(first -> first > 0)) {
      throw unfit(
          "the start of "
              + topic.name()
              + " was deleted, and the job has no state: restore a checkpoint, or give --from-now"
              + " to leave earlier rounds behind");
    }
  }

  private NewTopic newTopic(Topic topic, int partitions) {
    Map<String, String> settings = new HashMap<>(safeSettings(topic));
    settings.put(TopicConfig.CLEANUP_POLICY_CONFIG, topic == Topic.TASKS ? "compact" : "delete");
    if (topic == Topic.UPDATES || topic == Topic.COMMANDS) {
      settings.put(TIMESTAMPS, BROKER_TIME);
    }
    return new NewTopic(kafka.name(topic), Optional.of(partitions), Optional.empty())
        .configs(settings);
  }

  /**
   * What must not be left to the broker. A limit in bytes can delete a record of any age, such as
   * an open round's update or a task's newest model.
   */
  private static Map<String, String> safeSettings(Topic topic) {
    String time = TopicConfig.RETENTION_MS_CONFIG;
    String bytes = TopicConfig.RETENTION_BYTES_CONFIG;
    return switch (topic) {
      case UPDATES -> Map.of(bytes, UNLIMITED);
      case RESULTS -> Map.of(bytes, UNLIMITED, TIMESTAMPS, BROKER_TIME);
      case COMMANDS, MANIFESTS -> Map.of(bytes, UNLIMITED, time, UNLIMITED);
      case TASKS -> Map.of(bytes, UNLIMITED, time, UNLIMITED, TIMESTAMPS, BROKER_TIME);
      case RECEIPTS, EVENTS -> Map.of();
    };
  }

  /** For topics of an earlier release, or of an operator, whose own settings stay. */
  private void replaceDefaults(Topic topic) {
    String name = kafka.name(topic);
    Map<String, String> wanted = new HashMap<>(safeSettings(topic));
    // Only where it is needed, since some services refuse the very name of this setting.
    ConfigEntry unclean = admin.settings(name).get(UNCLEAN_ELECTION);
    if (unclean != null && Boolean.parseBoolean(unclean.value())) {
      wanted.put(UNCLEAN_ELECTION, "false");
    }
    wanted.keySet().removeAll(admin.ownSettings(name).keySet());
    try {
      if (!wanted.isEmpty()) {
        admin.set(name, wanted);
      }
    } catch (ApiException e) {
      LOG.warn("Could not set {} on {}, so set it yourself: {}", wanted, name, e.toString());
    }
  }

  private void checkSettings(Topic topic, String name) {
    if ((topic == Topic.COMMANDS || topic == Topic.UPDATES)
        && !admin.setting(name, TIMESTAMPS).equals(BROKER_TIME)) {
      throw unfit(
          name + " needs message.timestamp.type=LogAppendTime, or clients would set the time");
    }
    if (topic != Topic.TASKS
        && admin.setting(name, TopicConfig.CLEANUP_POLICY_CONFIG).contains("compact")) {
      throw unfit(name + " is compacted, which would drop records that share a key");
    }
    long limit = Long.parseLong(admin.setting(name, TopicConfig.MAX_MESSAGE_BYTES_CONFIG));
    if (limit < MIN_RECORD_BYTES) {
      throw unfit(name + " has max.message.bytes=" + limit + ", and needs " + MIN_RECORD_BYTES);
    }
  }

  static FedstreamException unfit(String message) {
    return new FedstreamException(Code.FAILED_PRECONDITION, message);
  }
}
