package io.fedstream.flink;

import io.fedstream.client.broker.Batch;
import io.fedstream.client.broker.BatchConsumer;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.flink.connector.base.source.reader.RecordsBySplits;
import org.apache.flink.connector.base.source.reader.RecordsWithSplitIds;
import org.apache.flink.connector.base.source.reader.splitreader.SplitReader;
import org.apache.flink.connector.base.source.reader.splitreader.SplitsChange;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.jspecify.annotations.Nullable;

/**
 * Fetches one subtask's partitions. Unlike the connector's reader it also tells of offsets that
 * give no record, as transaction markers and aborted records do. Or else a restore would take them
 * for unread updates once retention had deleted them.
 */
final class PartitionReader implements SplitReader<PartitionReader.Step, KafkaPartitionSplit> {
  private static final Duration POLL = Duration.ofSeconds(10);

  /** All before {@code nextOffset} has been read, once the batch, if there is one, is handled. */
  record Step(@Nullable Batch batch, long nextOffset) {}

  private final KafkaConsumer<ByteBuffer, ByteBuffer> consumer;
  private final Set<TopicPartition> partitions = new HashSet<>();
  private final Counter bytesIn;
  private volatile long lag;

  PartitionReader(Map<String, Object> settings, SourceReaderMetricGroup metrics) {
    consumer = BatchConsumer.open(settings);
    bytesIn = metrics.getIOMetricGroup().getNumBytesInCounter();
    metrics.setPendingRecordsGauge(() -> lag);
  }

  @Override
  public RecordsWithSplitIds<Step> fetch() {
    RecordsBySplits.Builder<Step> steps = new RecordsBySplits.Builder<>();
    ConsumerRecords<ByteBuffer, ByteBuffer> polled = poll();
    for (TopicPartition partition : polled.partitions()) {
      String split = KafkaPartitionSplit.toSplitId(partition);
      for (Batch batch : BatchConsumer.batches(polled.records(partition))) {
        bytesIn.inc(batch.storedBytes());
        steps.add(split, new Step(batch, batch.endOffset()));
      }
    }
    polled
        .nextOffsets()
        .forEach(
            (partition, next) ->
                steps.add(KafkaPartitionSplit.toSplitId(partition), new Step(null, next.offset())));
    return steps.build();
  }

  private ConsumerRecords<ByteBuffer, ByteBuffer> poll() {
    try {
      // Before the poll, since a wake-up in here would drop what that had returned.
      lag = partitions.stream().mapToLong(each -> consumer.currentLag(each).orElse(0)).sum();
      return consumer.poll(POLL);
    } catch (WakeupException wanted) {
      return ConsumerRecords.empty();
    }
  }

  /** {@link PartitionAssigner} only ever adds partitions, each with an offset. */
  @Override
  public void handleSplitsChanges(SplitsChange<KafkaPartitionSplit> added) {
    added.splits().forEach(split -> partitions.add(split.getTopicPartition()));
    consumer.assign(partitions);
    added
        .splits()
        .forEach(split -> consumer.seek(split.getTopicPartition(), split.getStartingOffset()));
  }

  @Override
  public void wakeUp() {
    consumer.wakeup();
  }

  @Override
  public void close() {
    consumer.close();
  }
}
