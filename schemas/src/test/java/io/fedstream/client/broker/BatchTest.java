package io.fedstream.client.broker;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.wire.Oversize;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.DefaultRecordBatch;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.SimpleRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class BatchTest {
  private static final long FIRST = 100;
  private static final byte[] KEY = "site".getBytes(UTF_8);
  private static final Header TASK = new RecordHeader("task", "t".getBytes(UTF_8));
  private static final SimpleRecord NEXT = record(KEY, new byte[] {7}, TASK);

  @ParameterizedTest
  @EnumSource
  void givesBackWhatKafkaWroteInAnyOrder(CompressionType codec) {
    long seed = 20L + codec.id;
    Random random = new Random(seed);
    SimpleRecord[] written =
        Stream.generate(() -> randomRecord(random)).limit(50).toArray(SimpleRecord[]::new);

    try (Batch batch = batch(codec, written)) {
      for (int turn = 0; turn < 200; turn++) {
        int index = random.nextInt(written.length);
        ConsumerRecord<byte[], byte[]> read = batch.read(FIRST + index);
        assertThat(read.offset()).as("seed %s", seed).isEqualTo(FIRST + index);
        assertThat(simple(read)).as("seed %s", seed).isEqualTo(written[index]);
      }
      assertThat(batch.read(batch.endOffset())).isNull();
    }
  }

  @ParameterizedTest
  @EnumSource(names = "NONE", mode = EnumSource.Mode.EXCLUDE)
  void aValueOverTheLimitLeavesOnlyItsAddress(CompressionType codec) {
    assertCutTo(codec, record(KEY, new byte[Oversize.MAX_VALUE_BYTES + 1], TASK), KEY, TASK);
  }

  @Test
  void aRecordAtBothLimitsIsWhole() {
    byte[] padding = new byte[Oversize.MAX_HEAD_BYTES - Oversize.BYTES_PER_HEADER - KEY.length - 1];
    SimpleRecord largest =
        record(KEY, new byte[Oversize.MAX_VALUE_BYTES], new RecordHeader("p", padding));

    assertThat(simple(batch(CompressionType.ZSTD, largest).next(0))).isEqualTo(largest);
  }

  @Test
  void whatABrokerTookUncompressedIsWhole() {
    SimpleRecord large = record(KEY, new byte[Oversize.MAX_VALUE_BYTES + 1]);

    assertThat(simple(batch(CompressionType.NONE, large).next(0))).isEqualTo(large);
  }

  @Test
  void aHugeKeyOrHeaderIsLeftOut() {
    byte[] huge = new byte[Oversize.MAX_HEAD_BYTES + 1];
    Header hugeName = new RecordHeader(new String(huge, UTF_8), KEY);

    assertCutTo(CompressionType.ZSTD, record(huge, KEY, TASK), null, TASK);
    assertCutTo(CompressionType.ZSTD, record(KEY, KEY, hugeName, TASK), KEY, TASK);
    assertCutTo(
        CompressionType.ZSTD, record(KEY, KEY, new RecordHeader("m", huge), TASK), KEY, TASK);
  }

  @Test
  void ofTooManyHeadersTheFirstAreKept() {
    Header[] many = Collections.nCopies(1_000_000, TASK).toArray(Header[]::new);
    Header[] kept = Collections.nCopies(100, TASK).toArray(Header[]::new);

    assertCutTo(CompressionType.ZSTD, record(KEY, KEY, many), KEY, kept);
  }

  @Test
  void aWriterCannotSetTheMark() {
    SimpleRecord posing = record(KEY, new byte[0], new RecordHeader(Oversize.HEADER, KEY), TASK);

    assertThat(batch(CompressionType.NONE, posing).next(0).headers()).containsExactly(TASK);
  }

  @Test
  void aRecordsOwnLengthIsNotBelieved() {
    ByteBuffer bytes = MemoryRecords.withRecords(FIRST, Compression.NONE, NEXT).buffer();
    bytes.put(DefaultRecordBatch.RECORD_BATCH_OVERHEAD, (byte) 126);

    assertThat(simple(new Batch("t", 0, bytes).next(0))).isEqualTo(NEXT);
  }

  private static void assertCutTo(
      CompressionType codec, SimpleRecord oversize, byte[] key, Header... kept) {
    List<Header> headers = new ArrayList<>(List.of(kept));
    headers.add(new RecordHeader(Oversize.HEADER, new byte[0]));
    Batch batch = batch(codec, oversize, NEXT);

    assertThat(simple(batch.next(0))).isEqualTo(record(key, null, headers.toArray(Header[]::new)));
    assertThat(simple(batch.next(0))).isEqualTo(NEXT);
    assertThat(batch.next(0)).isNull();
    assertThat(simple(batch.read(FIRST + 1))).as("after skipping it").isEqualTo(NEXT);
  }

  private static Batch batch(CompressionType codec, SimpleRecord... records) {
    Compression compression = Compression.of(codec).build();
    return new Batch("t", 0, MemoryRecords.withRecords(FIRST, compression, records).buffer());
  }

  private static SimpleRecord record(byte[] key, byte[] value, Header... headers) {
    return new SimpleRecord(5, key, value, headers);
  }

  private static SimpleRecord simple(ConsumerRecord<byte[], byte[]> read) {
    return new SimpleRecord(read.timestamp(), read.key(), read.value(), read.headers().toArray());
  }

  private static SimpleRecord randomRecord(Random random) {
    Header[] headers =
        Stream.generate(() -> new RecordHeader("é".repeat(random.nextInt(3)), bytes(random, 40)))
            .limit(random.nextInt(4))
            .toArray(Header[]::new);
    return new SimpleRecord(
        random.nextLong(1L << 45), bytes(random, 2000), bytes(random, 40_000), headers);
  }

  private static byte[] bytes(Random random, int most) {
    int kind = random.nextInt(5);
    if (kind == 0) {
      return null;
    }
    byte[] bytes = new byte[kind == 1 ? 0 : random.nextInt(most)];
    random.nextBytes(bytes);
    return bytes;
  }
}
