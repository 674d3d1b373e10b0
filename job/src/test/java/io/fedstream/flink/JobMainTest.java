package io.fedstream.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.fedstream.proto.Limits;
import io.fedstream.round.spec.DefaultLimits;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Mistakes that are found before any broker is asked. The bootstrap names none. */
class JobMainTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "--prefix, a/b, a topic prefix has",
    "--report-encoding, xml, neither protobuf nor json",
    "--state-budget, lots, is not a size",
    "--max-weight, NaN, --max-weight must be",
    "--max-rank, 65, --max-rank can be at most 64",
    "--max-clients, 0, --max-clients must be positive"
  })
  void aBadOptionGivesOneSentence(String option, String value, String words) {
    assertRefused(words, option, value);
  }

  @Test
  void aMissingOrShortSecretIsRefusedWithoutShowingIt() throws IOException {
    assertRefused("is missing or cannot be read");

    Files.writeString(folder.resolve("secret"), "hunter2\n");
    assertThat(assertRefused("must hold 16 to")).hasMessageNotContaining("hunter2");
  }

  @Test
  void flinksConfigurationGivesWhatTheArgumentsDoNot() throws IOException {
    Configuration configuration =
        Configuration.fromMap(
            Map.of(
                "fedstream.bootstrap", "",
                "fedstream.secret-file", "secret",
                "fedstream.prefix", "configured",
                "fedstream.from-now", "true",
                "fedstream.max-update-size", "1k",
                "fedstream.max-rank", "3"));

    JobSettings settings = JobMain.parse(configuration, "--max-rank=5", "--from-now").settings();

    assertThat(settings.prefix()).isEqualTo("configured");
    assertThat(settings.fromNow()).isTrue();
    assertThat(limits(settings).getUpdateBytes()).isEqualTo(1024);
    assertThat(limits(settings).getRank()).isEqualTo(5);
  }

  @Test
  void aMisspeltKeyIsRefused() {
    Configuration configuration = Configuration.fromMap(Map.of("fedstream.max-client", "3"));

    assertThat(catchThrowable(() -> JobMain.parse(configuration)))
        .hasMessageContaining("fedstream.max-client");
  }

  @Test
  void everyLimitHasAnOptionWhoseDefaultIsTheJobs() throws IOException {
    assertThat(limits(new JobSettings()))
        .isEqualTo(DefaultLimits.LIMITS.toBuilder().clearStateBytes().clearComparedBytes().build());
    assertThat(DefaultLimits.LIMITS.getAllFields().keySet())
        .hasSameElementsAs(Limits.getDescriptor().getFields());
  }

  @Test
  void theDefaultBudgetGoesByTheHeapOrRocksDbsDiskUnlessCheckpointsAreInMemory() {
    Configuration configuration = new Configuration();
    File working = folder.toFile();
    assertThat(StateRoom.budget(configuration, working)).isEqualTo(4 << 20);

    configuration.setString("state.checkpoints.dir", "file:///any");
    assertThat(StateRoom.budget(configuration, working))
        .isEqualTo(Runtime.getRuntime().maxMemory() / 3);

    configuration.setString("state.backend.type", "rocksdb");
    configuration.setString("state.backend.rocksdb.localdir", folder.resolve("new").toString());
    assertThat(StateRoom.budget(configuration, working))
        .isCloseTo(working.getUsableSpace() / 3, withinPercentage(20));
  }

  private Limits limits(JobSettings settings) throws IOException {
    Path secret = Files.writeString(folder.resolve("secret"), "the secret of this one test");
    return settings.submission("", secret, null).limits();
  }

  private Throwable assertRefused(String words, String... options) {
    String[] args =
        Stream.concat(
                Stream.of("--bootstrap=", "--secret-file=" + folder.resolve("secret")),
                Stream.of(options))
            .toArray(String[]::new);
    Throwable refusal = catchThrowable(() -> JobMain.main(args));
    assertThat(refusal).hasMessageContaining(words);
    assertThat(refusal.getStackTrace()).isEmpty();
    return refusal;
  }
}
