package io.fedstream.round.machine;

import io.fedstream.round.proto.Note;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Carries a note to an earlier stage. The job's graph has no cycles, so the note goes through the
 * commands topic, signed, and the sequencer passes it on. A replay passes on those of earlier runs
 * too, so a receiver must take no harm from a note that is old or repeated.
 */
public record Feedback(Signer signer) {
  private static final String HEADER = "fedstream-feedback";

  public OutRecord record(Note note) {
    byte[] value = note.toByteArray();
    return new OutRecord(
        Topic.COMMANDS, 0, "", value, List.of(Map.entry(HEADER, signer.signature(0, value))));
  }

  /** Null unless the job wrote the record. */
  public @Nullable Note read(LogRecord record) {
    return signer.verifies(record, HEADER)
        ? Encoding.PROTOBUF.decode(record.value(), Note.newBuilder()).build()
        : null;
  }
}
