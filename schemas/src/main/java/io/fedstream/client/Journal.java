package io.fedstream.client;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.util.stream.Collectors.joining;

import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.BitSet;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.commons.io.function.IORunnable;
import org.jspecify.annotations.Nullable;

/**
 * Which chunks of one upload Kafka has acknowledged. It is a local file, because a site may not be
 * allowed to read the updates topic. To lose it only costs a resend, so no failure here is thrown.
 *
 * <p>The file has a line {@code [index]} for each chunk. The brackets keep a torn line from being
 * read as another index, even once more has been appended to it.
 */
final class Journal {
  private static final String VERSION = "fedstream-journal-1";
  private static final Pattern NAME = Pattern.compile("[0-9a-f]{64}\\.journal");
  private static final Pattern ENTRY = Pattern.compile("\\[([0-9]{1,6})]");
  private static final int MAX_BYTES = 2 << 20;
  private static final Duration MAX_AGE = Duration.ofDays(7);

  private final @Nullable Path file;
  private final int chunks;
  private final BitSet acknowledged = new BitSet();

  private Journal(@Nullable Path file, int chunks) {
    this.file = file;
    this.chunks = chunks;
  }

  static Journal unsaved(int chunks) {
    return new Journal(null, chunks);
  }

  /** Also deletes the folder's old journals. {@code identity} tells uploads apart. */
  static Journal open(Path folder, List<String> identity, int chunks) {
    Path file = folder.resolve(nameOf(identity) + ".journal");
    Journal journal = new Journal(file, chunks);
    bestEffort(() -> Files.createDirectories(folder));
    bestEffort(() -> sweep(folder));
    bestEffort(() -> journal.load(file));
    return journal;
  }

  static String nameOf(List<String> identity) {
    String fields =
        identity.stream()
            .map(field -> field.getBytes(UTF_8).length + ":" + field + ",")
            .collect(joining("", VERSION, ""));
    return Sha256.of(fields.getBytes(UTF_8));
  }

  synchronized BitSet acknowledged() {
    return (BitSet) acknowledged.clone();
  }

  /** The last chunk deletes the file, so that sending again sends everything. */
  synchronized void add(int index) {
    acknowledged.set(index);
    Path saved = file;
    if (saved == null) {
      return;
    }
    if (acknowledged.cardinality() == chunks) {
      bestEffort(() -> Files.deleteIfExists(saved));
    } else {
      bestEffort(() -> Files.writeString(saved, "[" + index + "]\n", CREATE, APPEND));
    }
  }

  private synchronized void load(Path saved) throws IOException {
    try (InputStream in = Files.newInputStream(saved)) {
      ENTRY
          .matcher(new String(in.readNBytes(MAX_BYTES), ISO_8859_1))
          .results()
          .mapToInt(entry -> Integer.parseInt(entry.group(1)))
          .filter(index -> index < chunks)
          .forEach(acknowledged::set);
    }
    // Two senders of one upload can fill a file between them.
    if (acknowledged.cardinality() == chunks) {
      acknowledged.clear();
      Files.delete(saved);
    }
  }

  private static void sweep(Path folder) throws IOException {
    Instant oldest = Instant.now().minus(MAX_AGE);
    try (DirectoryStream<Path> journals =
        Files.newDirectoryStream(
            folder, path -> NAME.matcher(String.valueOf(path.getFileName())).matches())) {
      for (Path journal : journals) {
        bestEffort(
            () -> {
              if (Files.getLastModifiedTime(journal).toInstant().isBefore(oldest)) {
                Files.delete(journal);
              }
            });
      }
    }
  }

  static void bestEffort(IORunnable action) {
    try {
      action.run();
    } catch (IOException | DirectoryIteratorException ignored) {
      // A full or read-only disk must not stop a send.
    }
  }
}
