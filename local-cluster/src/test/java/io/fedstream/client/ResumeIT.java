package io.fedstream.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.cli.Run;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(SharedCluster.class)
class ResumeIT {
  private static final int ELEMENTS = 700_000;
  private static final int CHUNKS = 4;

  private final String task = SharedCluster.newTask();
  private final Map<String, Tensor> model = model();
  private final Bytes content = Bytes.wrap(Formats.SAFETENSORS.toBytes(model));
  private final Connection connection;
  private final Broker broker;
  private final TopicReader updates;
  private final Round round;
  @TempDir Path folder;

  ResumeIT(Connection connection, Coordinator coordinator) {
    this.connection = connection;
    this.broker = new Broker(connection);
    this.updates = TopicReader.following(broker, Topic.UPDATES);
    var tensors = List.of(new TensorSpec("w", DType.FLOAT32, Shape.of(ELEMENTS)));
    this.round = coordinator.start(task, 1, Starts.ofTensors(tensors).build());
  }

  @BeforeEach
  void skipOlderRecords() {
    updates.seekToEnd();
  }

  @AfterEach
  void disconnect() {
    updates.close();
    broker.close();
  }

  @Test
  void anInterruptedSendSendsEachChunkOnce() throws IOException {
    sendTwoChunksAndFail();

    assertThat(send(state()).assertSucceeded().err()).contains("skipped 2 of 4 chunks");

    assertThat(chunksInKafka()).containsExactly("0/4", "1/4", "2/4", "3/4");
    assertThat(state()).isEmptyDirectory();
    assertThat(round.complete().tensors()).isEqualTo(model);
  }

  @Test
  void resumingCanBeTurnedOff() throws IOException {
    sendTwoChunksAndFail();

    send(state(), "--no-resume").assertSucceeded();

    assertThat(chunksInKafka()).hasSize(2 + CHUNKS);
  }

  @Test
  void aFolderThatCannotBeMadeStopsNothing() throws IOException {
    Path file = Files.writeString(folder.resolve("file"), "");

    assertThat(send(file.resolve("state")).assertSucceeded().out()).contains("accepted");
  }

  @Test
  void ifTheJobLacksASkippedChunkAllAreSentAgain() {
    var identity = new UpdateRecords(connection, update(content));
    Journal.open(state(), identity.identity(broker.topicId(Topic.UPDATES)), CHUNKS).add(0);

    try (Sender sender = new Sender(connection.withJournal(state()))) {
      sender.deliver(update(content), Progress.NONE, Duration.ZERO);
    }

    assertThat(chunksInKafka()).containsExactly("1/4", "2/4", "3/4", "0/4", "1/4", "2/4", "3/4");
    assertThat(round.complete().tensors()).isEqualTo(model);
  }

  @Test
  void aSpoiltUploadIdIsReplaced() throws ExecutionException, InterruptedException, IOException {
    var spoilt = new UpdateRecords(connection, update(content)).get(1);
    spoilt.value()[0] ^= 1;
    try (var producer =
        new KafkaProducer<byte[], byte[]>(KafkaSettings.updateProducer(connection))) {
      producer.send(spoilt).get();
    }

    assertThat(send(state()).assertSucceeded().err()).contains("under a new one");

    assertThat(round.complete().tensors()).isEqualTo(model);
    assertThat(round.awaitManifest().getRejectedList())
        .anyMatch(receipt -> receipt.getCause() == Cause.CHUNK_CONFLICT);
  }

  /** The content fails at its third chunk, once it has been read whole for its digest. */
  private void sendTwoChunksAndFail() {
    int page = Chunk.BYTES / 10; // So that the digest leaves only the last chunk in the cache.
    int[] lengths = new int[(int) (content.size() / page) + 1];
    Arrays.setAll(lengths, i -> (int) Math.min(page, content.size() - (long) i * page));
    AtomicBoolean digested = new AtomicBoolean();
    Bytes failing =
        Bytes.paged(
            lengths,
            i -> {
              if (i * page == 2 * Chunk.BYTES && digested.getAndSet(true)) {
                throw new IllegalStateException("cut off");
              }
              return content.slice((long) i * page, lengths[i]).toArray();
            });
    try (Sender sender = new Sender(connection.withJournal(state()))) {
      assertThatThrownBy(() -> sender.send(update(failing))).hasMessage("cut off");
    }
  }

  private Run send(Path state, String... more) throws IOException {
    Path file = Files.write(folder.resolve("update.safetensors"), content.toArray());
    Stream<Object> words =
        Stream.of(
            "send",
            "--bootstrap=" + connection.bootstrap(),
            "--task=" + task,
            "--round=1",
            "--client=a",
            "--state-dir=" + state,
            file);
    return Run.fedstream(Stream.concat(words, Stream.of(more)).toArray());
  }

  private List<String> chunksInKafka() {
    List<String> chunks = new ArrayList<>();
    updates.scan(
        record -> {
          if (Records.hasKey(record, "a") && Records.header(record, Headers.TASK).equals(task)) {
            chunks.add(Records.header(record, Headers.CHUNK));
          }
          return Optional.empty();
        });
    return chunks;
  }

  private Update update(Bytes bytes) {
    return round.update("a", bytes).withFormat(Formats.SAFETENSORS);
  }

  private Path state() {
    return folder.resolve("state");
  }

  private static Map<String, Tensor> model() {
    float[] values = new float[ELEMENTS];
    Arrays.fill(values, 2);
    return Map.of("w", Tensor.ofFloats(Shape.of(ELEMENTS), values));
  }
}
