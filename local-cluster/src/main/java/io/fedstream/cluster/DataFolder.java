package io.fedstream.cluster;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.WRITE;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.apache.commons.io.function.Uncheck;
import org.apache.flink.util.FileUtils;
import org.jspecify.annotations.Nullable;

/**
 * All that a local cluster keeps on disk. One cluster at a time may use it.
 *
 * <pre>
 * lock  secret  noise-secret  state-backend   kafka/   checkpoints/JOB/{chk-N,shared}/   flink-scratch/
 * </pre>
 */
final class DataFolder implements AutoCloseable {
  private static final int SECRET_BYTES = 32;
  private static final String CHECKPOINT_PREFIX = "chk-";
  private static final int MIN_FREE_BYTES = 1 << 20;

  // Closing any channel on a file drops the process's lock on it, so this JVM must not open two.
  private static final Set<Path> OPEN = ConcurrentHashMap.newKeySet();

  private final Path root;
  private final FileChannel lock;
  private final Path scratch;
  private final boolean temporary;

  private DataFolder(Path root, FileChannel lock, boolean temporary) throws IOException {
    this.root = root;
    this.lock = lock;
    this.scratch = newScratch(root);
    this.temporary = temporary;
    if (isFull()) {
      close();
      throw full();
    }
    createOnce(secret());
    createOnce(noiseSecret());
    if (!temporary) {
      // A copy from a backup, or the last steps of a killed process, may be only in memory yet.
      Files.createDirectories(checkpoints());
      Disk.syncTree(checkpoints());
      for (Path small : List.of(secret(), noiseSecret(), backendFile(), root)) {
        if (Files.exists(small)) {
          Disk.sync(small);
        }
      }
    }
  }

  /** A new folder, which {@link #close} deletes. */
  static DataFolder temporary() {
    Path parent = Path.of(System.getProperty("java.io.tmpdir"));
    try {
      return open(Files.createTempDirectory(parent, "fedstream-").toRealPath(), true);
    } catch (IOException e) {
      throw unusable(parent, e);
    }
  }

  static DataFolder at(Path folder) {
    try {
      create(folder.toAbsolutePath());
      return open(folder.toRealPath(), false);
    } catch (IOException e) {
      throw unusable(folder, e);
    }
  }

  /** Whether it must outlast a power cut. */
  boolean isKept() {
    return !temporary;
  }

  /** Kafka syncs what a partition's folder holds, but not the name of a new one. */
  void syncTopicNames() {
    try {
      Disk.sync(kafka());
    } catch (IOException e) {
      throw unusable(root, e);
    }
  }

  Path kafka() {
    return root.resolve("kafka");
  }

  Path secret() {
    return root.resolve("secret");
  }

  Path noiseSecret() {
    return root.resolve("noise-secret");
  }

  Path checkpoints() {
    return root.resolve("checkpoints");
  }

  Path scratch() {
    return scratch;
  }

  /** A file system may report no room and still take writes, as from root, so one is tried. */
  boolean isFull() {
    if (root.toFile().getUsableSpace() >= MIN_FREE_BYTES) {
      return false;
    }
    byte[] noise = new byte[MIN_FREE_BYTES]; // Zeros could be compressed away.
    ThreadLocalRandom.current().nextBytes(noise);
    try {
      Files.write(root.resolve("probe"), noise, CREATE, WRITE, DELETE_ON_CLOSE);
      return false;
    } catch (IOException e) {
      return Files.isDirectory(root) && !Thread.currentThread().isInterrupted();
    }
  }

  FedstreamException full() {
    return full(root);
  }

  /** Each submission has a folder of its own, and the numbers rise across them. */
  Optional<Path> newestCheckpoint() {
    return allCheckpoints().stream()
        .filter(checkpoint -> Files.exists(checkpoint.resolve("_metadata")))
        .max(Comparator.comparingLong(DataFolder::checkpointNumber));
  }

  /**
   * The backend to run with: the one that wrote the checkpoints, since no other can read them.
   *
   * @param wanted null if any will do
   */
  StateBackend settleBackend(@Nullable StateBackend wanted) {
    Path file = backendFile();
    try {
      StateBackend last =
          Files.exists(file) ? StateBackend.named(Files.readString(file)) : StateBackend.HEAP;
      if (wanted == null || wanted == last) {
        return last;
      }
      if (newestCheckpoint().isPresent()) {
        throw otherBackend(last, wanted);
      }
      writeWhole(file, wanted + "\n");
      return wanted;
    } catch (IOException e) {
      throw unusable(root, e);
    }
  }

  /**
   * Flink never deletes a checkpoint that a kill cut short. Only while no job runs. Every {@code
   * shared} folder stays, since an incremental checkpoint uses files of earlier submissions too.
   */
  void deleteStaleCheckpoints() {
    Optional<Path> newest = newestCheckpoint();
    allCheckpoints().stream()
        .filter(checkpoint -> !newest.equals(Optional.of(checkpoint)))
        .forEach(DataFolder::delete);
  }

  @Override
  public void close() {
    try (lock) {
      delete(scratch);
      if (temporary) {
        delete(root);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      OPEN.remove(root);
    }
  }

  private Path backendFile() {
    return root.resolve("state-backend");
  }

  private static void create(Path folder) throws IOException {
    Path parent = folder.getParent();
    if (parent != null && !Files.isDirectory(folder)) {
      create(parent);
      Files.createDirectories(folder);
      Disk.sync(parent);
    }
  }

  private static DataFolder open(Path root, boolean temporary) throws IOException {
    if (!OPEN.add(root)) {
      throw inUse(root);
    }
    FileChannel lock = null;
    try {
      lock = FileChannel.open(root.resolve("lock"), CREATE, WRITE);
      if (lock.tryLock() == null) {
        throw inUse(root);
      }
      return new DataFolder(root, lock, temporary);
    } catch (IOException | RuntimeException e) {
      if (lock != null) {
        lock.close();
      }
      OPEN.remove(root);
      throw e;
    }
  }

  private static Path newScratch(Path root) throws IOException {
    // Flink reads its setting for temporary files as a list, with these two as separators.
    if (root.toString().contains(",") || root.toString().contains(File.pathSeparator)) {
      return Files.createTempDirectory("fedstream-");
    }
    Path scratch = root.resolve("flink-scratch");
    delete(scratch);
    return Files.createDirectory(scratch);
  }

  private void createOnce(Path secret) throws IOException {
    if (Files.exists(secret)) {
      return;
    }
    byte[] random = new byte[SECRET_BYTES];
    new SecureRandom().nextBytes(random);
    writeWhole(secret, HexFormat.of().formatHex(random));
  }

  private void writeWhole(Path file, String text) throws IOException {
    Path draft = Files.createTempFile(root, "draft", null); // Only its owner may read it.
    Files.writeString(draft, text, WRITE, SYNC);
    Files.move(draft, file, ATOMIC_MOVE);
    Disk.sync(root);
  }

  private List<Path> allCheckpoints() {
    if (!Files.isDirectory(checkpoints())) {
      return List.of();
    }
    try (Stream<Path> paths = Files.walk(checkpoints(), 2)) {
      return paths
          .filter(path -> path.getFileName().toString().matches(CHECKPOINT_PREFIX + "\\d{1,18}"))
          .toList();
    } catch (IOException e) {
      throw unusable(root, e);
    }
  }

  private static long checkpointNumber(Path checkpoint) {
    return Long.parseLong(
        checkpoint.getFileName().toString().substring(CHECKPOINT_PREFIX.length()));
  }

  private static void delete(Path folder) {
    Uncheck.run(() -> FileUtils.deleteDirectory(folder.toFile()));
  }

  private FedstreamException otherBackend(StateBackend last, StateBackend wanted) {
    return new FedstreamException(
        Code.FAILED_PRECONDITION,
        "the %s backend wrote %s, and %s cannot read it: leave out --state-backend, or delete that"
                .formatted(last, Text.quote(checkpoints().toString()), wanted)
            + " folder to replay the topics");
  }

  private static FedstreamException inUse(Path root) {
    return new FedstreamException(
        Code.FAILED_PRECONDITION,
        "another fedstream is using the data folder " + Text.quote(root.toString()));
  }

  private static FedstreamException full(Path folder) {
    return new FedstreamException(
        Code.RESOURCE_EXHAUSTED,
        "the disk of the data folder "
            + Text.quote(folder.toString())
            + " is full (no space left on device): make room, and start again");
  }

  private static FedstreamException unusable(Path folder, IOException cause) {
    if (String.valueOf(cause.getMessage()).contains("No space left on device")) {
      return full(folder);
    }
    String reason = Files.isRegularFile(folder) ? "it is a file" : Text.printable(cause.toString());
    return new FedstreamException(
        Code.FAILED_PRECONDITION,
        "cannot keep data in " + Text.quote(folder.toString()) + ": " + reason,
        cause);
  }
}
