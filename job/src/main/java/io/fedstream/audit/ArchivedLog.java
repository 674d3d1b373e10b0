package io.fedstream.audit;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.Text;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.round.machine.Signer;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Sha256;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One part of an archive, read as the topic it came from. Only keys and headers stay in memory. */
final class ArchivedLog implements ResultLog {
  private final ArchiveFiles files;
  private final String part;
  private final String linesName;
  private final String valuesName;
  private final List<RecordLine> lines = new ArrayList<>();
  private final NavigableMap<Integer, NavigableMap<Long, RecordLine>> partitions = new TreeMap<>();
  private final Bytes values;

  ArchivedLog(ArchiveFiles files, String part) throws IOException {
    this.files = files;
    this.part = part;
    linesName = part + ArchiveFiles.LINES;
    valuesName = part + ArchiveFiles.VALUES;
    values = Bytes.of(files.existing(valuesName));
    try (BufferedReader reader =
        new BufferedReader(
            new InputStreamReader(Files.newInputStream(files.json(linesName)), UTF_8))) {
      long number = 1;
      for (String text = reader.readLine(); text != null; text = reader.readLine(), number++) {
        if (!text.isBlank()) {
          index(text, "line " + number + " of " + linesName);
        }
      }
    }
  }

  private void index(String text, String where) {
    RecordLine line = files.parse(where, () -> RecordLine.parse(text));
    if (line.at() + line.size() > values.size()) {
      throw files.damaged(valuesName + " ends before " + describe(line) + " does");
    }
    lines.add(line);
    partitions
        .computeIfAbsent(line.head().partition(), unused -> new TreeMap<>())
        .put(line.head().offset(), line);
  }

  /** Reads every byte, and returns a sentence for each record that is not as it was written. */
  List<String> changes(ArchiveContents contents) {
    List<String> found = new ArrayList<>();
    MessageDigest ofLines = Sha256.newDigest();
    long size = 0;
    for (RecordLine line : lines) {
      if (!line.isIntact()) {
        found.add("the line in " + linesName + " for " + describe(line) + " has changed");
      } else if (!Sha256.of(values.slice(line.at(), line.size())).equals(line.valueSha256())) {
        found.add("the bytes in " + valuesName + " of " + describe(line) + " have changed");
      }
      ofLines.update(line.lineSha256().getBytes(UTF_8));
      size += line.size();
    }
    if (!contents.lists(linesName, Sha256.hex(ofLines))) {
      found.add(linesName + " does not hold the records that were archived");
    } else if (found.isEmpty() && size != values.size()) {
      found.add(valuesName + " has bytes that belong to no record");
    }
    return found;
  }

  void forEach(Consumer<LogRecord> reader) {
    lines.forEach(line -> reader.accept(read(line)));
  }

  @Override
  public @Nullable LogRecord next(int partition, long from, long last) {
    Map.Entry<Long, RecordLine> first = partition(partition).ceilingEntry(from);
    return first == null || first.getKey() > last ? null : read(first.getValue());
  }

  @Override
  public long offsetAt(int partition, long timestampMs) {
    return partition(partition).values().stream()
        .map(RecordLine::head)
        .filter(head -> head.timestampMs() >= timestampMs)
        .mapToLong(LogRecord::offset)
        .findFirst()
        .orElse(Long.MAX_VALUE);
  }

  /** What the archive leaves out is a gap, and not a loss. */
  @Override
  public long startOffset(int partition) {
    return 0;
  }

  @Override
  public List<Long> endOffsets() {
    return IntStream.rangeClosed(0, partitions.isEmpty() ? 0 : partitions.lastKey())
        .mapToObj(this::partition)
        .map(records -> records.isEmpty() ? 0L : records.lastKey() + 1)
        .toList();
  }

  private NavigableMap<Long, RecordLine> partition(int partition) {
    return partitions.getOrDefault(partition, Collections.emptyNavigableMap());
  }

  private LogRecord read(RecordLine line) {
    return line.withValue(values.slice(line.at(), line.size()).toArray());
  }

  private String describe(RecordLine line) {
    LogRecord head = line.head();
    byte[] key = head.key();
    String what;
    if (!part.equals(ArchiveFiles.UPDATES)) {
      what = "a chunk";
    } else if (Signer.claimsSignature(head)) {
      what = "a marker";
    } else if (key == null) {
      what = "an update with no client";
    } else {
      what = "the update of client " + Text.quote(new String(key, UTF_8));
    }
    return what + " (partition " + head.partition() + ", offset " + head.offset() + ")";
  }
}
