package io.fedstream.gateway.upload;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.BulkWriter;
import io.fedstream.client.broker.Records;
import io.fedstream.gateway.proto.Written;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;

/** Writes an update's chunks in order, and lets few wait for Kafka at a time. For one thread. */
final class ChunkStream {
  private static final int MAX_IN_FLIGHT = 8;

  private final Broker broker;
  private final BulkWriter writer;
  private final Envelope update;
  private final List<Header> headers;
  private final Deque<Future<RecordMetadata>> inFlight = new ArrayDeque<>();
  private int next;
  private @Nullable Written written;

  ChunkStream(Broker broker, BulkWriter writer, Envelope update, int first) {
    this.broker = broker;
    this.writer = writer;
    this.update = update;
    this.headers =
        update.headers().entrySet().stream()
            .map(h -> Records.newHeader(h.getKey(), h.getValue()))
            .toList();
    this.next = first;
  }

  boolean hasNext() {
    return next < update.chunks();
  }

  boolean nextIsLast() {
    return next == update.chunks() - 1;
  }

  int nextSize() {
    return (int) (bytesIn(next + 1) - bytesIn(next));
  }

  /** Takes {@link #nextSize} bytes. The producer copies them, so the buffer may be used again. */
  void send(byte[] buffer) {
    byte[] value = buffer.length == nextSize() ? buffer : Arrays.copyOf(buffer, nextSize());
    var record =
        new ProducerRecord<>(
            Topic.UPDATES.named(broker.connection().prefix()),
            null,
            update.client().getBytes(UTF_8),
            value,
            headers);
    if (update.chunks() > 1) {
      record.headers().add(Records.newHeader(Headers.CHUNK, new Chunk(next, update.chunks())));
    }
    inFlight.add(writer.send(record));
    next++;
    while (inFlight.size() > MAX_IN_FLIGHT
        || (!inFlight.isEmpty() && inFlight.getFirst().isDone())) {
      awaitOldest();
    }
  }

  void flush() {
    while (!inFlight.isEmpty()) {
      awaitOldest();
    }
  }

  /** How far into the update Kafka has every byte. */
  long acknowledged() {
    return bytesIn(next - inFlight.size());
  }

  /** Empty until Kafka has acknowledged a chunk of this stream. */
  Optional<Written> written() {
    return Optional.ofNullable(written);
  }

  private void awaitOldest() {
    RecordMetadata place = broker.await(inFlight.getFirst());
    inFlight.removeFirst();
    written =
        Written.newBuilder()
            .setPartition(place.partition())
            .setFirstOffset(written == null ? place.offset() : written.getFirstOffset())
            .setLastOffset(place.offset())
            .build();
  }

  private long bytesIn(int chunks) {
    return Math.min(update.length(), (long) chunks * Chunk.BYTES);
  }
}
