package io.fedstream.client.rounds;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Connection;
import io.fedstream.client.HistoryEntry;
import io.fedstream.client.Progress;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.OpenTransactions;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.ResultSummary;
import io.fedstream.proto.TaskState;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.EventTypes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** Reaches the job through its topics. A gateway answers from one of these too. */
public final class KafkaTransport implements Transport {
  private final Broker broker;
  private final Commands commands;
  private final TaskTable tasks;
  private final ReceiptTable receipts;
  private final ManifestTable manifests;
  private final Pool<TopicReader> results;

  public KafkaTransport(Connection connection) {
    broker = new Broker(connection);
    commands = new Commands(broker);
    tasks = new TaskTable(broker);
    receipts = new ReceiptTable(broker);
    manifests = new ManifestTable(broker);
    results = new Pool<>(() -> TopicReader.seeking(broker, Topic.RESULTS), TopicReader::close);
  }

  public Commands commands() {
    return commands;
  }

  public TaskTable taskTable() {
    return tasks;
  }

  public ReceiptTable receiptTable() {
    return receipts;
  }

  public ManifestTable manifestTable() {
    return manifests;
  }

  @Override
  public Connection connection() {
    return broker.connection();
  }

  @Override
  public Broker broker() {
    return broker;
  }

  @Override
  public Event ask(Command.Builder addressed, Duration patience) {
    Deadline deadline = new Deadline(patience);
    Event answer =
        commands
            .exchange(addressed, patience)
            .orElseThrow(
                () -> OpenTransactions.explain(connection(), deadline.missed(Commands.UNANSWERED)));
    if (answer.getType().equals(EventTypes.REFUSED)) {
      throw new FedstreamException(answer.getCode(), Text.printable(answer.getMessage()));
    }
    return answer;
  }

  @Override
  public TaskState state(String task) {
    return tasks.current(task);
  }

  @Override
  public List<TaskState> states() {
    return tasks.all();
  }

  @Override
  public Optional<TaskState> awaitState(
      String task, Predicate<TaskState> condition, Deadline deadline) {
    return tasks.await(task, condition, deadline);
  }

  @Override
  public TaskState awaitTurn(String task, long after, Deadline deadline) {
    return tasks.awaitNewest(task, state -> Studies.hasTurnAfter(state, after), deadline);
  }

  @Override
  public Optional<Manifest> findManifest(TaskState state, RoundId round) {
    return manifests.find(state, round);
  }

  /** Scans the topic if the position is not known. */
  @Override
  public Bytes result(RoundId round, TaskState.EndedRound ended, Spool spool, Progress progress) {
    var search = modelSearch(new ChunkJoiner(round, spool), ended.getResult(), progress);
    return results
        .use(
            reader -> {
              if (ended.hasResultPosition()) {
                reader.seekTo(ended.getResultPosition());
              } else {
                reader.seekToStart();
              }
              return reader.scan(search);
            })
        .map(ChunkJoiner.Whole::bytes)
        .orElseThrow(
            () ->
                new FedstreamException(
                    Code.DATA_LOSS,
                    "Kafka no longer holds the whole result of " + round + ": check retention"));
  }

  @Override
  public Bytes request(RoundId round, TaskState.EndedRound where) {
    return result(round, where, Spool.onHeap(), Progress.NONE);
  }

  @Override
  public String putModel(String task, Bytes model, Progress progress) {
    return new Bases(broker).put(task, model, progress);
  }

  /**
   * The size is not known beforehand, so the model goes into a temporary file, with no progress.
   */
  @Override
  public Bytes model(String sha256, Progress progress) {
    return new Bases(broker)
        .find(sha256, record -> true, Spool.inFile())
        .orElseThrow(
            () ->
                new FedstreamException(
                    Code.NOT_FOUND,
                    "the results topic holds no model with sha256 " + Text.quote(sha256)));
  }

  @Override
  public List<Receipt> receipts(RoundId round, String client) {
    return receipts.of(round, client);
  }

  @Override
  public void history(String task, HistoryEntry.Detail detail, Consumer<HistoryEntry> action) {
    manifests.histories().of(LastState.of(broker, task), 0).forEach(detail, action);
  }

  @Override
  public Events eventsFromStart() {
    return new TopicEvents(TopicReader.following(broker, Topic.EVENTS));
  }

  @Override
  public Events eventsFromNow() {
    var ends = broker.endOffsets(Topic.EVENTS);
    TopicReader reader = TopicReader.following(broker, Topic.EVENTS);
    reader.seekTo(ends);
    return new TopicEvents(reader);
  }

  @Override
  public void close() {
    commands.close();
    tasks.view().close();
    receipts.view().close();
    manifests.close();
    results.close();
    broker.close();
  }

  private static TopicReader.Search<ChunkJoiner.Whole> modelSearch(
      ChunkJoiner joiner, ResultSummary summary, Progress progress) {
    return record -> {
      if (!Records.header(record, Headers.SHA256).equals(summary.getSha256())) {
        return Optional.empty();
      }
      Optional<ChunkJoiner.Whole> whole = joiner.add(record);
      progress.report(joiner.heldBytes(), summary.getSize());
      return whole;
    };
  }

  private record TopicEvents(TopicReader reader) implements Events {
    @Override
    public Optional<Event> next(Duration patience) {
      return reader.await(
          record -> Records.decode(record, Event.getDefaultInstance()), new Deadline(patience));
    }

    @Override
    public void close() {
      reader.close();
    }
  }
}
