package io.fedstream.client;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.client.rounds.ChunkJoiner;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.client.rounds.TaskTable;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.ResultSummary;
import io.fedstream.proto.TaskState;
import io.fedstream.proto.TaskState.EndedRound;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Headers;
import io.fedstream.wire.PackedTensors;
import io.fedstream.wire.TaskStates;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Reads what the job published about rounds. The job ends a task's rounds in order, and writes
 * chunks before the task state that points to them. So once a state names a round, that round and
 * all before it can be read without waiting.
 */
final class Outcomes implements AutoCloseable {
  private final Pool<TaskTable> tasks;
  private final Pool<TopicReader> results;
  private final Pool<TopicReader> manifests;

  Outcomes(Broker broker) {
    tasks = new Pool<>(() -> new TaskTable(broker), TaskTable::close);
    results = new Pool<>(() -> TopicReader.seeking(broker, Topic.RESULTS), TopicReader::close);
    manifests = new Pool<>(() -> TopicReader.seeking(broker, Topic.MANIFESTS), TopicReader::close);
  }

  TaskState state(String task) {
    return tasks.use(table -> table.current(task));
  }

  List<TaskState> states() {
    return tasks.use(TaskTable::all);
  }

  Optional<TaskState> awaitState(String task, Predicate<TaskState> condition, Deadline deadline) {
    return tasks.use(table -> table.await(task, condition, deadline));
  }

  /** Where the state says that the round's outcome lies, if it is one of the two it knows. */
  static Optional<EndedRound> pointer(TaskState state, RoundId round) {
    if (TaskStates.lastEnded(state) == round.number()) {
      return Optional.of(state.getLastEnded());
    }
    if (state.hasNewestResult() && state.getNewestResult().getRound() == round.number()) {
      return Optional.of(state.getNewestResult());
    }
    return Optional.empty();
  }

  /** Does not wait. Scans the topic only for a round that is older than the state's pointers. */
  Optional<Manifest> findManifest(TaskState state, RoundId round) {
    if (TaskStates.lastEnded(state) < round.number()) {
      return Optional.empty();
    }
    Optional<EndedRound> pointer = pointer(state, round);
    return manifests.use(
        reader -> {
          pointer.ifPresentOrElse(
              ended -> reader.seekTo(ended.getManifestPosition()), reader::seekToStart);
          return reader.scan(new ChunkJoiner(round)::add).map(Outcomes::manifestOf);
        });
  }

  /** Throws the cause if the round aborted. Scans the topic if the position is not known. */
  Result result(RoundId round, EndedRound ended, Progress progress) {
    if (ended.getCode() != Code.OK) {
      String cause = ended.getMessage().isEmpty() ? "" : ": " + Text.printable(ended.getMessage());
      throw new FedstreamException(ended.getCode(), round + " was aborted" + cause);
    }
    Spool spool = Spool.suiting(ended.getResult().getSize());
    try {
      var search = modelSearch(new ChunkJoiner(round, spool), ended.getResult(), progress);
      return new Result(round, ended.getResult(), download(round, ended, search), spool);
    } catch (RuntimeException e) {
      spool.close();
      throw e;
    }
  }

  private Bytes download(
      RoundId round, EndedRound ended, TopicReader.Search<ChunkJoiner.Whole> search) {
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
  public void close() {
    tasks.close();
    results.close();
    manifests.close();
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

  private static Manifest manifestOf(ChunkJoiner.Whole whole) {
    byte[] value = whole.bytes().toArray();
    Manifest.Builder manifest = whole.encoding().decode(value, Manifest.newBuilder());
    if (manifest.hasStart()) {
      manifest.setStart(PackedTensors.unpack(manifest.getStart()));
    }
    return manifest.build();
  }
}
