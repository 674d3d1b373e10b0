package io.fedstream.client;

import static io.fedstream.cluster.SharedCluster.newTask;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import com.google.protobuf.ByteString;
import io.fedstream.FedstreamException;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.fcp.Configurations;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.Member;
import io.fedstream.proto.RoundStatus;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.EventTypes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(SharedCluster.class)
class ClientIT {
  private static final int THREE_CHUNKS = 500_000;
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  private final String task = newTask();
  private final Connection connection;
  private final Coordinator coordinator;
  private final Sender sender;

  ClientIT(Connection connection, Coordinator coordinator, Sender sender) {
    this.connection = connection;
    this.coordinator = coordinator;
    this.sender = sender;
  }

  @Test
  void twoFcpClientsSendThreeAndFiveAndTheResultIsEight() {
    ByteString configuration =
        Configurations.sum(new TensorSpec("in", DType.INT32, Shape.of()), "out");
    Round round =
        coordinator.start(task, 1, Starts.ofConfiguration(configuration).setClients(2).build());

    assertThat(sender.deliver(round.update("0", clientMessage(3))).getAccepted()).isTrue();
    assertThat(sender.deliver(round.update("1", clientMessage(5))).getAccepted()).isTrue();

    assertThat(round.complete().tensors()).isEqualTo(Map.of("out", Tensor.ofInts(Shape.of(), 8)));
  }

  @Test
  void chunkedUpdatesAndResultsArriveWholeAndReportProgress() {
    Round round = coordinator.start(task, 1, start(THREE_CHUNKS).build());
    Bytes first = file(THREE_CHUNKS, 1);
    List<Long> sent = new CopyOnWriteArrayList<>();
    List<Long> fetched = new ArrayList<>();

    sender.send(round.update("a", first), (done, total) -> sent.add(done));
    sender.send(round.update("b", file(THREE_CHUNKS, 5)).withWeight(3));
    sender.flush();
    round.requestCompletion();
    Result result = round.awaitResult((done, total) -> fetched.add(done));

    assertThat(result.tensors()).isEqualTo(model(THREE_CHUNKS, 4));
    assertThat(sent).containsExactly(900_000L, 1_800_000L, first.size());
    assertThat(fetched).containsExactly(900_000L, 1_800_000L, result.bytes().size());
  }

  @Test
  void aRetryResumesAnUploadThatWasCutOff() throws ExecutionException, InterruptedException {
    Round round = coordinator.start(task, 1, start(THREE_CHUNKS).build());
    Update update = round.update("a", file(THREE_CHUNKS, 2));
    try (var producer =
        new KafkaProducer<byte[], byte[]>(KafkaSettings.updateProducer(connection))) {
      producer.send(new UpdateRecords(connection, update).get(0)).get();
    }

    assertThat(sender.deliver(update).getAccepted()).isTrue();
    assertThat(sender.deliver(update).getCause()).isEqualTo(Cause.DUPLICATE);

    assertThat(round.complete().tensors()).isEqualTo(model(THREE_CHUNKS, 2));
    assertThat(round.awaitManifest().getRejectedList())
        .extracting(receipt -> receipt.getCause())
        .containsExactly(Cause.DUPLICATE);
  }

  @Test
  void eachDeliveryGetsItsOwnReceipt() {
    Round round = coordinator.start(task, 1, start(1).build());

    assertThat(sender.deliver(round.update("a", file(1, Float.NaN))).getCause())
        .isEqualTo(Cause.NOT_FINITE);
    assertThat(sender.deliver(round.update("a", file(1, 1))).getAccepted()).isTrue();
    round.complete();
    assertThat(sender.deliver(round.update("b", file(1, 1))).getCause()).isEqualTo(Cause.LATE);
  }

  @Test
  void manySmallUpdatesAllCount() throws InterruptedException, ExecutionException {
    Round round = coordinator.start(task, 1, start(1).build());

    // A parallel stream would use JUnit's threads, which are busy with other classes.
    ExecutorService threads = Executors.newFixedThreadPool(2);
    var sends =
        IntStream.rangeClosed(0, 2000)
            .mapToObj(
                i -> threads.submit(() -> sender.send(round.update("c" + i, file(1, (float) i)))))
            .toList();
    threads.shutdown();
    for (var send : sends) {
      send.get();
    }
    sender.flush();

    assertThat(round.status().getNumInputsAggregatedAndIncluded()).isEqualTo(2001);
    assertThat(round.complete().tensors()).isEqualTo(model(1, 1000));
  }

  @Test
  void anotherCoordinatorFindsEveryRoundsOutcomeAfterwards() {
    // More rounds than the job remembers.
    for (int number = 1; number <= 10; number++) {
      Round round = coordinator.start(task, number, start(1).build());
      sender.deliver(round.update("c" + number, file(1, (float) number)));
      round.complete();
    }
    coordinator.start(task, 12, start(1).build()).abort("no quorum");

    try (Coordinator other = new Coordinator(connection)) {
      assertThat(other.round(task, 1).awaitResult().tensors()).isEqualTo(model(1, 1));
      assertThat(other.round(task, 1).status().getState()).isEqualTo(RoundStatus.State.COMPLETED);
      assertThat(other.round(task, 9).awaitManifest().getMembersList())
          .extracting(Member::getClient)
          .containsExactly("c9");
      assertThat(other.newestResult(task).map(Result::tensors)).hasValue(model(1, 10));
      assertThat(other.openRound(task)).isEmpty();
      assertFails(Code.NOT_FOUND, "has not been started", other.round(task, 11)::awaitResult);
      assertFails(Code.ABORTED, "no quorum", other.round(task, 12)::awaitResult);
      assertFails(Code.NOT_FOUND, "has not been started", other.round(task, 13)::status);
    }
  }

  @Test
  void aResultCanBeAwaitedBeforeItsRoundStarts() {
    var awaited = CompletableFuture.supplyAsync(coordinator.round(task, 0)::awaitResult);
    Update early = Update.of(task, 0, "a", file(1, 7));

    assertThat(sender.deliver(early, Progress.NONE, Duration.ZERO)).isEmpty();
    coordinator.start(task, 0, start(1).setGoal(1).build());

    assertThat(awaited.join().tensors()).isEqualTo(model(1, 7));
  }

  @Test
  void numberedClientsCanBeAddedAndClosed() {
    coordinator.start(task, 1, start(1).setClients(1).build());
    Round round = coordinator.openRound(task).orElseThrow();

    assertThat(round.addClients(2).getFirst()).isEqualTo(1);
    round.closeClient("2", Code.CANCELLED, "gone");

    assertThat(round.status().getNumClientsPending()).isEqualTo(2);
    assertThat(round.status().getNumClientsFailed()).isEqualTo(1);
    assertThat(round.abort("").getStatus().getState()).isEqualTo(RoundStatus.State.ABORTED);
  }

  @Test
  void aWatcherSeesTheRoundFromStartToEnd() {
    List<String> types = new ArrayList<>();
    try (EventStream events = coordinator.watch()) {
      Round round = coordinator.start(task, 1, start(1).build());
      sender.deliver(round.update("a", file(1, 1)));
      round.complete();
      while (!types.contains(EventTypes.COMPLETED)) {
        Event event = events.next(PATIENCE).orElseThrow();
        if (event.getTask().equals(task)) {
          types.add(event.getType());
        }
      }
    }

    assertThat(types).startsWith(EventTypes.STARTED);
  }

  @Test
  void refusalsAbortsAndTimeoutsNameTheirCause() {
    Round round = coordinator.start(task, 1, start(1).build());

    assertFails(
        Code.FAILED_PRECONDITION,
        "round 1 is still open",
        () -> coordinator.start(task, 2, start(1).build()));
    try (Coordinator hasty = new Coordinator(connection.withTimeout(Duration.ofMillis(500)))) {
      assertFails(Code.DEADLINE_EXCEEDED, "within 0.5 s", hasty.round(task, 1)::awaitResult);
    }
    assertThatExceptionOfType(FedstreamException.class)
        .isThrownBy(round::complete)
        .withMessageStartingWith("round 1 of task '" + task + "' was aborted: ");
  }

  @Test
  void aStartThatKafkaCannotCarryIsRefused() {
    Start huge = Starts.ofConfiguration(ByteString.copyFrom(new byte[2_000_000])).build();

    assertFails(Code.RESOURCE_EXHAUSTED, "bytes", () -> coordinator.start(task, 1, huge));
  }

  @Test
  void missingTopicsAreNamedByTheirPrefix() {
    Connection elsewhere = connection.withPrefix("typo");

    assertFails(Code.NOT_FOUND, "prefix 'typo'", () -> new Sender(elsewhere));
    try (Coordinator lost = new Coordinator(elsewhere)) {
      assertFails(Code.NOT_FOUND, "prefix 'typo'", () -> lost.state(task));
    }
  }

  private static void assertFails(Code code, String words, ThrowingCallable call) {
    assertThatExceptionOfType(FedstreamException.class)
        .isThrownBy(call)
        .withMessageContaining(words)
        .extracting(FedstreamException::code)
        .isEqualTo(code);
  }

  private static Bytes clientMessage(int value) {
    return Bytes.wrap(Formats.FCP.toBytes(Map.of("in", Tensor.ofInts(Shape.of(), value))));
  }

  private static Start.Builder start(int elements) {
    return Starts.like(model(elements, 0));
  }

  private static Bytes file(int elements, float value) {
    return Bytes.wrap(Formats.SAFETENSORS.toBytes(model(elements, value)));
  }

  private static Map<String, Tensor> model(int elements, float value) {
    float[] values = new float[elements];
    Arrays.fill(values, value);
    return Map.of("w", Tensor.ofFloats(Shape.of(elements), values));
  }
}
