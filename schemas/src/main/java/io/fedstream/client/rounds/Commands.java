package io.fedstream.client.rounds;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.wire.EventTypes;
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
  private final Broker broker;
  private final Pool<Producer<byte[], byte[]>> producers;
  private final Pool<TopicReader> events;

  public Commands(Broker broker) {
    this.broker = broker;
    this.producers = new Pool<>(this::newProducer, producer -> producer.close(Duration.ZERO));
    this.events = new Pool<>(() -> TopicReader.following(broker, Topic.EVENTS), TopicReader::close);
  }

  /** Returns the answer, and throws a refusal with the job's code and words. */
  public Event ask(RoundId round, Command.Builder kind) {
    return ask(kind.setTask(round.task()).setRound(round.number()));
  }

  /** If a command asks for a report, one that says why the answer is held up will do. */
  public Event ask(Command.Builder addressed) {
    Command command = addressed.setCommandId(UUID.randomUUID().toString()).build();
    Event answer = events.use(reader -> exchange(command, reader));
    if (answer.getType().equals(EventTypes.REFUSED)) {
      throw new FedstreamException(answer.getCode(), Text.printable(answer.getMessage()));
    }
    return answer;
  }

  @Override
  public void close() {
    producers.close();
    events.close();
  }

  private Event exchange(Command command, TopicReader reader) {
    reader.seekToEnd();
    String topic = Topic.COMMANDS.named(broker.connection().prefix());
    var record =
        new ProducerRecord<>(topic, command.getTask().getBytes(UTF_8), command.toByteArray());
    broker.await(producers.use(producer -> broker.call(() -> producer.send(record))));
    Deadline deadline = new Deadline(broker.connection().timeout());
    return reader
        .await(event -> answerTo(command, event), deadline)
        .orElseThrow(
            () ->
                OpenTransactions.explain(
                    broker.connection(),
                    deadline.missed("Kafka has the command, but the job did not answer")));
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
