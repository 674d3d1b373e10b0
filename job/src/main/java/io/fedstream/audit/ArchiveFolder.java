package io.fedstream.audit;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** Makes an archive appear whole or not at all, and replaces nothing. */
public final class ArchiveFolder {
  private static final String DRAFT = ".fedstream-draft-";

  private ArchiveFolder() {}

  /** Does nothing if the folder is an intact archive of this very round. */
  public static void create(Path folder, RoundSource source, Manifest published) {
    try {
      if (!Files.exists(folder)) {
        write(folder.toAbsolutePath(), source, published);
      } else if (!Files.isDirectory(folder)) {
        throw taken(folder, "is a file");
      } else if (entries(folder).isEmpty()) {
        write(folder.toRealPath(), source, published);
      } else {
        checkIsSame(folder, published);
      }
    } catch (UncheckedIOException e) {
      throw unwritable(folder, Objects.requireNonNull(e.getCause()));
    } catch (IOException e) {
      throw unwritable(folder, e);
    }
  }

  private static void write(Path target, RoundSource source, Manifest published)
      throws IOException {
    Path parent = Objects.requireNonNull(target.getParent(), "the root is never empty");
    if (!Files.isDirectory(parent)) {
      Files.createDirectories(parent);
    }
    // Only its owner may read such a folder, which suits clients' updates.
    Path draft = Files.createTempDirectory(parent, DRAFT);
    try {
      new ArchiveWriter(source, published, draft).write();
      // The next thing that an operator does is to delete the originals.
      for (Path file : entries(draft)) {
        try (FileChannel written = FileChannel.open(file, StandardOpenOption.WRITE)) {
          written.force(true);
        }
      }
      // This fails if the target has gained a file meanwhile.
      Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      if (Files.exists(draft)) {
        MoreFiles.deleteRecursively(draft, RecursiveDeleteOption.ALLOW_INSECURE);
      }
    }
  }

  private static void checkIsSame(Path folder, Manifest published) {
    if (!Files.exists(folder.resolve(ArchiveFiles.CONTENTS))) {
      throw taken(folder, "is not empty");
    }
    ArchiveReader present = new ArchiveReader(folder);
    if (!present.changes().isEmpty()) {
      throw taken(folder, "holds a damaged archive");
    }
    Manifest other = present.manifest();
    if (!ArchiveFiles.digest(other).equals(ArchiveWriter.digestOnceWritten(published))) {
      throw taken(
          folder,
          "holds another archive, of round "
              + other.getRound()
              + " of task "
              + Text.quote(other.getTask()));
    }
  }

  private static List<Path> entries(Path folder) throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.toList();
    }
  }

  private static FedstreamException taken(Path folder, String how) {
    return new FedstreamException(
        Code.ALREADY_EXISTS, Text.quote(folder.toString()) + " " + how + ": name a new folder");
  }

  private static FedstreamException unwritable(Path folder, IOException cause) {
    return new FedstreamException(
        Code.UNAVAILABLE,
        "could not write " + new ArchiveFiles(folder) + ": " + ArchiveFiles.reason(cause),
        cause);
  }
}
