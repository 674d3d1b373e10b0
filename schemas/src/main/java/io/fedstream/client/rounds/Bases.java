package io.fedstream.client.rounds;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.Progress;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;

/** Writes models into the results topic, and finds them there by their digests. */
public record Bases(Broker broker) {
  public String put(String task, Bytes model, Progress progress) {
    Format format = Formats.detect(model);
    format.layout(model);
    Limits.check("the size of a model", model.size(), Chunk.MAX_TOTAL_BYTES);
    String sha256 = Sha256.of(model);
    int count = Chunk.countFor(model.size());
    broker.requireTopic(Topic.RESULTS);
    try (BulkWriter writer = new BulkWriter(broker)) {
      AtomicReference<@Nullable Exception> failed = new AtomicReference<>();
      for (int index = 0; index < count && failed.get() == null; index++) {
        long from = (long) index * Chunk.BYTES;
        var record =
            new ProducerRecord<>(
                Topic.RESULTS.named(broker.connection().prefix()),
                null,
                task.getBytes(UTF_8),
                model.slice(from, Math.min(Chunk.BYTES, model.size() - from)).toArray(),
                List.of(
                    Records.newHeader(Headers.TASK, task),
                    Records.newHeader(Headers.TYPE, Headers.TYPE_BASE),
                    Records.newHeader(Headers.FORMAT, format.name()),
                    Records.newHeader(Headers.CHUNK, new Chunk(index, count)),
                    Records.newHeader(Headers.SHA256, sha256),
                    Records.newHeader(Headers.ID, "base/" + index + "/" + sha256 + "/" + task)));
        var unused =
            writer.send(
                record,
                (written, cause) -> {
                  failed.compareAndSet(null, cause);
                  progress.report(Math.min(model.size(), from + Chunk.BYTES), model.size());
                });
      }
      writer.flush();
      Exception failure = failed.get();
      if (failure != null) {
        throw broker.explain(failure);
      }
    }
    return sha256;
  }

  /** Scans the records that {@code among} admits. */
  public Optional<Bytes> find(
      String sha256, Predicate<ConsumerRecord<byte[], byte[]>> among, Spool spool) {
    ChunkJoiner joiner =
        new ChunkJoiner(
            among.and(record -> Records.header(record, Headers.SHA256).equals(sha256)), spool);
    try (TopicReader reader = TopicReader.seeking(broker, Topic.RESULTS)) {
      return reader.scan(joiner::add).map(ChunkJoiner.Whole::bytes);
    }
  }
}
