package io.fedstream.upgrade;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.format.Formats;
import io.fedstream.proto.Command;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The coordinator and clients of the fixture's tasks. The round is 1 unless it is given. */
final class Peers implements AutoCloseable {
  private final Coordinator coordinator;
  private final KafkaProducer<String, byte[]> producer;

  Peers(String bootstrap) {
    coordinator = new Coordinator(Connection.to(bootstrap));
    producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", bootstrap),
            new StringSerializer(),
            new ByteArraySerializer());
  }

  /** One tensor for each kind of accumulator, all in proportion to {@code value}. */
  static Map<String, Tensor> model(int value) {
    return new TreeMap<>(
        Map.of(
            "f32", Tensor.ofFloats(Shape.of(2), value, -0.5f * value),
            "f64", Tensor.ofDoubles(Shape.of(), 0.25 * value),
            "i32", Tensor.ofInts(Shape.of(), 1000 * value),
            "i64", Tensor.ofLongs(Shape.of(), (1L << 55) * value)));
  }

  static byte[] file(int value) {
    return Formats.SAFETENSORS.toBytes(model(value));
  }

  static byte[] clientMessage(int value) {
    return Formats.FCP.toBytes(Map.of("in", Tensor.ofInts(Shape.of(), value)));
  }

  Coordinator coordinator() {
    return coordinator;
  }

  /** {@code kind} is the last field of its JSON. */
  void command(String task, long round, String kind) {
    var record =
        new ProducerRecord<>(
            "fedstream.commands",
            task,
            ("{\"round\": " + round + ", " + kind + "}").getBytes(UTF_8));
    record.headers().add("content-type", "application/json".getBytes(UTF_8));
    send(record);
  }

  Round round(String task) {
    return coordinator.round(task, 1);
  }

  Round start(String task, Start.Builder start) {
    return coordinator.start(task, 1, start.build());
  }

  void startWithNoJob(String task, Start.Builder start) {
    Command command = Command.newBuilder().setTask(task).setRound(1).setStart(start).build();
    send(new ProducerRecord<>("fedstream.commands", task, command.toByteArray()));
  }

  /** Headers are names and values in turn. */
  void update(String task, int partition, String client, byte[] value, String... headers) {
    update(task, 1, partition, client, value, headers);
  }

  void update(
      String task, long round, int partition, String client, byte[] value, String... headers) {
    var record = new ProducerRecord<>("fedstream.updates", partition, client, value);
    record
        .headers()
        .add("task", task.getBytes(UTF_8))
        .add("round", Long.toString(round).getBytes(UTF_8));
    for (int i = 0; i < headers.length; i += 2) {
      record.headers().add(headers[i], headers[i + 1].getBytes(UTF_8));
    }
    send(record);
  }

  void send(ProducerRecord<String, byte[]> record) {
    try {
      producer.send(record).get();
    } catch (InterruptedException | ExecutionException e) {
      throw new AssertionError(e);
    }
  }

  @Override
  public void close() {
    producer.close();
    coordinator.close();
  }
}
