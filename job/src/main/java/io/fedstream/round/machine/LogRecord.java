package io.fedstream.round.machine;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Oversize;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A record as it lies in a topic, with its broker timestamp. A null value is an empty one. */
@SuppressWarnings("ArrayRecordComponent") // The bytes are shared, never compared or changed.
public record LogRecord(
    int partition,
    long offset,
    long timestampMs,
    byte @Nullable [] key,
    byte[] value,
    List<Header> headers) {

  public record Header(String name, byte @Nullable [] value) {}

  /** Whether this is only what a reader kept of a record that was too large. */
  public boolean isOversize() {
    return value.length == 0 && header(Oversize.HEADER) != null;
  }

  /**
   * The value of a header, or null if it is absent or has none.
   *
   * @throws FedstreamException if it is there twice with different values
   */
  public byte @Nullable [] header(String name) {
    byte[] found = null;
    for (int i = 0; i < headers.size(); i++) {
      Header header = headers.get(i);
      if (header.name().length() == name.length()
          && header.value() != null
          && header.name().equals(name)) {
        if (found != null && !Arrays.equals(found, header.value())) {
          throw FedstreamException.invalid("the " + name + " header has two different values");
        }
        found = header.value();
      }
    }
    return found;
  }

  /** The timestamp, or that of the original if the job has moved the record. */
  public long firstWrittenMs() {
    for (Header header : headers) {
      if (header.name().equals(Headers.FIRST_WRITTEN) && header.value() != null) {
        String text = new String(header.value(), UTF_8);
        return text.matches("[0-9]{1,18}") ? Long.parseLong(text) : timestampMs;
      }
    }
    return timestampMs;
  }

  /** A header's text without surrounding space, or null if there is none. */
  public @Nullable String text(String name) {
    byte[] value = header(name);
    return value == null ? null : new String(value, UTF_8).strip();
  }
}
