package io.fedstream.study;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.CleanupMode;
import org.junit.jupiter.api.io.TempDir;

/** The short form of {@code scripts/study}. A failure leaves the data and the logs behind. */
class StudyInterop {
  @Test
  @Tag("long")
  void aStudyOutlivesKillsAndRetentionAndDoesNotGrow(
      @TempDir(cleanup = CleanupMode.ON_SUCCESS) Path folder) throws IOException {
    assertThat(Study.run(new Script(18, 10, 1), new Folder(folder)))
        .containsOnlyKeys(Conduct.values());
  }
}
