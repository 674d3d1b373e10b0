package io.fedstream.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.HistoryEntry;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.format.Formats;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(SharedCluster.class)
class StudyBenchmarksIT {
  @Test
  void sitesOnTheLoopPlayEachStudyToItsEnd(LocalCluster cluster) {
    List<Figure> figures =
        new StudyBenchmark(cluster, Formats.SAFETENSORS, 2, 2).run(0, 1, note -> {});

    assertThat(figures).hasSize(3).allMatch(figure -> figure.describe().contains("for 2 rounds"));
  }

  @Test
  void theLongStudyIsPlayedOnceAndHasEachSitesNumbers(Connection kafka, Coordinator lead) {
    Workload sites = Workload.small(Formats.SAFETENSORS).withClients(3);
    LongStudy study = new LongStudy(sites, 2);
    study.play(kafka, note -> {});
    study.play(kafka, note -> {});

    List<HistoryEntry> history = new ArrayList<>();
    lead.history(LongStudy.TASK, HistoryEntry.Detail.SITES, history::add);
    assertThat(study.isWhole(history)).isTrue();
    assertThat(history.get(1).sites().values())
        .hasSize(3)
        .allMatch(
            site -> site.norm() > 0 && site.metrics().size() == 3 && site.scores().size() == 3);
    assertThatThrownBy(() -> new LongStudy(sites, 3).play(kafka, note -> {}))
        .hasMessageContaining("another size");
  }
}
