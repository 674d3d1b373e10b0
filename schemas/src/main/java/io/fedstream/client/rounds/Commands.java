package io.fedstream.client.rounds;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Sends commands to the job, and waits for their answers. */
public final class Commands implements AutoCloseable {
  public static final String UNANSWERED = "Kafka has the command, but the job did not answer";

  private final Broker broker;
  private final Pool<Producer<byte[], byte[]>> producers;
  private final Pool<TopicReader> events;

  Commands(Broker broker) {
    this.broker = broker;
    this.producers = new Pool<>(this::newProducer, producer -> producer.close(Duration.ZERO));
    this.events = new Pool<>(() -> TopicReader.following(broker, Topic.EVENTS), TopicReader::close);
  }

  /**
   * The answer may be a refusal. Empty if none comes in time. If a command asks for a report, one
   * that says why the answer is held up will do.
   */
  public Optional<Event> exchange(Command.Builder addressed, Duration patience) {
    Command command = identified(addressed);
    return events.use(reader -> exchange(command, reader, patience));
  }

  /** The answer carries the id, and a command that is sent again with it takes effect once. */
  public static Command identified(Command.Builder command) {
    return (command.getCommandId().isEmpty()
            ? command.setCommandId(UUID.randomUUID().toString())
            : command)
        .build();
  }

  @Override
  public void close() {
    producers.close();
    events.close();
  }

  private Optional<Event> exchange(Command command, TopicReader reader, Duration patience) {
    reader.seekToEnd();
    String topic = Topic.COMMANDS.named(broker.connection().prefix());
    var record =
        new ProducerRecord<>(topic, command.getTask().getBytes(UTF_8), command.toByteArray());
    broker.await(producers.use(producer -> broker.call(() -> producer.send(record))));
    return reader.await(event -> answerTo(command, event), new Deadline(patience));
  }

  private static Optional<Event> answerTo(Command command, ConsumerRecord<byte[], byte[]> record) {
    return Optional.of(record)
        .filter(candidate -> Records.hasKey(candidate, command.getTask()))
        .flatMap(candidate -> Records.decode(candidate, Event.getDefaultInstance()))
        .filter(
            event ->
                event.getCommandId().equals(command.getCommandId())
                    || (command.getStatus().getReport()
                        && event.getReport().getWaitingCommandId().equals(command.getCommandId())));
  }

  private Producer<byte[], byte[]> newProducer() {
    broker.requireTopic(Topic.COMMANDS);
    return broker.call(
        () -> new KafkaProducer<>(KafkaSettings.commandProducer(broker.connection())));
  }
}
