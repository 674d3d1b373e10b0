package io.fedstream.client.broker;

import java.nio.ByteBuffer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.DefaultRecordBatch;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.Records;
import org.apache.kafka.common.record.SimpleRecord;

/** Reads the input as the records of a batch, once in order and once skipping them all. */
public final class BatchFuzzer {
  private static final int HEADER_BYTES = DefaultRecordBatch.RECORD_BATCH_OVERHEAD;

  private BatchFuzzer() {}

  public static void fuzzerTestOneInput(byte[] input) {
    SimpleRecord blank = new SimpleRecord(new byte[0]);
    ByteBuffer header = MemoryRecords.withRecords(Compression.NONE, blank, blank, blank).buffer();
    ByteBuffer bytes = ByteBuffer.allocate(HEADER_BYTES + input.length);
    bytes.put(header.limit(HEADER_BYTES)).put(input).flip();
    bytes.putInt(Records.SIZE_OFFSET, bytes.limit() - Records.LOG_OVERHEAD);
    try (Batch batch = new Batch("t", 0, bytes)) {
      for (int read = 0; batch.next(0) != null; read++) {
        if (read == 3) {
          throw new AssertionError("more records than the batch has");
        }
      }
      batch.close();
      batch.read(Long.MAX_VALUE);
    } catch (KafkaException damaged) {
      // No broker would have stored it.
    }
  }
}
