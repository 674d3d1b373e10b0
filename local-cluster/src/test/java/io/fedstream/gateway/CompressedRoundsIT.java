package io.fedstream.gateway;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Floats;
import io.fedstream.cli.Run;
import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.client.Update;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.flink.Auditor;
import io.fedstream.format.Formats;
import io.fedstream.gateway.access.Role;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Compression;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.proto.Start;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compressed rounds through the Java client and {@code send}, over Kafka and a gateway. */
@ExtendWith(SharedCluster.class)
@Timeout(300)
class CompressedRoundsIT {
  private static Connection kafka;
  private static Coordinator lead;
  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();
  private final List<String> notes = new ArrayList<>();

  @TempDir Path folder;

  @BeforeAll
  static void serve(Connection connection, Coordinator coordinator) {
    kafka = connection;
    lead = coordinator;
    gateway = new TestGateway(connection);
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @Test
  void sendAndATurnAndASenderEachCompressAWholeModel() throws IOException {
    Random random = new Random(1);
    float[] base = Floats.toArray(random.doubles(1_000_003).boxed().toList());
    float[] trained = base.clone();
    for (int i = 0; i < trained.length; i++) {
      trained[i] += random.nextFloat(-0.01f, 0.01f);
    }
    Path file = Files.write(folder.resolve("model"), bytes(base).toArray());
    Run.fedstream(
            "round",
            "start",
            "--bootstrap",
            kafka.bootstrap(),
            "--task",
            task,
            "--base",
            file,
            "--compression",
            "INT8")
        .assertSucceeded();

    Files.write(file, Formats.NPZ.toBytes(model(trained)));
    Run.fedstream(
            "send",
            "--bootstrap",
            kafka.bootstrap(),
            "--task",
            task,
            "--round",
            1,
            "--client",
            "a",
            "--no-resume",
            file)
        .assertSucceeded();
    try (Client site = new Client(connection(true, "b"), "b", notes::add)) {
      site.rounds(task).iterator().next().send(model(trained), 1, Map.of());
    }
    assertThat(deliver(connection(true, "c"), "c", 1, trained).getAccepted()).isTrue();

    Map<String, Tensor> result = lead.round(task, 1).complete().tensors();
    float[] mean = floats(result);
    assertThat(
            IntStream.range(0, trained.length)
                .mapToDouble(i -> Math.abs(mean[i] - trained[i]))
                .max()
                .orElseThrow())
        .isStrictlyBetween(0.0, 0.01 / 250);
    assertThat(result.get("bn.running_var")).isEqualTo(model(trained).get("bn.running_var"));
    assertThat(lead.round(task, 1).awaitManifest().getMembersList())
        .hasSize(3)
        .allMatch(Member::getCompressed);
    assertThat(notes).isEmpty();
    assertVerifies(1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void whatTopKLeavesOutComesLaterThoughTheSiteRestartsAndRepeatsItself(boolean isRemote)
      throws IOException {
    Connection site = connection(isRemote, "a").withJournal(folder);
    Start.Builder start =
        Starts.like(model(0, 0, 0, 0))
            .setCompression(
                Compression.newBuilder().setTopK(Compression.TopK.newBuilder().setShare(0.25)));
    lead.start(task, 1, start.clone().setBase(lead.putModel(task, bytes(1, 1, 1, 1))).build());

    assertThat(deliver(site, "a", 1, 1, Float.NaN, 1, 1).getCause()).isEqualTo(Cause.NOT_FINITE);
    assertThat(notes).singleElement().asString().contains("goes uncompressed", "'w'");
    assertThat(deliver(site, "a", 1, 2, -3, 4, 3).getAccepted()).isTrue();
    assertThat(deliver(site, "a", 1, 9, 9, 9, 9).getCause()).isEqualTo(Cause.DUPLICATE);
    float[] model = floats(lead.round(task, 1).complete().tensors());
    assertThat(model).containsExactly(1, -3, 1, 1);

    lead.start(task, 2, start.build());
    assertThat(deliver(site, "a", 2, 7, 7, 7, 7).getAccepted()).isTrue();
    lead.round(task, 2).abort("");
    lead.round(task, 2).awaitManifest();

    // It trains no further, and so sends only what it has carried over.
    for (int round = 3; round <= 5; round++) {
      lead.start(task, round, start.build());
      deliver(site, "a", round, model);
      deliver(site, "a", round, model);
      model = floats(lead.round(task, round).complete().tensors());
    }
    assertThat(model).containsExactly(2, -3, 4, 3);
    assertThat(folder.toFile().list()).hasSize(2).allMatch(name -> name.matches(".*-[45].carried"));
    assertVerifies(5);
  }

  @Test
  void anUpdateGoesAsItIsIfItsRoundIsNotOpenOrItsBaseIsMissing() {
    Bytes base = bytes(1, 1);
    try (Sender sender = new Sender(kafka)) {
      sender.send(Update.of(task, 1, "early", bytes(2, 3)));
    }
    Compression.Builder int8 =
        Compression.newBuilder().setInt8(Compression.Int8.getDefaultInstance());
    lead.start(
        task, 1, Starts.like(model(0, 0)).setCompression(int8).setBase(Sha256.of(base)).build());

    assertThat(deliver(kafka, "a", 1, 4, 5).getAccepted()).isTrue();

    assertThat(notes).singleElement().asString().contains("goes uncompressed");
    lead.putModel(task, base);
    assertThat(floats(lead.round(task, 1).complete().tensors())).containsExactly(3, 4);
  }

  @Test
  void aModelIsNeverTakenForItsChangeToAResultThatIsNotThere() {
    Compression.Builder int8 =
        Compression.newBuilder().setInt8(Compression.Int8.getDefaultInstance());
    lead.start(task, 1, Starts.like(model(0, 0)).build()).abort("");
    lead.start(task, 7, Starts.like(model(0, 0)).setCompression(int8).build());

    assertThat(lead.state(task).getOpen().getPreviousRound()).isEqualTo(1);
    deliver(kafka, "a", 7, 4, 5);
    assertThat(notes).singleElement().asString().contains("not there yet");
    lead.round(task, 7).abort("");
  }

  private Connection connection(boolean isRemote, String client) {
    return isRemote
        ? Connection.to(gateway.url().toString()).withToken(gateway.token(task, client, Role.SITE))
        : kafka;
  }

  /** Each call stands for a new process. */
  private Receipt deliver(Connection connection, String client, long round, float... values) {
    try (Sender sender = new Sender(connection, notes::add)) {
      return sender.deliver(Update.of(task, round, client, bytes(values)));
    }
  }

  private void assertVerifies(long round) {
    Auditor auditor = new Auditor(kafka.bootstrap(), kafka.prefix(), null, null);
    assertThat(auditor.verify(lead.round(task, round).awaitManifest())).isEmpty();
  }

  private static Map<String, Tensor> model(float... values) {
    return new TreeMap<>(
        Map.of(
            "w",
            Tensor.ofFloats(Shape.of(values.length), values),
            "bn.running_var",
            Tensor.ofFloats(Shape.of(2), 0.1f, values[0])));
  }

  private static Bytes bytes(float... values) {
    return Bytes.wrap(Formats.SAFETENSORS.toBytes(model(values)));
  }

  private static float[] floats(Map<String, Tensor> model) {
    float[] values = new float[(int) model.get("w").shape().elements()];
    model.get("w").floats().get(values);
    return values;
  }
}
