package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.cli.Run;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;

/** Someone else's open transaction holds up a round, and is named. */
class TransactionsInterop extends EndToEnd {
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
    assertThat(run(job, "watch", "--timeout", "3s").err()).contains(named);
    run(job, "round", "complete", "--timeout", "3s").assertRefused(named);

    transactional(job, "site"); // One way that the message gives.
    assertThat(round.awaitResult().floats("w")).containsExactly(5);

    PlainRound next = round.next().start(Model.of(0));
    dieAfter(job, "coordinator", next.command("\"abort\": {}"));
    String coordinator = job.prefix() + "-coordinator";
    Run stalled = run(job, "round", "status", "--round", 2, "--timeout", "3s");
    stalled.assertRefused(coordinator, job.topic("commands"));
    assertThat(stalled.err()).doesNotContain("lane");

    join(job.admin().forceTerminateTransaction(coordinator).result()); // The other.
    assertThat(run(job, "round", "status").assertSucceeded().out()).doesNotContain("transaction");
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
