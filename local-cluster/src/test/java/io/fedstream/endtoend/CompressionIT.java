package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.join;
import static org.apache.kafka.common.record.CompressionType.ZSTD;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.fedstream.cli.Run;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.client.broker.TimeSearch;
import io.fedstream.endtoend.PaddedRecord.Field;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Oversize;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;

/** What compressed records mean. {@link SmallHeapInterop} shows that they fit the heap. */
class CompressionIT extends EndToEnd {
  private static final int OVER = Oversize.MAX_VALUE_BYTES + 1;

  @Test
  void lanesRereadsAndAuditsAgreeOnWhatIsTooLarge() throws IOException {
    PlainRound round = newRound();
    Model zeros = Model.of(new float[2_000_000]);
    sendLargeAndOversize(round, "early", zeros);
    round.start(zeros);
    sendLargeAndOversize(round, "live", zeros);

    assertThat(round.complete().awaitMembers()).containsExactly("early", "live");
    assertThat(round.awaitReceipts(4))
        .extracting(Receipt::getClient, Receipt::getCause, Receipt::getMessage)
        .contains(
            tuple("early-over", Cause.OVER_LIMIT, Oversize.MESSAGE),
            tuple("live-over", Cause.OVER_LIMIT, Oversize.MESSAGE));
    Path archive = folder.resolve("archive");
    String brokers = cluster.bootstrap();
    Run.fedstream("verify", "--bootstrap", brokers, "--task", round.task()).assertSucceeded();
    Run.fedstream("archive", "--bootstrap", brokers, "--task", round.task(), "--to", archive)
        .assertSucceeded();
    Run.fedstream("verify", "--archive", archive).assertSucceeded();
  }

  @Test
  void anOversizeCommandIsRefused() throws IOException {
    PlainRound round = newRound();
    new PaddedRecord(round.startCommand(Model.of(0)), Field.ONE_HEADER, OVER)
        .send(cluster.bootstrap(), ZSTD, 1);

    wire()
        .readUntil(
            "a refusal",
            () -> wire().seen("events"),
            events ->
                events.stream()
                    .filter(event -> event.key().equals(round.task()))
                    .map(event -> PlainRound.parse(Event.parser(), event.value()))
                    .anyMatch(event -> event.getMessage().equals(Oversize.MESSAGE)));
  }

  /** The broker is the judge, with batches that are safe for it to expand. */
  @Test
  void aSearchByTimeFindsWhatTheBrokerFinds() {
    TopicPartition log = new TopicPartition(newRound().task() + ".times", 0);
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", cluster.bootstrap()));
        var zstd = wire().producer(Map.of("compression.type", "zstd"));
        var plain = wire().producer(Map.of("transactional.id", log.topic()));
        TimeSearch search = new TimeSearch(KafkaSettings.consumer(cluster.connection()))) {
      NewTopic topic = new NewTopic(log.topic(), 1, (short) 1);
      join(
          admin
              .createTopics(
                  List.of(topic.configs(Map.of("message.timestamp.type", "LogAppendTime"))))
              .all());
      plain.initTransactions();
      var record = new ProducerRecord<>(log.topic(), "k", new byte[100]);
      List<Long> times = new ArrayList<>(List.of(0L, Long.MAX_VALUE));
      for (int turn = 0; turn < 6; turn++) {
        plain.beginTransaction();
        times.add(join(plain.send(record)).timestamp());
        if (turn % 2 == 0) {
          plain.commitTransaction();
        } else {
          plain.abortTransaction();
        }
        var unused = zstd.send(record);
        times.add(join(zstd.send(record)).timestamp());
      }
      plain.beginTransaction();
      times.add(join(plain.send(record)).timestamp()); // Waits for the last marker, and stays open.
      join(admin.deleteRecords(Map.of(log, RecordsToDelete.beforeOffset(3))).all());

      for (long time : times) {
        for (long asked : List.of(time, Math.max(time, time + 1))) {
          var answer = admin.listOffsets(Map.of(log, OffsetSpec.forTimestamp(asked)));
          long expected = join(answer.partitionResult(log)).offset();
          assertThat(search.offsetAt(log, asked))
              .isEqualTo(expected < 0 ? Long.MAX_VALUE : expected);
        }
      }
      plain.abortTransaction();
    }
  }

  private void sendLargeAndOversize(PlainRound round, String client, Model model)
      throws IOException {
    new PaddedRecord(round.update(0, client + "-over", model.bytes()), Field.VALUE, OVER)
        .send(cluster.bootstrap(), ZSTD, 1);
    new PaddedRecord(round.update(0, client, model.bytes()), Field.VALUE, 0)
        .send(cluster.bootstrap(), ZSTD, 1);
  }
}
