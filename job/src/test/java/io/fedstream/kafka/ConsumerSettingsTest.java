package io.fedstream.kafka;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ConsumerSettingsTest {
  @Test
  void readersSeeOnlyCommittedRecordsAndNeverResetTheirOffsets(@TempDir Path folder)
      throws IOException {
    Path against =
        Files.writeString(
            folder.resolve("client.properties"),
            "isolation.level=read_uncommitted\nauto.offset.reset=latest\n");

    assertThat(KafkaAccess.of("127.0.0.1:9092", "p", against).consumer())
        .containsEntry("isolation.level", "read_committed")
        .containsEntry("auto.offset.reset", "none");
  }
}
