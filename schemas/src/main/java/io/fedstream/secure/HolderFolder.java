package io.fedstream.secure;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.secure.proto.HeldRound;
import io.fedstream.tensor.Bytes;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import org.apache.commons.io.function.IOConsumer;
import org.apache.commons.io.function.Uncheck;

/** A key holder's disk: its newest round, and that round's sum of masks. One process uses it. */
final class HolderFolder implements AutoCloseable {
  private static final int VERSION = 1;

  private final Path folder;
  private final String task;
  private final FileChannel lock;

  HolderFolder(Path folder, String task) {
    this.folder = folder;
    this.task = task;
    try {
      SyncedFiles.createFolder(folder);
      lock =
          FileChannel.open(
              folder.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      if (!tryLock()) {
        lock.close();
        throw unusable("another holder is using it");
      }
    } catch (IOException e) {
      throw unusable(e);
    }
  }

  /** Empty before the first offer. */
  Optional<HeldRound> read() {
    try {
      if (Files.notExists(roundFile())) {
        return Optional.empty();
      }
      HeldRound held = HeldRound.parseFrom(Files.readAllBytes(roundFile()));
      if (held.getVersion() != VERSION || !held.hasOffer()) {
        throw unusable("it is damaged, or was written by a later fedstream");
      }
      if (!held.getTask().equals(task)) {
        throw unusable("it belongs to task " + Text.quote(held.getTask()));
      }
      return Optional.of(held);
    } catch (IOException e) {
      throw unusable(e);
    }
  }

  /** One step stores the new and drops the old, which is then overwritten where it lay. */
  HeldRound write(HeldRound.Builder round) {
    HeldRound held = round.setVersion(VERSION).setTask(task).build();
    try (FileChannel old =
        Files.exists(roundFile())
            ? FileChannel.open(roundFile(), StandardOpenOption.WRITE)
            : null) {
      SyncedFiles.replace(roundFile(), held::writeTo);
      if (old != null) {
        old.write(ByteBuffer.allocate((int) old.size()), 0);
        old.force(false);
      }
      return held;
    } catch (IOException e) {
      throw unusable(e);
    }
  }

  void writeSum(IOConsumer<OutputStream> content) {
    try {
      SyncedFiles.replace(sumFile(), content);
    } catch (IOException e) {
      throw unusable(e);
    }
  }

  Bytes sum() {
    return Bytes.of(sumFile());
  }

  @Override
  public void close() {
    Uncheck.run(lock::close);
  }

  private boolean tryLock() throws IOException {
    try {
      return lock.tryLock() != null;
    } catch (OverlappingFileLockException inThisProcess) {
      return false;
    }
  }

  private Path roundFile() {
    return folder.resolve("round");
  }

  private Path sumFile() {
    return folder.resolve("sum");
  }

  private FedstreamException unusable(IOException cause) {
    return unusable(Text.printable(cause.toString()));
  }

  private FedstreamException unusable(String why) {
    return new FedstreamException(
        Code.FAILED_PRECONDITION,
        "the holder cannot use the folder " + Text.quote(folder.toString()) + ": " + why);
  }
}
