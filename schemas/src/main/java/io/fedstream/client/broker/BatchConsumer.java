package io.fedstream.client.broker;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.kafka.clients.ClientRequest;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.KafkaClient;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.Records;
import org.apache.kafka.common.record.SimpleRecord;
import org.apache.kafka.common.requests.FetchResponse;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;
import org.apache.kafka.common.utils.CloseableIterator;

/**
 * Makes the consumer of every reader: one that hands out whole batches, still compressed. So a poll
 * holds no more than was fetched, and {@link Batch} decides what is expanded.
 *
 * <p>Kafka's consumer allocates whatever size a compressed record claims, 500 records at a time,
 * and has no setting or hook that comes before that. Hence its network client is wrapped, and in
 * each fetch response a batch poses as one record, at its last offset, whose value is the batch.
 * Checksums, transactions, positions and changes of leader remain the consumer's business.
 */
public final class BatchConsumer {
  private static final Record BLANK =
      MemoryRecords.withRecords(Compression.NONE, new SimpleRecord(new byte[0]))
          .records()
          .iterator()
          .next();

  private final boolean showsMarkers;

  private BatchConsumer(boolean showsMarkers) {
    this.showsMarkers = showsMarkers;
  }

  /** After a seek, the first batch may begin before the offset that was sought. */
  public static KafkaConsumer<ByteBuffer, ByteBuffer> open(Map<?, ?> settings) {
    return new BatchConsumer(false).connect(settings);
  }

  /** Sees every batch in the log: transaction markers, and open or aborted transactions too. */
  static KafkaConsumer<ByteBuffer, ByteBuffer> openUnfiltered(Map<?, ?> settings) {
    return new BatchConsumer(true).connect(settings);
  }

  public static List<Batch> batches(Iterable<ConsumerRecord<ByteBuffer, ByteBuffer>> polled) {
    List<Batch> batches = new ArrayList<>();
    polled.forEach(each -> batches.add(new Batch(each.topic(), each.partition(), each.value())));
    return batches;
  }

  private KafkaConsumer<ByteBuffer, ByteBuffer> connect(Map<?, ?> given) {
    Map<String, Object> settings = new HashMap<>();
    given.forEach((name, value) -> settings.put(name.toString(), value));
    // No reader joins a group, and the newer group protocol would bring another kind of consumer.
    settings.keySet().removeIf(name -> name.startsWith("group."));
    settings.remove(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG);
    if (showsMarkers) {
      settings.put(ConsumerConfig.ISOLATION_LEVEL_CONFIG, "read_uncommitted");
    }
    var consumer =
        new KafkaConsumer<>(settings, new ByteBufferDeserializer(), new ByteBufferDeserializer());
    try {
      Object delegate = field(consumer, "delegate").get(consumer);
      Object network = field(delegate, "client").get(delegate);
      Field client = field(network, "client");
      client.set(network, intercepting((KafkaClient) client.get(network)));
      return consumer;
    } catch (ReflectiveOperationException e) {
      consumer.close(CloseOptions.timeout(Duration.ZERO));
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "the kafka-clients on the class path is not the version that fedstream declares",
          e);
    }
  }

  private KafkaClient intercepting(KafkaClient client) {
    return proxy(
        KafkaClient.class,
        (self, method, args) -> {
          // Not sooner: while a request is unsent, the consumer casts its handler to its own class.
          if (method.getName().equals("send") && args[0] instanceof ClientRequest request) {
            args[0] =
                client.newClientRequest(
                    request.destination(),
                    request.requestBuilder(),
                    request.createdTimeMs(),
                    request.expectResponse(),
                    request.requestTimeoutMs(),
                    response -> request.callback().onComplete(sealed(response)));
          }
          return method.invoke(client, args);
        });
  }

  private ClientResponse sealed(ClientResponse response) {
    if (response.responseBody() instanceof FetchResponse fetched) {
      for (var topic : fetched.data().responses()) {
        for (var partition : topic.partitions()) {
          if (partition.records() instanceof MemoryRecords records && records.sizeInBytes() > 0) {
            partition.setRecords(
                answering(Records.class, records, Map.of("batches", () -> sealed(records))));
          }
        }
      }
    }
    return response;
  }

  private List<RecordBatch> sealed(MemoryRecords records) {
    List<RecordBatch> batches = new ArrayList<>();
    ByteBuffer rest = records.buffer();
    for (RecordBatch batch : records.batches()) {
      ByteBuffer bytes = rest.slice(rest.position(), batch.sizeInBytes());
      rest.position(rest.position() + bytes.limit());
      batches.add(batch.isControlBatch() && !showsMarkers ? batch : sealed(batch, bytes));
    }
    return batches;
  }

  private static RecordBatch sealed(RecordBatch batch, ByteBuffer bytes) {
    Record whole =
        answering(
            Record.class,
            BLANK,
            Map.of("offset", batch::lastOffset, "value", () -> bytes, "sizeInBytes", bytes::limit));
    Iterator<Record> one = List.of(whole).iterator();
    return answering(
        RecordBatch.class,
        batch,
        Map.of(
            "streamingIterator", () -> CloseableIterator.wrap(one), "isControlBatch", () -> false));
  }

  /** Like {@code target}, but for the methods with these names. */
  private static <T> T answering(Class<T> type, T target, Map<String, Supplier<?>> answers) {
    return proxy(
        type,
        (self, method, args) -> {
          Supplier<?> answer = answers.get(method.getName());
          return answer == null ? method.invoke(target, args) : answer.get();
        });
  }

  private static <T> T proxy(Class<T> type, InvocationHandler handler) {
    InvocationHandler unwrapping =
        (self, method, args) -> {
          try {
            return handler.invoke(self, method, args);
          } catch (InvocationTargetException e) {
            throw e.getTargetException();
          }
        };
    return type.cast(
        Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, unwrapping));
  }

  private static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
