package io.fedstream.client;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import io.fedstream.proto.Cause;
import io.fedstream.proto.Receipt;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * What one site's topK updates of one model have left unsent. It keeps that of the round before
 * too, so that to send a round again gives the same bytes. With a journal each is a file, {@code
 * NAME-ROUND.carried}. To lose one only slows training, so no failure of the disk is thrown.
 */
final class CarriedChanges {
  private static final String SUFFIX = ".carried";
  private static final Pattern ROUND = Pattern.compile("-([0-9]{1,18})\\" + SUFFIX + "$");
  private static final int PAGE_BYTES = 1 << 20;
  private static final int MAX_BYTES_ON_HEAP = 1 << 20;

  private final @Nullable Path folder;
  private final String name;
  private NavigableMap<Long, Bytes> byRound = new TreeMap<>();

  /** It passes over a file that has not {@code size} bytes. */
  CarriedChanges(@Nullable Path folder, String name, long size) {
    this.folder = folder;
    this.name = name;
    files()
        .forEach(
            (round, file) ->
                Journal.bestEffort(
                    () -> {
                      if (Files.size(file) == size) {
                        byRound.put(round, load(file, size));
                      }
                    }));
  }

  /** A sender may keep two rests for each of many clients, so only small ones lie on the heap. */
  static Spool spoolFor(long bytes) {
    return bytes > MAX_BYTES_ON_HEAP ? Spool.inFile() : Spool.onHeap();
  }

  synchronized @Nullable Bytes before(long round) {
    Map.Entry<Long, Bytes> earlier = byRound.lowerEntry(round);
    return earlier == null ? null : earlier.getValue();
  }

  /**
   * {@code rest} builds on what was {@link #before} {@code from}. Returns what takes it back, if
   * the receipt that it is given says that the update does not count.
   */
  synchronized Consumer<Receipt> keep(long round, long from, Bytes rest) {
    NavigableMap<Long, Bytes> old = byRound;
    NavigableMap<Long, Bytes> next = new TreeMap<>(Map.of(round, rest));
    Optional.ofNullable(old.lowerEntry(from))
        .ifPresent(earlier -> next.put(earlier.getKey(), earlier.getValue()));
    replace(next, Set.of(round));
    return receipt -> {
      // With no other update in the round, it is this one that came twice.
      boolean counts =
          receipt.getAccepted()
              || (receipt.getCause() == Cause.DUPLICATE && !old.containsKey(round));
      if (!counts) {
        replace(old, old.keySet());
      }
    };
  }

  private synchronized void replace(NavigableMap<Long, Bytes> next, Set<Long> unsaved) {
    byRound = next;
    Path saved = folder;
    if (saved == null) {
      return;
    }
    for (long round : unsaved) {
      Journal.bestEffort(() -> save(saved, round, Objects.requireNonNull(next.get(round))));
    }
    Map<Long, Path> outdated = files();
    outdated.keySet().removeAll(next.keySet());
    outdated.values().forEach(file -> Journal.bestEffort(() -> Files.delete(file)));
  }

  /** A temporary file is one that only its owner may read. */
  private void save(Path into, long round, Bytes rest) throws IOException {
    Path partial = Files.createTempFile(Files.createDirectories(into), name, ".partial");
    try {
      try (FileOutputStream out = new FileOutputStream(partial.toFile())) {
        rest.writeTo(out);
        out.getFD().sync();
      }
      Files.move(partial, into.resolve(name + "-" + round + SUFFIX), ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(partial);
    }
  }

  private Map<Long, Path> files() {
    Map<Long, Path> files = new HashMap<>();
    Path saved = folder;
    if (saved != null) {
      Journal.bestEffort(
          () -> {
            try (DirectoryStream<Path> found = Files.newDirectoryStream(saved, name + "-*")) {
              for (Path file : found) {
                Matcher round = ROUND.matcher(file.toString());
                if (round.find()) {
                  files.put(Long.parseLong(round.group(1)), file);
                }
              }
            }
          });
    }
    return files;
  }

  /** A copy, since the file may be replaced. */
  private static Bytes load(Path file, long size) throws IOException {
    Spool spool = spoolFor(size);
    List<Spool.Block> blocks = new ArrayList<>();
    try (InputStream in = Files.newInputStream(file)) {
      for (long done = 0; done < size; done += PAGE_BYTES) {
        blocks.add(spool.add(IOUtils.toByteArray(in, Math.min(PAGE_BYTES, size - done))));
      }
    }
    return Spool.join(blocks);
  }
}
