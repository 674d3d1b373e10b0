package io.fedstream.client.broker;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Message;
import io.fedstream.FedstreamException;
import io.fedstream.proto.Position;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import java.util.Arrays;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;

/** Keys, headers and values of Kafka records. */
public final class Records {
  private Records() {}

  public static Header newHeader(String name, Object value) {
    return new RecordHeader(name, value.toString().getBytes(UTF_8));
  }

  /** Empty if the record has no such header. */
  public static String header(ConsumerRecord<byte[], byte[]> record, String name) {
    Header header = record.headers().lastHeader(name);
    return header == null || header.value() == null ? "" : new String(header.value(), UTF_8);
  }

  public static String key(ConsumerRecord<byte[], byte[]> record) {
    return record.key() == null ? "" : new String(record.key(), UTF_8);
  }

  public static Position position(ConsumerRecord<byte[], byte[]> record) {
    return Position.newBuilder()
        .setPartition(record.partition())
        .setOffset(record.offset())
        .build();
  }

  public static boolean hasKey(ConsumerRecord<byte[], byte[]> record, String key) {
    return Arrays.equals(record.key(), key.getBytes(UTF_8));
  }

  public static Encoding encoding(ConsumerRecord<byte[], byte[]> record) {
    return Encoding.ofContentType(header(record, Headers.CONTENT_TYPE));
  }

  /** Empty for a record that the job cannot have written: one stray must not stop every reader. */
  @SuppressWarnings("unchecked") // A message's builder builds its own type.
  public static <M extends Message> Optional<M> decode(
      ConsumerRecord<byte[], byte[]> record, M prototype) {
    try {
      return Optional.ofNullable(record.value())
          .map(value -> (M) encoding(record).decode(value, prototype.newBuilderForType()).build());
    } catch (FedstreamException stray) {
      return Optional.empty();
    }
  }
}
