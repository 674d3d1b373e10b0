package io.fedstream.trace;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.fedstream.trace.proto.Outcome;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;

/** Keeps outcomes on disk as they arrive, to give them back by module name. */
final class OutcomeSpool implements AutoCloseable {
  private final FileChannel file;
  private final Map<String, Long> offsets = new TreeMap<>();
  private long entries;

  OutcomeSpool() throws IOException {
    file =
        FileChannel.open(
            Files.createTempFile("fedstream-", ".spool"), READ, WRITE, DELETE_ON_CLOSE);
  }

  void add(String module, Outcome outcome) throws IOException {
    offsets.put(module, file.size());
    outcome.writeDelimitedTo(Channels.newOutputStream(file.position(file.size())));
    entries += outcome.getEntriesCount();
  }

  /** Sorted. */
  Set<String> modules() {
    return offsets.keySet();
  }

  long entries() {
    return entries;
  }

  Outcome read(String module) throws IOException {
    file.position(Objects.requireNonNull(offsets.get(module)));
    return Outcome.parseDelimitedFrom(Channels.newInputStream(file));
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
