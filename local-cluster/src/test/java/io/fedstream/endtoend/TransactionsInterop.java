package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;

/** Other people's transactions: their markers are no data, and an open one is named. */
class TransactionsInterop extends EndToEnd {
  @Test
  void retentionTakesMarkersFromUnderARunningJob() {
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1).start(Model.of(0));
    var producer = transactional(job, "site");
    producer.beginTransaction();
    join(producer.send(round.command("\"abort\": {}")));
    producer.abortTransaction();
    producer.beginTransaction();
    join(producer.send(round.update(0, "a", Model.of(5).bytes())));
    producer.commitTransaction();
    producer.beginTransaction();
    join(producer.send(round.update(0, "aborted", Model.of(100).bytes())));
    producer.abortTransaction();
    await("a checkpoint past both markers")
        .until(
            job::checkpoint,
            path -> job.restoresEnd(path, "updates") && job.restoresEnd(path, "commands"));
    job.trim("updates", 0);
    job.trim("commands", 0);
    job.from(job.checkpoint()).stop();

    job.start();
    assertThat(round.complete().awaitResult().floats("w")).containsExactly(5);

    job.from(job.checkpoint()).stop();
    producer.beginTransaction();
    join(producer.send(round.next().update(0, "unread", Model.of(1).bytes())));
    producer.commitTransaction();
    job.trim("updates", 0);
    job.submit();
    assertThat(job.awaitFailure()).hasMessageContaining("deleted before the job read them");
  }

  @Test
  void statusWatchAndTimeoutsNameAnOpenTransaction() {
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1).start(Model.of(0));
    round.send(1, "a", Model.of(5));
    String site = job.prefix() + "-site";
    dieAfter(job, "site", round.update(1, "b", Model.of(100).bytes()));
    String[] named = {
      site,
      "partition 1 of " + job.topic("updates") + " from offset 2",
      "times out at",
      "forceTerminate"
    };

    assertThat(run(job, "round", "status").assertSucceeded().out()).contains(named);
    assertThat(run(job, "round", "status", "--json").json().get("openTransactions").getAsString())
        .contains(named);
    assertThat(run(job, "watch", "--timeout", "1s").err()).contains(named);
    run(job, "round", "complete", "--timeout", "1s").assertRefused(named);

    transactional(job, "site"); // One way that the message gives.
    assertThat(round.awaitResult().floats("w")).containsExactly(5);

    PlainRound next = round.next().start(Model.of(0));
    dieAfter(job, "coordinator", next.command("\"abort\": {}"));
    String coordinator = job.prefix() + "-coordinator";
    Run stalled = run(job, "round", "status", "--round", 2, "--timeout", "1s");
    stalled.assertRefused(coordinator, job.topic("commands"));
    assertThat(stalled.err()).doesNotContain("lane");

    join(job.admin().forceTerminateTransaction(coordinator).result()); // The other.
    assertThat(run(job, "round", "status").assertSucceeded().out()).doesNotContain("transaction");
  }

  private KafkaProducer<String, byte[]> transactional(OwnJob job, String name) {
    Map<String, Object> settings =
        Map.of("transactional.id", job.prefix() + "-" + name, "transaction.timeout.ms", 600_000);
    var producer = closeLater(job.wire().producer(settings));
    producer.initTransactions();
    return producer;
  }

  private void dieAfter(OwnJob job, String name, ProducerRecord<String, byte[]> record) {
    var producer = transactional(job, name);
    producer.beginTransaction();
    join(producer.send(record));
    producer.close(Duration.ZERO);
  }

  private static Run run(OwnJob job, Object... command) {
    List<Object> all = new ArrayList<>(List.of(command));
    all.addAll(List.of("--task", "t", "--bootstrap", job.bootstrap(), "--prefix", job.prefix()));
    return Run.fedstream(all.toArray());
  }
}
