package io.fedstream.kafka;

import io.fedstream.proto.Position;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.OutputLog;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.RecordMetadata;

/** Writes through a producer of its own. Nothing is in flight when a checkpoint is taken. */
public final class KafkaOutputLog implements OutputLog, AutoCloseable {
  private final KafkaAccess kafka;
  private final KafkaProducer<byte[], byte[]> producer;
  private final List<Map.Entry<Topic, Future<RecordMetadata>>> inFlight = new ArrayList<>();

  public KafkaOutputLog(KafkaAccess kafka) {
    this.kafka = kafka;
    this.producer = new KafkaProducer<>(kafka.producer(0));
  }

  @Override
  public void append(OutRecord record) {
    inFlight.add(Map.entry(record.topic(), producer.send(kafka.toKafka(record))));
  }

  @Override
  public Map<Topic, Position> flush() {
    Map<Topic, Position> first = new EnumMap<>(Topic.class);
    for (Map.Entry<Topic, Future<RecordMetadata>> sent : inFlight) {
      RecordMetadata at = KafkaFutures.await(sent.getValue());
      first.putIfAbsent(
          sent.getKey(),
          Position.newBuilder().setPartition(at.partition()).setOffset(at.offset()).build());
    }
    inFlight.clear();
    return first;
  }

  @Override
  public void close() {
    producer.close(Duration.ZERO);
  }
}
