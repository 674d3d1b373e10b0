package io.fedstream.kafka;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.ApiException;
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

  /** Returns once every partition answers, since a producer that comes sooner can stall. */
  public void prepare(@Nullable Integer partitions) {
    Set<String> present = admin.names();
    List<NewTopic> missing = new ArrayList<>();
    for (Topic topic : Topic.values()) {
      if (!present.contains(kafka.name(topic))) {
        int count = partitions == null ? DEFAULT_PARTITIONS : partitions;
        missing.add(newTopic(topic, topic == Topic.UPDATES ? count : 1));
      }
    }
    Replication replication = new Replication(admin);
    admin.create(replication.forNew(missing));
    for (Topic topic : Topic.values()) {
      String name = kafka.name(topic);
      int count = admin.describe(name).partitions().size();
      admin.endOffsets(name, count);
      checkSettings(topic, name);
      if (topic == Topic.COMMANDS && count != 1) {
        throw unfit(name + " has " + count + " partitions, but commands need one order, so one");
      }
      if (topic == Topic.UPDATES && partitions != null && count != partitions) {
        throw unfit(name + " has " + count + " partitions, but --partitions is " + partitions);
      }
    }
    List<String> names = Stream.of(Topic.values()).map(kafka::name).toList();
    Stream.of(Topic.values()).forEach(this::replaceDefaults);
    replication.raise(names);
  }

  public void growUpdates(int partitions) {
    String name = kafka.name(Topic.UPDATES);
    if (admin.names().contains(name) && admin.describe(name).partitions().size() < partitions) {
      admin.grow(name, partitions);
    }
  }

  /** For a job that reads the topic from offset 0, or has state that tells it where to go on. */
  public PinnedTopic pinAtStart(Topic topic) {
    TopicDescription found = admin.describe(kafka.name(topic));
    return pinned(found, Collections.nCopies(found.partitions().size(), 0L));
  }

  public PinnedTopic pinAtEnd(Topic topic) {
    TopicDescription found = admin.describe(kafka.name(topic));
    return pinned(found, admin.endOffsets(found.name(), found.partitions().size()));
  }

  public void checkWhole(PinnedTopic topic) {
    if (admin.startOffsets(topic.name(), topic.partitions()).stream()
        .anyMatch(first -> first > 0)) {
      throw unfit(
          "the start of "
              + topic.name()
              + " was deleted, and the job has no state: restore a checkpoint, or give --from-now"
              + " to leave earlier rounds behind");
    }
  }

  private static PinnedTopic pinned(TopicDescription topic, List<Long> offsets) {
    return new PinnedTopic(topic.name(), topic.topicId().toString(), List.copyOf(offsets));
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

  public static FedstreamException unfit(String message) {
    return new FedstreamException(Code.FAILED_PRECONDITION, message);
  }

  public static FedstreamException partitionsChanged(String topic, int before, int now) {
    return unfit(
        topic
            + " had "
            + before
            + " partition(s) and now has "
            + now
            + ": start the job without its state, and with --from-now");
  }

  public static FedstreamException recreated(String topic) {
    return unfit(
        topic
            + " was deleted and created again: start the job without its state, and with"
            + " --from-now");
  }
}
