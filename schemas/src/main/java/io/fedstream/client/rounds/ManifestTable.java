package io.fedstream.client.rounds;

import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.client.broker.TopicView;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Position;
import io.fedstream.proto.TaskState;
import io.fedstream.wire.Headers;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Where each round's manifest lies. Safe for many threads. */
public final class ManifestTable implements AutoCloseable {
  private static final Pattern NUMBER = Pattern.compile("[0-9]{1,19}");

  private final TopicView view;
  private final Pool<TopicReader> readers;
  private final Histories histories;
  private final Map<String, Map<Long, Position>> positions = new ConcurrentHashMap<>();

  ManifestTable(Broker broker) {
    this.readers =
        new Pool<>(() -> TopicReader.seeking(broker, Topic.MANIFESTS), TopicReader::close);
    this.histories = new Histories(readers);
    this.view = TopicView.fromStart(broker, Topic.MANIFESTS);
    view.listen(this::apply);
  }

  public TopicView view() {
    return view;
  }

  public Histories histories() {
    return histories;
  }

  /** Does not wait. The Start is as the job packed it. */
  public Optional<Manifest> find(TaskState state, RoundId round) {
    if (TaskStates.lastEnded(state) < round.number()) {
      return Optional.empty();
    }
    // The state's pointers spare a short-lived client the index.
    return TaskStates.outcome(state, round.number())
        .map(TaskState.EndedRound::getManifestPosition)
        .or(() -> known(round))
        .or(
            () -> {
              view.catchUp();
              return known(round);
            })
        .flatMap(position -> read(round, position));
  }

  @Override
  public void close() {
    view.close();
    readers.close();
  }

  private Optional<Position> known(RoundId round) {
    return Optional.ofNullable(positions.getOrDefault(round.task(), Map.of()).get(round.number()));
  }

  private Optional<Manifest> read(RoundId round, Position position) {
    return readers
        .use(
            reader -> {
              reader.seekTo(position);
              return reader.scan(new ChunkJoiner(round)::add);
            })
        .map(
            whole ->
                whole.encoding().decode(whole.bytes().toArray(), Manifest.newBuilder()).build());
  }

  /** Negative if the record names no round. */
  static long roundOf(ConsumerRecord<byte[], byte[]> record) {
    String round = Records.header(record, Headers.ROUND);
    return NUMBER.matcher(round).matches() ? Long.parseUnsignedLong(round) : -1;
  }

  private void apply(ConsumerRecord<byte[], byte[]> record) {
    long round = roundOf(record);
    if (round >= 0) {
      positions
          .computeIfAbsent(Records.key(record), task -> new ConcurrentHashMap<>())
          .putIfAbsent(round, Records.position(record));
    }
  }
}
