package io.fedstream.gateway.upload;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.primitives.Longs;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.secure.SecureMessages;
import io.fedstream.tensor.Limits;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Metrics;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * Turns what a site says of its update into the headers of its records. The job judges their
 * values.
 */
public final class UpdateHeaders {
  /** Begins an upload id that the gateway has drawn, and that no other update has. */
  static final String OWN_ID = "gateway-";

  private static final List<String> PASSED_WITH_SCORE =
      List.of(
          Headers.WEIGHT,
          Headers.METRICS,
          Headers.BASE,
          Headers.SHA256,
          Headers.CRC32,
          Headers.SIGNATURE,
          Headers.SECURE);

  private static final List<String> PASSED =
      Stream.concat(PASSED_WITH_SCORE.stream(), Stream.of(Headers.FORMAT, Headers.UPLOAD)).toList();

  /** The token names the client, and tus clients add the others by habit. */
  private static final Set<String> IGNORED =
      Set.of("client", "wait", "filename", "filetype", "name", "type", "relativepath");

  private static final int MAX_VALUE_BYTES = 256;

  private UpdateHeaders() {}

  /** Reads tus's {@code Upload-Metadata}. Names are in lower case. */
  public static Map<String, String> parseMetadata(String header) {
    Map<String, String> fields = new HashMap<>();
    for (String pair : Splitter.on(',').trimResults().omitEmptyStrings().split(header)) {
      List<String> parts = Splitter.on(' ').trimResults().limit(2).splitToList(pair);
      String name = parts.get(0).toLowerCase(Locale.ROOT);
      try {
        ByteBuffer value =
            ByteBuffer.wrap(Base64.getDecoder().decode(parts.size() < 2 ? "" : parts.get(1)));
        if (fields.put(name, UTF_8.newDecoder().decode(value).toString()) != null) {
          throw FedstreamException.invalid("Upload-Metadata has " + Text.quote(name) + " twice");
        }
      } catch (IllegalArgumentException | CharacterCodingException e) {
        throw FedstreamException.invalid(
            "in Upload-Metadata, "
                + Text.quote(name)
                + " must be followed by UTF-8 text in base64");
      }
    }
    return fields;
  }

  /** {@code given} has the round, and the task is already checked. A mistyped name is refused. */
  public static Map<String, String> of(String task, Map<String, String> given, long length) {
    Map<String, String> headers = passed(task, given, PASSED);
    // A signature over one chunk may say that there is no id.
    if (Chunk.countFor(length) > 1 || !headers.containsKey(Headers.SIGNATURE)) {
      headers.putIfAbsent(Headers.UPLOAD, OWN_ID + UUID.randomUUID());
    }
    return headers;
  }

  /** The same for a score. */
  public static Map<String, String> ofScore(String task, Map<String, String> given) {
    Map<String, String> headers = passed(task, given, PASSED_WITH_SCORE);
    headers.put(Headers.TYPE, Headers.TYPE_SCORE);
    return headers;
  }

  private static Map<String, String> passed(
      String task, Map<String, String> given, List<String> names) {
    Map<String, String> headers =
        new TreeMap<>(
            Map.of(
                Headers.TASK, task, Headers.ROUND, round(given.getOrDefault(Headers.ROUND, ""))));
    given.forEach(
        (name, value) -> {
          if (names.contains(name)) {
            headers.put(name, checked(name, value));
          } else if (!headers.containsKey(name) && !IGNORED.contains(name)) {
            throw FedstreamException.invalid(
                Text.quote(name) + " is none of " + String.join(", ", names));
          }
        });
    // An empty weight is a mistake, which the job names. The others say nothing when empty.
    headers
        .entrySet()
        .removeIf(header -> header.getValue().isEmpty() && !header.getKey().equals(Headers.WEIGHT));
    return headers;
  }

  private static String round(String text) {
    String bare = text.strip().toLowerCase(Locale.ROOT);
    Long number = Longs.tryParse(bare);
    if (!bare.equals(Headers.ROUND_CURRENT) && (number == null || number < 0)) {
      throw FedstreamException.invalid(
          "the round must be a whole number from 0, or current, unlike " + Text.quote(text));
    }
    return number == null ? bare : number.toString();
  }

  private static String checked(String name, String value) {
    Limits.check(
        "the size of " + name,
        value.getBytes(UTF_8).length,
        switch (name) {
          case Headers.METRICS -> Metrics.MAX_HEADER_BYTES;
          case Headers.SECURE -> SecureMessages.MAX_HEADER_BYTES;
          default -> MAX_VALUE_BYTES;
        });
    // A + that was not encoded arrives as a space, as in 1e+3 or in base64.
    return switch (name) {
      case Headers.WEIGHT -> value.replaceAll("(?<=[eE]) (?=[0-9])", "+");
      case Headers.SIGNATURE ->
          value.matches("(?s)\\s*\\p{XDigit}{128}\\s*") ? value : value.replace(' ', '+');
      default -> value;
    };
  }
}
