package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.PrivateKey;
import java.security.PublicKey;
import java.util.HexFormat;
import java.util.stream.Stream;

/**
 * What an update's {@code signature} covers.
 *
 * @param round a number or, by {@link #current}, the base of an update for an asynchronous task
 * @param weight the header's text, or empty without one
 * @param sha256 in lower case, as is the base
 * @param upload the header's text, or empty without one, as are those after it
 */
public record SignedHeaders(
    String task,
    String round,
    String client,
    String weight,
    int chunks,
    String sha256,
    String upload,
    String format,
    String base,
    String metrics) {

  /** Such an update names no round, so it is the base that keeps it from being replayed. */
  public static String current(String base) {
    return Headers.ROUND_CURRENT + "/" + base;
  }

  /** Returns the header's text. */
  public String sign(PrivateKey key) {
    return HexFormat.of().formatHex(Keys.sign(key, message()));
  }

  /**
   * {@code header} is in hex or base64. A signature of the first form covers only the first six.
   */
  public boolean isSignedBy(PublicKey key, String header) {
    byte[] signature = Keys.decode(header, Keys.SIGNATURE_BYTES);
    return Keys.verifies(key, signature, message())
        || Keys.verifies(key, signature, netstrings("fedstream-update-1", Stream.of()));
  }

  /** As {@link #isSignedBy}, but the signature must cover the metrics too. */
  public boolean isWhollySignedBy(PublicKey key, String header) {
    return Keys.verifies(key, Keys.decode(header, Keys.SIGNATURE_BYTES), message());
  }

  /** Stands for all that is signed, in a few bytes. */
  public String digest() {
    return Sha256.of(message());
  }

  private byte[] message() {
    return netstrings("fedstream-update-2", Stream.of(upload, format, base, metrics));
  }

  private byte[] netstrings(String purpose, Stream<String> more) {
    return Netstrings.of(
        Stream.concat(
                Stream.of(purpose, task, round, client, weight, Integer.toString(chunks), sha256),
                more)
            .map(field -> field.getBytes(UTF_8)));
  }
}
