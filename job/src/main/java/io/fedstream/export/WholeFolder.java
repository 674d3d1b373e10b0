package io.fedstream.export;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.UUID;
import java.util.regex.Pattern;
import org.apache.commons.io.function.IOConsumer;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;

/** Makes folders appear and vanish in one step, through hidden names that no reader takes up. */
final class WholeFolder {
  private static final String DRAFT = ".fedstream-draft-";
  private static final Pattern DRAFT_NAME = Pattern.compile(Pattern.quote(DRAFT) + "[0-9a-f-]{36}");
  private static final int COMPARED_BYTES = 1 << 16;
  private static final Duration ABANDONED_AFTER = Duration.ofDays(1);

  private WholeFolder() {}

  /**
   * Writes the target, unless it is there with these very bytes, as after a replay.
   *
   * @param staging a folder on the target's file system
   * @throws FedstreamException if the target is there with other content
   */
  static void create(Path target, Path staging, IOConsumer<Path> content) throws IOException {
    FileSystem files = target.getFileSystem();
    files.mkdirs(staging);
    deleteAbandonedDrafts(staging);
    Path draft = new Path(staging, DRAFT + UUID.randomUUID());
    try {
      content.accept(draft);
      // Flink's local rename would replace the target.
      if (!files.exists(target)) {
        files.mkdirs(target.getParent());
        rename(draft, target);
      } else if (!areEqual(draft, target)) {
        throw new FedstreamException(
            Code.ALREADY_EXISTS,
            Text.quote(target.toString())
                + " exists, with other content: move it away, or choose another id");
      }
    } finally {
      Folders.deleteTree(draft);
    }
  }

  static void delete(Path target, Path staging) throws IOException {
    Path doomed = new Path(staging, DRAFT + UUID.randomUUID());
    rename(target, doomed);
    Folders.deleteTree(doomed);
  }

  /** A kill leaves one behind. A recent one may be another process's, and in use. */
  private static void deleteAbandonedDrafts(Path staging) throws IOException {
    long before = System.currentTimeMillis() - ABANDONED_AFTER.toMillis();
    for (String name : Folders.names(staging)) {
      if (DRAFT_NAME.matcher(name).matches()) {
        Path draft = new Path(staging, name);
        long changed = staging.getFileSystem().getFileStatus(draft).getModificationTime();
        if (changed > 0 && changed < before) {
          Folders.deleteTree(draft);
        }
      }
    }
  }

  private static void rename(Path from, Path to) throws IOException {
    if (!from.getFileSystem().rename(from, to)) {
      throw new IOException("could not rename " + from + " to " + to);
    }
  }

  private static boolean areEqual(Path one, Path other) throws IOException {
    FileSystem files = one.getFileSystem();
    if (files.getFileStatus(one).isDir() != files.getFileStatus(other).isDir()) {
      return false;
    }
    if (!files.getFileStatus(one).isDir()) {
      return haveEqualBytes(one, other);
    }
    for (String name : Folders.names(one)) {
      Path match = new Path(other, name);
      if (!files.exists(match) || !areEqual(new Path(one, name), match)) {
        return false;
      }
    }
    return true;
  }

  private static boolean haveEqualBytes(Path one, Path other) throws IOException {
    try (InputStream first = one.getFileSystem().open(one);
        InputStream second = other.getFileSystem().open(other)) {
      byte[] piece;
      do {
        piece = first.readNBytes(COMPARED_BYTES);
        if (!Arrays.equals(piece, second.readNBytes(COMPARED_BYTES))) {
          return false;
        }
      } while (piece.length > 0);
      return true;
    }
  }
}
