package io.fedstream.client.broker;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.record.DefaultRecordBatch;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.utils.BufferSupplier;
import org.apache.kafka.common.utils.ByteUtils;
import org.jspecify.annotations.Nullable;

/**
 * Records as their producer batched and compressed them. It expands one at a time, when that is
 * asked for. For one thread at a time. Close it unless it was read to its end.
 */
public final class Batch implements AutoCloseable {
  private final String topic;
  private final int partition;
  private final DefaultRecordBatch stored;
  private @Nullable InputStream in;
  private int unread;
  private long position;

  Batch(String topic, int partition, ByteBuffer bytes) {
    this.topic = topic;
    this.partition = partition;
    if (!(MemoryRecords.readableRecords(bytes).firstBatch() instanceof DefaultRecordBatch batch)) {
      throw new KafkaException(topic + " holds records in a format from before Kafka 0.11");
    }
    stored = batch;
    rewind();
  }

  public long firstOffset() {
    return stored.baseOffset();
  }

  public long endOffset() {
    return stored.nextOffset();
  }

  public int storedBytes() {
    return stored.sizeInBytes();
  }

  long newestTimestampMs() {
    return stored.maxTimestamp();
  }

  boolean isCompressed() {
    return stored.isCompressed();
  }

  /** As {@link #read}, but never a record that was read before. */
  public @Nullable ConsumerRecord<byte[], byte[]> next(long from) {
    return read(Math.max(from, position));
  }

  /** The first record at this offset or a later one. Going back expands the batch again. */
  public @Nullable ConsumerRecord<byte[], byte[]> read(long from) {
    if (from < position) {
      close();
    }
    try {
      ConsumerRecord<byte[], byte[]> found = null;
      while (found == null && unread > 0) {
        found = step(from);
      }
      return found;
    } catch (IOException | IllegalArgumentException e) {
      close();
      throw new KafkaException(
          String.format(
              "the batch at offset %s of %s-%s is damaged", firstOffset(), topic, partition),
          e);
    }
  }

  /** Frees the decompressor, which may have native memory. Reading may begin again afterwards. */
  @Override
  public void close() {
    release();
    rewind();
  }

  private @Nullable ConsumerRecord<byte[], byte[]> step(long from) throws IOException {
    if (in == null) {
      in = stored.recordInputStream(BufferSupplier.NO_CACHING);
    }
    // The record's own length. A broker does not check it in a compressed batch, so it may lie.
    ByteUtils.readVarint(in);
    in.skipNBytes(1); // Attributes, of which there are none.
    long timestampMs = stored.baseTimestamp() + ByteUtils.readVarlong(in);
    long offset = firstOffset() + ByteUtils.readVarint(in);
    ConsumerRecord<byte[], byte[]> record = null;
    if (offset < from) {
      RecordFields.skipAll(in);
    } else {
      record = record(offset, timestampMs, new RecordFields(in, storedBytes()));
    }
    position = offset + 1;
    if (--unread == 0) {
      release();
    }
    return record;
  }

  private ConsumerRecord<byte[], byte[]> record(long offset, long createdMs, RecordFields fields) {
    TimestampType type = stored.timestampType();
    return new ConsumerRecord<>(
        topic,
        partition,
        offset,
        type == TimestampType.LOG_APPEND_TIME ? stored.maxTimestamp() : createdMs,
        type,
        ConsumerRecord.NULL_SIZE,
        ConsumerRecord.NULL_SIZE,
        fields.key(),
        fields.value(),
        new RecordHeaders(fields.headers()),
        Optional.empty());
  }

  private void rewind() {
    unread = stored.countOrNull();
    position = Long.MIN_VALUE;
  }

  private void release() {
    try (InputStream unused = in) {
      in = null;
    } catch (IOException e) {
      throw new KafkaException("could not close a decompressor", e);
    }
  }
}
