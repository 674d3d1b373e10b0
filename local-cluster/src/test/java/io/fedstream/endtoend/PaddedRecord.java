package io.fedstream.endtoend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.message.ProduceRequestData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.DefaultRecordBatch;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.requests.AbstractResponse;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.requests.RequestHeader;
import org.apache.kafka.common.utils.ByteBufferOutputStream;
import org.apache.kafka.common.utils.ByteUtils;
import org.apache.kafka.common.utils.Utils;

/**
 * A record with {@code zeros} zero bytes added to one field. It is compressed as it is made, and
 * sent without a producer, which would need the memory for all of it.
 */
record PaddedRecord(ProducerRecord<String, byte[]> record, Field field, int zeros) {
  enum Field {
    KEY,
    VALUE,
    ONE_HEADER,
    /** Two zeros are a header with an empty name and value. */
    MANY_HEADERS,
    /** Adds nothing, but the record's length says so. */
    CLAIMED_LENGTH
  }

  private static final short PRODUCE_VERSION = 9;

  /** Writes one batch of that many copies, and fails unless the broker takes it. */
  void send(String bootstrap, CompressionType codec, int copies) throws IOException {
    var topic = new ProduceRequestData.TopicProduceData().setName(record.topic());
    topic.setPartitionData(
        List.of(
            new ProduceRequestData.PartitionProduceData()
                .setIndex(record.partition() == null ? 0 : record.partition())
                .setRecords(batch(codec, copies))));
    var data = new ProduceRequestData().setAcks((short) -1).setTimeoutMs(60_000);
    data.topicData().add(topic);
    var header = new RequestHeader(ApiKeys.PRODUCE, PRODUCE_VERSION, "test", 1);
    byte[] request =
        Utils.toArray(new ProduceRequest(data, PRODUCE_VERSION).serializeWithHeader(header));
    URI broker = URI.create("kafka://" + bootstrap);
    try (Socket socket = new Socket(broker.getHost(), broker.getPort())) {
      socket.setSoTimeout(120_000);
      var out = new DataOutputStream(socket.getOutputStream());
      out.writeInt(request.length);
      out.write(request);
      var in = new DataInputStream(socket.getInputStream());
      ByteBuffer answer = ByteBuffer.wrap(in.readNBytes(in.readInt()));
      assertThat(AbstractResponse.parseResponse(answer, header).errorCounts())
          .containsOnlyKeys(Errors.NONE);
    }
  }

  private MemoryRecords batch(CompressionType codec, int copies) throws IOException {
    var bytes = new ByteBufferOutputStream(1 << 20);
    bytes.position(DefaultRecordBatch.RECORD_BATCH_OVERHEAD);
    Compression compression = Compression.of(codec).build();
    try (var out =
        new DataOutputStream(compression.wrapForOutput(bytes, RecordBatch.MAGIC_VALUE_V2))) {
      for (int index = 0; index < copies; index++) {
        var measured = new DataOutputStream(OutputStream.nullOutputStream());
        write(index, measured);
        ByteUtils.writeVarint(measured.size() + padding(Field.CLAIMED_LENGTH), out);
        write(index, out);
      }
    }
    ByteBuffer batch = bytes.buffer().flip();
    long now = System.currentTimeMillis();
    DefaultRecordBatch.writeHeader(
        batch,
        0,
        copies - 1,
        batch.limit(),
        RecordBatch.MAGIC_VALUE_V2,
        codec,
        TimestampType.CREATE_TIME,
        now,
        now,
        RecordBatch.NO_PRODUCER_ID,
        RecordBatch.NO_PRODUCER_EPOCH,
        RecordBatch.NO_SEQUENCE,
        false,
        false,
        false,
        RecordBatch.NO_PARTITION_LEADER_EPOCH,
        copies);
    return MemoryRecords.readableRecords(batch.position(0));
  }

  private void write(int index, DataOutputStream out) throws IOException {
    out.writeShort(0); // Attributes, and the time since the batch's first.
    ByteUtils.writeVarint(index, out);
    write(record.key().getBytes(UTF_8), padding(Field.KEY), out);
    write(record.value(), padding(Field.VALUE), out);
    Header[] headers = record.headers().toArray();
    ByteUtils.writeVarint(headers.length + 1 + padding(Field.MANY_HEADERS) / 2, out);
    for (Header header : headers) {
      write(header.key().getBytes(UTF_8), 0, out);
      write(header.value(), 0, out);
    }
    write("padding".getBytes(UTF_8), 0, out);
    write(new byte[0], padding(Field.ONE_HEADER), out);
    writeZeros(padding(Field.MANY_HEADERS), out);
  }

  private int padding(Field where) {
    return where == field ? zeros : 0;
  }

  private static void write(byte[] bytes, int zeros, DataOutputStream out) throws IOException {
    ByteUtils.writeVarint(bytes.length + zeros, out);
    out.write(bytes);
    writeZeros(zeros, out);
  }

  private static void writeZeros(int count, DataOutputStream out) throws IOException {
    byte[] block = new byte[Math.min(count, 1 << 16)];
    for (int left = count; left > 0; left -= block.length) {
      out.write(block, 0, Math.min(left, block.length));
    }
  }
}
