package io.fedstream.cluster;

import java.io.File;
import java.io.IOException;
import java.util.List;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream.Committer;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;
import org.apache.flink.core.fs.local.LocalFileSystem;
import org.apache.flink.core.fs.local.LocalRecoverableWriter;
import org.apache.flink.runtime.state.CheckpointStorage;
import org.apache.flink.runtime.state.CheckpointStorageAccess;
import org.apache.flink.runtime.state.CheckpointStorageFactory;
import org.apache.flink.runtime.state.CompletedCheckpointStorageLocation;
import org.apache.flink.runtime.state.filesystem.FsCheckpointStorageAccess;
import org.apache.flink.runtime.state.storage.FileSystemCheckpointStorage;

/**
 * Checkpoints in a local folder that are on disk once they are complete. Flink syncs each file's
 * bytes, and puts {@code _metadata} in place by a rename, but syncs no folder. So a power cut could
 * undo a checkpoint after the one before it, and the records between them, were deleted.
 */
public final class SyncedCheckpoints implements CheckpointStorage {
  private static final long serialVersionUID = 1L;

  private final FileSystemCheckpointStorage plain;

  private SyncedCheckpoints(FileSystemCheckpointStorage plain) {
    this.plain = plain;
  }

  @Override
  public CompletedCheckpointStorageLocation resolveCheckpoint(String pointer) throws IOException {
    return plain.resolveCheckpoint(pointer);
  }

  @Override
  public CheckpointStorageAccess createCheckpointStorage(JobID job) throws IOException {
    return new FsCheckpointStorageAccess(
        new SyncingFileSystem(),
        plain.getCheckpointPath(),
        plain.getSavepointPath(),
        /* createCheckpointSubDirs= */ true,
        job,
        plain.getMinFileSizeThreshold(),
        plain.getWriteBufferSize());
  }

  /** Flink's configuration names it. */
  public static final class Factory implements CheckpointStorageFactory<SyncedCheckpoints> {
    @Override
    public SyncedCheckpoints createFromConfig(ReadableConfig settings, ClassLoader loader) {
      return new SyncedCheckpoints(FileSystemCheckpointStorage.createFromConfig(settings, loader));
    }
  }

  /** Of a checkpoint's files, only {@code _metadata} goes through a recoverable writer. */
  private static final class SyncingFileSystem extends LocalFileSystem {
    @Override
    public LocalRecoverableWriter createRecoverableWriter() {
      return new LocalRecoverableWriter(this) {
        @Override
        public RecoverableFsDataOutputStream open(Path path) throws IOException {
          return new MetadataStream(super.open(path), pathToFile(path.getParent()));
        }
      };
    }
  }

  private static final class MetadataStream extends RecoverableFsDataOutputStream {
    private final RecoverableFsDataOutputStream draft;
    private final File checkpoint;

    MetadataStream(RecoverableFsDataOutputStream draft, File checkpoint) {
      this.draft = draft;
      this.checkpoint = checkpoint;
    }

    @Override
    public Committer closeForCommit() throws IOException {
      return new SyncingCommitter(draft.closeForCommit(), checkpoint);
    }

    @Override
    public void write(int value) throws IOException {
      draft.write(value);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      draft.write(bytes, offset, length);
    }

    @Override
    public long getPos() throws IOException {
      return draft.getPos();
    }

    @Override
    public void flush() throws IOException {
      draft.flush();
    }

    @Override
    public void sync() throws IOException {
      draft.sync();
    }

    @Override
    public ResumeRecoverable persist() throws IOException {
      return draft.persist();
    }

    @Override
    public void close() throws IOException {
      draft.close();
    }
  }

  private record SyncingCommitter(Committer rename, File checkpoint) implements Committer {
    @Override
    public void commit() throws IOException {
      // All that the metadata names must be found before it can be.
      File job = checkpoint.getParentFile();
      for (File folder : List.of(checkpoint, new File(job, "shared"), job, job.getParentFile())) {
        Disk.sync(folder.toPath());
      }
      rename.commit();
      Disk.sync(checkpoint.toPath());
    }

    @Override
    public void commitAfterRecovery() {
      throw new UnsupportedOperationException("Flink never resumes writing a checkpoint");
    }

    @Override
    public CommitRecoverable getRecoverable() {
      return rename.getRecoverable();
    }
  }
}
