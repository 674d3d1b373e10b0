package io.fedstream.kafka;

import io.fedstream.wire.Topic;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntToLongFunction;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Below which offset a partition's results have lived half of the topic's retention. */
public final class AgedResults implements IntToLongFunction, AutoCloseable {
  /** Each task asks at each checkpoint, and one answer does for all. */
  private static final long CACHE_MS = 1_000;

  private static final Logger LOG = LoggerFactory.getLogger(AgedResults.class);

  private final Map<Integer, Long> byPartition = new HashMap<>();
  private final TopicAdmin admin;
  private final String topic;
  private final KafkaLog log;
  private long askedAtMs;

  public AgedResults(KafkaAccess kafka) {
    this.admin = new TopicAdmin(kafka);
    this.topic = kafka.name(Topic.RESULTS);
    this.log = new KafkaLog(kafka, topic);
  }

  @Override
  public long applyAsLong(int partition) {
    if (System.currentTimeMillis() - askedAtMs > CACHE_MS) {
      byPartition.clear();
    }
    return byPartition.computeIfAbsent(partition, this::ask);
  }

  private long ask(int partition) {
    try {
      long retentionMs = admin.retentionMs(topic);
      if (retentionMs < 0) {
        return 0;
      }
      long end = admin.offset(new TopicPartition(topic, partition), OffsetSpec.latest());
      long agedMs = Math.max(0, System.currentTimeMillis() - retentionMs / 2);
      return Math.min(end, log.offsetAt(partition, agedMs));
    } catch (KafkaException e) {
      LOG.warn("Could not tell which results are about to expire", e);
      return 0;
    } finally {
      askedAtMs = System.currentTimeMillis();
    }
  }

  @Override
  public void close() {
    log.close();
    admin.close();
  }
}
