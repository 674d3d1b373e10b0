package io.fedstream.audit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Sha256;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.Map;

/** Streams records into the pair of files that an {@link ArchivedLog} reads. */
final class RecordWriter implements Closeable {
  private final String linesName;
  private final Writer lines;
  private final OutputStream values;
  private final Map<String, String> digests;
  private final MessageDigest ofLines = Sha256.newDigest();
  private long size;

  /** Closing enters the part in {@code digests}. */
  RecordWriter(Path folder, String part, Map<String, String> digests) throws IOException {
    this.digests = digests;
    linesName = part + ArchiveFiles.LINES;
    lines = Files.newBufferedWriter(folder.resolve(linesName), UTF_8, CREATE_NEW);
    values =
        new BufferedOutputStream(
            Files.newOutputStream(folder.resolve(part + ArchiveFiles.VALUES), CREATE_NEW));
  }

  void add(LogRecord record) {
    RecordLine line = RecordLine.of(record, size);
    try {
      values.write(record.value());
      lines.write(line.toJson() + "\n");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    size += line.size();
    ofLines.update(line.lineSha256().getBytes(UTF_8));
  }

  @Override
  public void close() throws IOException {
    try (lines;
        values) {
      digests.put(linesName, Sha256.hex(ofLines));
    }
  }
}
