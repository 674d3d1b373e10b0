package io.fedstream.round.update;

import static io.fedstream.FedstreamException.invalid;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Formats;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.proto.Declared;
import io.fedstream.round.proto.Marker;
import io.fedstream.secure.SecureMessages;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Ids;
import io.fedstream.wire.Metrics;
import io.fedstream.wire.Oversize;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Checks a record's key and headers, before anything is keyed or stored by them. */
public final class RecordParser {
  private static final Pattern DECIMAL =
      Pattern.compile("[+-]?+([0-9]++\\.?+[0-9]*+|\\.[0-9]++)([eE][+-]?+[0-9]++)?+");
  private static final int MAX_ROUND_DIGITS = 19;
  private static final int SHA256_DIGITS = 64;
  private static final int MAX_CRC_BYTES = 32;
  private static final int MAX_WEIGHT_CHARACTERS = 1024;
  private static final int MAX_SIGNATURE_CHARACTERS = 256;

  private final Signer markers;
  private final long firstCommandOffset;

  /** Markers of commands before {@code firstCommandOffset} are from a history left behind. */
  public RecordParser(Signer markers, long firstCommandOffset) {
    this.markers = markers;
    this.firstCommandOffset = firstCommandOffset;
  }

  /** Whatever a client wrote, this returns something for a lane to handle. */
  public LaneInput parse(LogRecord record) {
    if (Signer.claimsSignature(record) && markers.verifies(record)) {
      Marker marker = Encoding.PROTOBUF.decode(record.value(), Marker.newBuilder()).build();
      FormatVersion.check(marker.getVersion());
      return marker.getCommandOffset() >= firstCommandOffset
          ? new LaneInput.Signed(record.partition(), record.offset(), record.timestampMs(), marker)
          : stray(record, "", invalid("the record copies a marker that --from-now left behind"));
    }
    return parseUnsigned(record);
  }

  /** Reads a record that is known not to be a marker of the job's. */
  public static LaneInput parseUnsigned(LogRecord record) {
    String task = "";
    long round;
    try {
      if (Signer.claimsSignature(record)) {
        throw invalid("the record poses as a marker, but its signature is wrong");
      }
      task = Ids.decode("the task header", record.header(Headers.TASK));
      String header = record.text(Headers.ROUND);
      round =
          Headers.ROUND_CURRENT.equalsIgnoreCase(header) ? LaneInput.Update.CURRENT : round(header);
    } catch (FedstreamException e) {
      return stray(record, task, e);
    }
    return update(record, task, round);
  }

  private static LaneInput stray(LogRecord record, String task, FedstreamException why) {
    Receipt.Builder receipt =
        Receipt.newBuilder()
            .setTask(task)
            .setPosition(
                Position.newBuilder().setPartition(record.partition()).setOffset(record.offset()));
    try {
      receipt.setClient(client(record));
      receipt.setRound(round(record.text(Headers.ROUND)));
    } catch (FedstreamException ignored) {
      // The receipt names what it can, and its position tells the rest.
    }
    Rejection rejection =
        record.isOversize()
            ? Rejection.overLimit(Oversize.MESSAGE)
            : Rejection.invalid(Cause.BAD_HEADER, why.getMessage());
    rejection.into(receipt);
    return new LaneInput.Stray(
        record.partition(), record.offset(), record.timestampMs(), receipt.build());
  }

  private static LaneInput update(LogRecord record, String task, long round) {
    String client = "";
    String upload = "";
    Chunk chunk = Chunk.WHOLE;
    Declared.Builder declared =
        Declared.newBuilder().setIsCurrent(round == LaneInput.Update.CURRENT);
    Cause fault = Cause.BAD_HEADER;
    try {
      client = client(record);
      checkVersion(record.text(Headers.VERSION));
      String chunkHeader = record.text(Headers.CHUNK);
      Chunk claimed = chunkHeader == null ? Chunk.WHOLE : Chunk.parse(chunkHeader);
      byte[] uploadHeader = record.header(Headers.UPLOAD);
      if (claimed.count() > 1 || (uploadHeader != null && uploadHeader.length > 0)) {
        upload = Ids.decode("the upload header", uploadHeader);
      }
      // From here on a fault belongs to the upload, which gets one receipt for all its chunks.
      chunk = claimed;
      if (record.value().length == 0
          && chunk.count() == 1
          && !record.isOversize()
          && isScore(record)) {
        declared.setIsScore(true);
      }
      readFormatAndDigest(record, declared);
      String base = record.text(Headers.BASE);
      if (base != null && !base.isEmpty()) {
        declared.setBase(Ids.check("the base header", base.toLowerCase(Locale.ROOT)));
      }
      String metrics = record.text(Headers.METRICS);
      if (metrics != null) {
        declared.setMetrics(Metrics.checkHeader(metrics));
      }
      String signature = record.text(Headers.SIGNATURE);
      fault = Cause.BAD_WEIGHT;
      String weight = record.text(Headers.WEIGHT);
      if (weight != null) {
        declared.setWeight(weight(weight));
      }
      if (signature != null && signature.length() <= MAX_SIGNATURE_CHARACTERS) {
        declared
            .setSignature(signature)
            .setWeightText(Objects.toString(weight, ""))
            .setFormatText(Objects.toString(record.text(Headers.FORMAT), ""));
      }
    } catch (FedstreamException e) {
      declared.setFault(fault).setFaultMessage(e.getMessage());
    }
    if (record.isOversize()) { // It has lost its long fields, so another fault would mislead.
      declared.setFault(Cause.OVER_LIMIT).setFaultMessage(Oversize.MESSAGE);
    }
    return new LaneInput.Update(
        record.partition(),
        record.offset(),
        record.timestampMs(),
        task,
        round,
        client,
        chunk,
        upload,
        declared.build(),
        record.value());
  }

  /** On an update the header means nothing, so it may not be a fault there. */
  private static boolean isScore(LogRecord record) {
    return record.headers().stream()
        .anyMatch(
            header ->
                header.name().equals(Headers.TYPE)
                    && header.value() != null
                    && Headers.TYPE_SCORE.equalsIgnoreCase(
                        new String(header.value(), UTF_8).strip()));
  }

  private static String client(LogRecord record) {
    return Ids.decode("the client id, which is the record's key,", record.key());
  }

  private static long round(@Nullable String header) {
    if (header == null) {
      throw invalid("the round header is missing");
    }
    long round = isDigits(header) ? Long.parseUnsignedLong(header) : -1;
    if (round < 0) {
      throw invalid(
          "the round header must be a whole number as text, but is " + Text.quote(header));
    }
    return round;
  }

  // These two are loops since, for a small update, patterns cost as much as the fold.
  private static boolean isDigits(String text) {
    boolean all = !text.isEmpty() && text.length() <= MAX_ROUND_DIGITS;
    for (int i = 0; all && i < text.length(); i++) {
      all = text.charAt(i) >= '0' && text.charAt(i) <= '9';
    }
    return all;
  }

  private static boolean isSha256(String text) {
    boolean all = text.length() == SHA256_DIGITS;
    for (int i = 0; all && i < SHA256_DIGITS; i++) {
      all = HexFormat.isHexDigit(text.charAt(i));
    }
    return all;
  }

  private static void checkVersion(@Nullable String header) {
    if (header != null && !header.equals("1")) {
      throw invalid("the version header is " + Text.quote(header) + ", and this release reads 1");
    }
  }

  private static void readFormatAndDigest(LogRecord record, Declared.Builder declared) {
    String format = record.text(Headers.FORMAT);
    if (format != null) {
      declared.setFormat(Formats.named(format).name());
    }
    String sha256 = record.text(Headers.SHA256);
    if (sha256 != null) {
      if (!isSha256(sha256)) {
        throw invalid("the sha256 header must be 64 hex digits, but is " + Text.quote(sha256));
      }
      declared.setSha256(sha256.toLowerCase(Locale.ROOT));
    }
    // A round of format 1 passes over these headers, so nothing in them may be a fault here.
    for (LogRecord.Header header : record.headers()) {
      if (header.name().equals(Headers.CRC32) && header.value() != null) {
        declared.setCrc32(beginning(header, MAX_CRC_BYTES).toLowerCase(Locale.ROOT));
      } else if (header.name().equals(Headers.SECURE)) {
        declared.setSecure(beginning(header, SecureMessages.MAX_HEADER_BYTES + 1));
      }
    }
  }

  private static String beginning(LogRecord.Header header, int maxBytes) {
    byte[] value = header.value();
    return value == null
        ? ""
        : new String(value, 0, Math.min(value.length, maxBytes), UTF_8).strip();
  }

  private static double weight(String header) {
    if (header.length() > MAX_WEIGHT_CHARACTERS || !DECIMAL.matcher(header).matches()) {
      throw invalid("the weight must be a finite decimal number, but is " + Text.quote(header));
    }
    return Double.parseDouble(header) + 0.0; // Turns -0 into 0.
  }
}
