package io.fedstream.kafka;

import static org.apache.kafka.common.config.TopicConfig.SEGMENT_MS_CONFIG;

import io.fedstream.round.machine.OutRecord;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntFunction;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.RetriableException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes Kafka begin a new segment. It removes deleted records from its disk only by whole segments,
 * never the newest, and ends a segment only on a write that finds it older than {@code segment.ms}.
 * That setting is low for a moment only, since for good it would make thousands of files.
 */
record Segments(KafkaAccess kafka, TopicAdmin admin) {
  /** Nobody would choose this value, so it is known as ours if a crash leaves it behind. */
  private static final String BRIEF_MS = "501";

  /** For the brokers to learn of the setting, and for the segment to grow older than it. */
  private static final long PAUSE_MS = 1_500;

  private static final Logger LOG = LoggerFactory.getLogger(Segments.class);

  /**
   * Writes a filler into each partition, and returns their offsets. Whatever the topic held before
   * the call then lies in segments that end at or before those.
   */
  List<Long> end(Topic topic, IntFunction<OutRecord> filler) {
    String name = kafka.name(topic);
    String own = admin.ownSettings(name).get(SEGMENT_MS_CONFIG);
    try {
      admin.set(name, Map.of(SEGMENT_MS_CONFIG, BRIEF_MS));
    } catch (RetriableException e) {
      throw e;
    } catch (ApiException e) {
      LOG.warn("Deleted records of {} stay until its segments expire: {}", name, e.toString());
      return fill(topic, filler);
    }
    try {
      Thread.sleep(PAUSE_MS);
      return fill(topic, filler);
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    } finally {
      if (own == null || own.equals(BRIEF_MS)) {
        admin.unset(name, SEGMENT_MS_CONFIG);
      } else {
        admin.set(name, Map.of(SEGMENT_MS_CONFIG, own));
      }
    }
  }

  /** Undoes what an interrupted {@link #end} has left. */
  void repair(Topic topic) {
    if (BRIEF_MS.equals(admin.ownSettings(kafka.name(topic)).get(SEGMENT_MS_CONFIG))) {
      admin.unset(kafka.name(topic), SEGMENT_MS_CONFIG);
    }
  }

  private List<Long> fill(Topic topic, IntFunction<OutRecord> filler) {
    int partitions = admin.describe(kafka.name(topic)).partitions().size();
    List<Long> offsets = new ArrayList<>();
    try (KafkaOutputLog log = new KafkaOutputLog(kafka)) {
      for (int partition = 0; partition < partitions; partition++) {
        offsets.add(
            Objects.requireNonNull(log.write(filler.apply(partition)).get(topic)).getOffset());
      }
    }
    return offsets;
  }
}
