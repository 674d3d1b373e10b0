package io.fedstream.round.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.google.protobuf.Message;
import com.google.protobuf.TextFormat;
import io.fedstream.proto.Command;
import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.round.harness.Settings;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.LoggedSettings;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Note;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.List;

/** All that happened in one history. It becomes text only if the history fails. */
final class Trace {
  record Appended(Topic topic, LogRecord record) {
    @Override
    public String toString() {
      return "    %s %d@%d, time %d: %s"
          .formatted(topic, record.partition(), record.offset(), record.timestampMs(), content());
    }

    private String content() {
      boolean isSigned = Signer.claimsSignature(record);
      return switch (topic) {
        case COMMANDS ->
            text(
                isSigned
                    ? LoggedSettings.newBuilder()
                    : Settings.feedback().read(record) == null
                        ? Command.newBuilder()
                        : Note.newBuilder());
        case UPDATES ->
            record.header(Headers.TASK) == null ? text(Marker.newBuilder()) + headers() : update();
        case RECEIPTS -> text(Receipt.newBuilder());
        case EVENTS -> text(Event.newBuilder());
        case RESULTS, MANIFESTS, TASKS, ACCESS, UPLOADS -> headers();
      };
    }

    private String update() {
      return "client " + new String(record.key(), UTF_8) + headers();
    }

    private String headers() {
      return record.headers().stream()
          .map(header -> " " + header.name() + "=" + new String(header.value(), UTF_8))
          .collect(joining());
    }

    private String text(Message.Builder builder) {
      return TextFormat.printer()
          .emittingSingleLine(true)
          .printToString(Encoding.PROTOBUF.decode(record.value(), builder));
    }
  }

  private final List<Object> lines = new ArrayList<>();

  void add(Object line) {
    lines.add(line);
  }

  @Override
  public String toString() {
    return lines.stream().map(Object::toString).collect(joining("\n"));
  }
}
