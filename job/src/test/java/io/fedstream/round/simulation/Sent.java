package io.fedstream.round.simulation;

import com.google.protobuf.ByteString;
import io.fedstream.proto.Cause;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Headers;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An update or a chunk, as the model reads it from the log.
 *
 * @param weight NaN if the header is not a number
 * @param loss the one number of the metrics header, or else NaN
 * @param base empty without the header
 */
record Sent(
    int partition,
    long offset,
    long timestampMs,
    String client,
    @Nullable String upload,
    int index,
    int chunks,
    double weight,
    double loss,
    String base,
    boolean isCurrent,
    boolean isScore,
    @Nullable String sha256,
    ByteString bytes) {
  static Sent of(LogRecord record) {
    String metrics = record.text(Headers.METRICS);
    String chunk = record.text(Headers.CHUNK);
    String[] indexAndCount = (chunk == null ? "0/1" : chunk).split("/", 2);
    return new Sent(
        record.partition(),
        record.offset(),
        record.timestampMs(),
        new String(record.key(), StandardCharsets.UTF_8),
        record.text(Headers.UPLOAD),
        Integer.parseInt(indexAndCount[0]),
        Integer.parseInt(indexAndCount[1]),
        Double.parseDouble(record.text(Headers.WEIGHT)),
        metrics == null ? Double.NaN : Double.parseDouble(metrics.replaceAll("[^0-9.]", "")),
        Objects.requireNonNullElse(record.text(Headers.BASE), ""),
        Headers.ROUND_CURRENT.equals(record.text(Headers.ROUND)),
        Headers.TYPE_SCORE.equals(record.text(Headers.TYPE)),
        record.text(Headers.SHA256),
        ByteString.copyFrom(record.value()));
  }

  /** It can be rejected by its headers alone. */
  boolean isMalformed() {
    return chunks == 1 && Double.isNaN(weight);
  }

  Verdict verdict(Cause cause) {
    return new Verdict(partition, offset, cause);
  }

  @Override
  public String toString() {
    return "client " + client + " at " + partition + "@" + offset;
  }
}
