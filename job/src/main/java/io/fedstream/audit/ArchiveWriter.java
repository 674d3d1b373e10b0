package io.fedstream.audit;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import com.google.protobuf.InvalidProtocolBufferException;
import io.fedstream.proto.LaneRange;
import io.fedstream.proto.Manifest;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/** Copies into an empty folder all that judging one round again needs, and no other task's data. */
final class ArchiveWriter {
  private static final Gson READABLE =
      new GsonBuilder().setPrettyPrinting().disableHtmlEscaping().serializeNulls().create();

  private final RoundSource source;
  private final Manifest published;
  private final Path folder;
  private final Map<String, String> digests = new TreeMap<>();

  ArchiveWriter(RoundSource source, Manifest published, Path folder) {
    this.source = source;
    this.published = published;
    this.folder = folder;
  }

  /** The digest of the manifest as it will be read back. */
  static String digestOnceWritten(Manifest manifest) {
    return ArchiveFiles.digest(
        Encoding.JSON.decode(Encoding.JSON.encode(manifest), Manifest.newBuilder()).build());
  }

  void write() throws IOException {
    Footprint footprint = new Footprint(source, published);
    writeManifest(ArchiveFiles.MANIFEST, published);
    for (Map.Entry<Long, Manifest> earlier : footprint.earlierManifests().entrySet()) {
      writeManifest(ArchiveFiles.earlierManifest(earlier.getKey()), earlier.getValue());
    }
    try (RecordWriter updates = part(ArchiveFiles.UPDATES)) {
      published.getLanesList().forEach(lane -> copy(lane, footprint.firstOffset(lane), updates));
    }
    try (RecordWriter inputs = part(ArchiveFiles.INPUTS)) {
      footprint.forEachInput(inputs::add);
    }
    try (RecordWriter result = part(ArchiveFiles.RESULT);
        RecordWriter state = part(ArchiveFiles.STATE)) {
      copyOutputs(result, state);
    }
    writeJson(ArchiveFiles.CONTENTS, new ArchiveContents(source.topicIds(), digests).toJson());
  }

  private void copy(LaneRange lane, long first, RecordWriter updates) {
    for (long next = first; next <= lane.getCutOffset(); ) {
      LogRecord record = source.updates().next(lane.getPartition(), next, lane.getCutOffset());
      if (record == null) {
        return;
      }
      if (belongs(record, lane)) {
        updates.add(record);
      }
      next = record.offset() + 1;
    }
  }

  private boolean belongs(LogRecord record, LaneRange lane) {
    if (Signer.claimsSignature(record)) {
      try {
        return Marker.parseFrom(record.value()).getTask().equals(published.getTask());
      } catch (InvalidProtocolBufferException notAMarker) {
        return false;
      }
    }
    LaneInput input = RecordParser.parseUnsigned(record);
    // Else each archive of a run of short rounds would hold ten minutes of earlier ones.
    boolean ofEarlierRound =
        record.offset() < lane.getStartOffset()
            && input instanceof LaneInput.Update update
            && !update.declared().getIsCurrent()
            && update.round() < published.getRound();
    return input.task().equals(published.getTask()) && !ofEarlierRound;
  }

  /** Exact repeats are left out, so the values of a sound result are the model's file. */
  private void copyOutputs(RecordWriter result, RecordWriter state) {
    Set<String> seen = new HashSet<>();
    Consumer<LogRecord> copier =
        record -> {
          boolean isResult = StoredCopies.claimsToBelong(record, published, Headers.TYPE_MODEL);
          if ((isResult || StoredCopies.claimsToBelong(record, published, Headers.TYPE_STATE))
              && seen.add(contentDigest(record))) {
            (isResult ? result : state).add(record);
          }
        };
    source.scanResults(published.getStartedAtMs(), copier);
    if (seen.size() < published.getResult().getChunks() + published.getState().getChunks()) {
      source.scanResults(0, copier); // The topic may have its writers' timestamps.
    }
  }

  private static String contentDigest(LogRecord record) {
    LogRecord anywhere = new LogRecord(0, 0, 0, record.key(), record.value(), record.headers());
    return RecordLine.of(anywhere, 0).lineSha256();
  }

  private RecordWriter part(String name) throws IOException {
    return new RecordWriter(folder, name, digests);
  }

  private void writeManifest(String name, Manifest manifest) throws IOException {
    writeJson(name, JsonParser.parseString(new String(Encoding.JSON.encode(manifest), UTF_8)));
    digests.put(name, digestOnceWritten(manifest));
  }

  private void writeJson(String name, JsonElement json) throws IOException {
    Files.writeString(folder.resolve(name), READABLE.toJson(json) + "\n");
  }
}
