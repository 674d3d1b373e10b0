package io.fedstream.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.apache.commons.io.function.Uncheck;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DataFolderTest {
  @TempDir Path root;

  @Test
  void theSecretIsMadeOnceAndIsPrivate() throws IOException {
    String secret;
    try (DataFolder folder = DataFolder.at(root)) {
      secret = Files.readString(folder.secret());
      assertThat(Files.getPosixFilePermissions(folder.secret()))
          .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }

    try (DataFolder folder = DataFolder.at(root)) {
      assertThat(folder.secret()).content().hasSize(64).isEqualTo(secret);
    }
  }

  @Test
  void theNewestCheckpointIsTheHighestCompleteOneOfAnySubmission() throws IOException {
    try (DataFolder folder = DataFolder.at(root)) {
      Path older = checkpoint(folder, "b/chk-9");
      Path newest = checkpoint(folder, "a/chk-10");
      Path cutShort = Files.createDirectories(folder.checkpoints().resolve("a/chk-11"));

      folder.deleteStaleCheckpoints();

      assertThat(folder.newestCheckpoint()).hasValue(newest);
      assertThat(older).doesNotExist();
      assertThat(cutShort).doesNotExist();
    }
  }

  @Test
  void sharedFilesOfEarlierSubmissionsOutliveTheirCheckpoints() throws IOException {
    try (DataFolder folder = DataFolder.at(root)) {
      Path older = checkpoint(folder, "a/chk-1");
      Path shared = Files.createDirectory(older.resolveSibling("shared"));
      Path table = Files.createFile(shared.resolve("table"));
      checkpoint(folder, "b/chk-2");

      folder.deleteStaleCheckpoints();

      assertThat(older).doesNotExist();
      assertThat(table).exists();
    }
  }

  @Test
  void checkpointsTieAFolderToTheirBackend() throws IOException {
    try (DataFolder folder = DataFolder.at(root)) {
      assertThat(folder.settleBackend(null)).isEqualTo(StateBackend.HEAP);
      assertThat(folder.settleBackend(StateBackend.ROCKSDB)).isEqualTo(StateBackend.ROCKSDB);
      checkpoint(folder, "a/chk-1");
    }

    try (DataFolder folder = DataFolder.at(root)) {
      assertThat(folder.settleBackend(null)).isEqualTo(StateBackend.ROCKSDB);
      assertThatThrownBy(() -> folder.settleBackend(StateBackend.HEAP))
          .hasMessageStartingWith("the rocksdb backend wrote")
          .hasMessageContaining("heap cannot read it");
      Uncheck.run(() -> FileUtils.deleteDirectory(folder.checkpoints().toFile()));
      assertThat(folder.settleBackend(StateBackend.HEAP)).isEqualTo(StateBackend.HEAP);
    }
  }

  @Test
  void aFolderServesOneClusterAtATime() {
    try (DataFolder folder = DataFolder.at(root)) {
      assertThatThrownBy(() -> DataFolder.at(root)).hasMessageStartingWith("another fedstream");
      assertThat(folder.scratch()).exists();
    }
  }

  @Test
  void aTemporaryFolderIsDeleted() {
    DataFolder folder = DataFolder.temporary();
    Path parent = folder.secret().getParent();

    folder.close();

    assertThat(parent).doesNotExist();
  }

  @Test
  void aFileIsNoFolder() throws IOException {
    Path file = Files.createFile(root.resolve("file"));

    assertThatThrownBy(() -> DataFolder.at(file)).hasMessageEndingWith("it is a file");
  }

  private static Path checkpoint(DataFolder folder, String name) throws IOException {
    Path checkpoint = Files.createDirectories(folder.checkpoints().resolve(name));
    Files.createFile(checkpoint.resolve("_metadata"));
    return checkpoint;
  }
}
