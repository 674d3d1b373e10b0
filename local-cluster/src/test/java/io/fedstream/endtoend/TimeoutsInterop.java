package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.FedstreamException;
import io.fedstream.cli.Run;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import io.fedstream.client.Update;
import io.fedstream.cluster.Child;
import io.fedstream.cluster.EmbeddedBroker;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Bytes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.junit.jupiter.api.Test;

/** A timeout measures a stall, and a user's timeouts for Kafka never contradict ours. */
class TimeoutsInterop extends EndToEnd {
  private static final Duration STALL = Duration.ofSeconds(8);
  private static final double BYTES_PER_SECOND = 750_000;

  /** Kafka lets one window's worth through at once. The rest takes twice the timeout. */
  private static final int FLOATS = (int) (BYTES_PER_SECOND * 19 / Float.BYTES);

  @Test
  void transfersUnderAQuotaOutlastTheTimeout() {
    Model model = Model.of(Model.noise(1, FLOATS));
    Bytes file = Bytes.wrap(model.bytes());
    var shortWindow = Map.of("quota.window.num", "2");
    OwnJob job =
        ownJob(
            closeLater(EmbeddedBroker.start(folder.resolve("kafka"), 0, shortWindow)).bootstrap());
    job.start();
    PlainRound round = job.round("t", 1).start(model);
    Sender sender = closeLater(new Sender(throttled(job, "slow-site")));
    Coordinator uploader = closeLater(new Coordinator(throttled(job, "slow-uploader")));
    Coordinator reader = closeLater(new Coordinator(throttled(job, "slow-reader")));
    job.round("done", 1).start(model);
    try (Sender quick = new Sender(Connection.to(job.bootstrap()).withPrefix(job.prefix()))) {
      quick.deliver(Update.of("done", 1, "a", file));
    }
    job.round("done", 1).complete().awaitEnd();

    var put = onItsOwnThread(() -> uploader.putModel("t", file));
    var result = onItsOwnThread(() -> reader.round("done", 1).awaitResult().bytes().size());
    sender.send(Update.of("t", 1, "a", file));
    sender.flush();

    assertThat(join(put)).hasSize(64);
    assertThat(join(result)).isGreaterThan((long) FLOATS * Float.BYTES);
    assertThat(round.complete().awaitMembers()).containsExactly("a");
  }

  @Test
  void aStallFailsTheSendAndTheSenderWorksOnceTheBrokerIsBack() {
    int port = Child.freePort();
    Update update = Update.of("t", 1, "a", Bytes.wrap(Model.of(1).bytes()));
    Sender sender;
    try (EmbeddedBroker broker = EmbeddedBroker.start(folder.resolve("kafka"), port);
        Admin admin = Admin.create(Map.of("bootstrap.servers", broker.bootstrap()))) {
      join(admin.createTopics(List.of(new NewTopic("fedstream.updates", 1, (short) 1))).all());
      Wire.await("the topic").until(() -> !join(admin.listTopics().names()).isEmpty());
      sender = new Sender(impatient(Connection.to(broker.bootstrap()), "site"));
      sender.send(update);
      sender.flush();
    }

    try (sender) {
      assertThatThrownBy(
              () -> {
                sender.send(update);
                sender.flush();
              })
          .isInstanceOfSatisfying(
              FedstreamException.class, e -> assertThat(e.code()).isEqualTo(Code.UNAVAILABLE));
      closeLater(EmbeddedBroker.start(folder.resolve("kafka"), port));
      sender.send(update);
      sender.flush();
    }
  }

  @Test
  void theJobAndTheCommandsRunWithSettingsThatKafkaAloneWouldRefuse() throws IOException {
    Path settings =
        Files.writeString(
            folder.resolve("kafka.properties"),
            """
            request.timeout.ms=180000\s
            delivery.timeout.ms=60000
            default.api.timeout.ms=20000
            linger.ms=90000
            max.block.ms=1
            retries=0
            max.in.flight.requests.per.connection=10
            """);
    Path file = Files.write(folder.resolve("a.safetensors"), Model.of(1).bytes());
    OwnJob job = ownJob();
    job.start("--kafka-config", settings.toString());
    var where =
        List.of(
            "--bootstrap", job.bootstrap(), "--prefix", job.prefix(), "--kafka-config", settings);
    String task = SharedCluster.newTask();

    for (List<Object> words :
        List.<List<Object>>of(
            List.of("model", "put", file),
            List.of("round", "start", "--round", 1, "--like", file),
            List.of("send", "--round", 1, file),
            List.of("round", "complete", "--round", 1),
            List.of("result", "--latest"))) {
      Run.fedstream(
              Stream.of(words, List.of("--task", task), where).flatMap(List::stream).toArray())
          .assertSucceeded();
    }
  }

  private static <T> CompletableFuture<T> onItsOwnThread(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
  }

  private static Connection throttled(OwnJob job, String client) {
    var quota =
        new ClientQuotaAlteration(
            new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, client)),
            Stream.of("producer_byte_rate", "consumer_byte_rate")
                .map(rate -> new ClientQuotaAlteration.Op(rate, BYTES_PER_SECOND))
                .toList());
    join(job.admin().alterClientQuotas(List.of(quota)).all());
    return impatient(Connection.to(job.bootstrap()).withPrefix(job.prefix()), client);
  }

  private static Connection impatient(Connection connection, String client) {
    String ms = Long.toString(STALL.toMillis());
    return connection
        .withTimeout(STALL)
        .withKafkaProperties(
            Map.of("client.id", client, "request.timeout.ms", ms, "delivery.timeout.ms", ms));
  }
}
