package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.join;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.junit.jupiter.api.Test;

class GaugesIT extends EndToEnd {
  private static final Model MODEL = Model.of(1);

  @Test
  void gaugesShowWhatIsHeldAlsoAfterARestoreAtAnotherParallelism(MiniCluster flink) {
    Dashboard dashboard = new Dashboard(join(flink.getRestAddress()));
    OwnJob job = ownJob().parallelism(2);
    job.start();
    PlainRound round = job.round("open", 1).start(MODEL);
    for (int client = 0; client < 3; client++) {
      byte[] half = new byte[1];
      job.wire().send(round.update(client % 2, "c" + client, half, "chunk", "0/2", "upload", "u"));
    }
    job.round("never-started", 1).send(0, "a", MODEL);
    awaitHeld(dashboard, job, 3, 1);

    String checkpoint = job.checkpoint();
    job.stop();
    job.from(checkpoint).parallelism(1).start();
    awaitHeld(dashboard, job, 3, 1);

    round.complete().awaitEnd();
    awaitHeld(dashboard, job, 0, 1);
  }

  @Test
  void countersFollowUpdatesAndRounds(MiniCluster flink) {
    Dashboard dashboard = new Dashboard(join(flink.getRestAddress()));
    OwnJob job = ownJob();
    job.start();
    PlainRound round = job.round("t", 1).start(MODEL);
    round.send(0, "a", MODEL);
    round.send(1, "b", MODEL);
    round.send(1, "c", Model.of(Float.NaN));
    round.complete().next().start(MODEL);

    Wire.await("the metrics")
        .pollInterval(Dashboard.REFRESH)
        .untilAsserted(
            () ->
                assertThat(
                        List.of(
                            "Ledger.updatesAccepted",
                            "Ledger.cause.NOT_FINITE.updatesRejected",
                            "Lane.bytesFolded",
                            "Sequencer.openRounds",
                            "Sequencer.stateBytes",
                            "Publish.roundsCompleted"))
                    .map(name -> dashboard.gauge(job.id(), name))
                    .containsExactly(2L, 1L, 2L * MODEL.bytes().length, 1L, 16L, 1L));
  }

  private static void awaitHeld(Dashboard dashboard, OwnJob job, long uploads, long lanes) {
    Wire.await("the gauges")
        .pollInterval(Dashboard.REFRESH)
        .untilAsserted(
            () ->
                assertThat(List.of("Lane.heldUploads", "Lane.lanesWithEarlyUpdates"))
                    .map(name -> dashboard.gauge(job.id(), name))
                    .containsExactly(uploads, lanes));
  }
}
