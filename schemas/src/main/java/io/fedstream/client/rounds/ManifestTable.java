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
import java.util.List;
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
  private final Map<String, Map<Long, Position>> positions = new ConcurrentHashMap<>();

  ManifestTable(Broker broker) {
    this.readers =
        new Pool<>(() -> TopicReader.seeking(broker, Topic.MANIFESTS), TopicReader::close);
    this.view = TopicView.fromStart(broker, Topic.MANIFESTS);
    view.listen(this::apply);
  }

  public TopicView view() {
    return view;
  }

  /** Those that have a manifest, lowest first. */
  public List<Long> rounds(String task) {
    view.catchUp();
    return positions.getOrDefault(task, Map.of()).keySet().stream().sorted().toList();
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

  private void apply(ConsumerRecord<byte[], byte[]> record) {
    String round = Records.header(record, Headers.ROUND);
    if (NUMBER.matcher(round).matches() && Long.parseUnsignedLong(round) >= 0) {
      positions
          .computeIfAbsent(Records.key(record), task -> new ConcurrentHashMap<>())
          .putIfAbsent(Long.parseLong(round), Records.position(record));
    }
  }
}
