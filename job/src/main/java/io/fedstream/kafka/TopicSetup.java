package io.fedstream.kafka;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.KafkaException;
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
public record TopicSetup(KafkaAccess kafka, TopicAdmin admin) {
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
    for (Topic topic : Topic.OF_JOB) {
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
        Topic.OF_JOB.stream()
            .filter(topic -> !present.contains(kafka.name(topic)))
            .map(topic -> newTopic(topic, topic == Topic.UPDATES ? wanted : 1))
            .toList();
    Replication replication = new Replication(admin);
    admin.create(replication.forNew(missing));
    for (Topic topic : Topic.OF_JOB) {
      int count = check(topic, partitions, mayGrow);
      if (topic == Topic.UPDATES && partitions != null && count < partitions) {
        admin.grow(kafka.name(topic), partitions);
        count = partitions;
      }
      admin.endOffsets(kafka.name(topic), count);
      replaceDefaults(topic);
    }
    replication.raise(Topic.OF_JOB.stream().map(kafka::name).toList());
  }

  /** Creates those of a gateway's topics that are missing. The job must have created its own. */
  public static void prepareForGateway(KafkaAccess kafka, List<Topic> topics) {
    try (TopicAdmin admin = new TopicAdmin(kafka)) {
      new TopicSetup(kafka, admin).createMissing(topics);
    } catch (KafkaException e) {
      throw kafka.explain("create the gateway's topics", e);
    }
  }

  private void createMissing(List<Topic> topics) {
    Set<String> present = admin.names();
    List<Topic> missing =
        topics.stream().filter(topic -> !present.contains(kafka.name(topic))).toList();
    if (!missing.isEmpty()) {
      Replication replication = new Replication(admin);
      admin.create(replication.forNew(missing.stream().map(topic -> newTopic(topic, 1)).toList()));
      missing.forEach(topic -> admin.endOffsets(kafka.name(topic), 1));
      replication.raise(missing.stream().map(kafka::name).toList());
    }
    topics.forEach(topic -> checkSettings(topic, kafka.name(topic)));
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
    settings.put(TopicConfig.CLEANUP_POLICY_CONFIG, isTable(topic) ? "compact" : "delete");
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
      case ACCESS -> Map.of(bytes, UNLIMITED, time, UNLIMITED, TIMESTAMPS, BROKER_TIME);
      // An upload lasts a day. Its records hold bytes of an update, so none outlives two.
      case UPLOADS ->
          Map.of(
              bytes,
              UNLIMITED,
              time,
              hours(30),
              TopicConfig.SEGMENT_MS_CONFIG,
              hours(12),
              TIMESTAMPS,
              BROKER_TIME);
      case RECEIPTS, EVENTS -> Map.of();
    };
  }

  private static String hours(int count) {
    return Long.toString(Duration.ofHours(count).toMillis());
  }

  private static boolean isTable(Topic topic) {
    return topic == Topic.TASKS || topic == Topic.ACCESS;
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
    if (!isTable(topic)
        && admin.setting(name, TopicConfig.CLEANUP_POLICY_CONFIG).contains("compact")) {
      throw unfit(name + " is compacted, which would drop records that share a key");
    }
    if (topic == Topic.ACCESS
        && admin.setting(name, TopicConfig.CLEANUP_POLICY_CONFIG).contains("delete")
        && admin.retentionMs(name) >= 0) {
      throw unfit(name + " needs cleanup.policy=compact, or Kafka would delete the invitations");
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
