package io.fedstream.client;

import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.client.rounds.Names;
import io.fedstream.client.rounds.RoundId;
import io.fedstream.format.Format;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecureRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Ids;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One client's contribution to one round. Immutable. The job judges content and weight. */
@PublicApi
public final class Update {
  private final RoundId round;
  private final String client;
  private final Bytes content;
  private final @Nullable Double weight;
  private final @Nullable Format format;
  private final Map<String, String> moreHeaders;
  private final @Nullable SigningKey key;

  private Update(
      RoundId round,
      String client,
      Bytes content,
      @Nullable Double weight,
      @Nullable Format format,
      Map<String, String> moreHeaders,
      @Nullable SigningKey key) {
    this.moreHeaders = moreHeaders;
    this.key = key;
    this.round = round;
    this.client = client;
    this.content = content;
    this.weight = weight;
    this.format = format;
  }

  /** {@code content} is a checkpoint or a ClientMessage, and must not change until it is sent. */
  public static Update of(String task, long round, String client, Bytes content) {
    return new Update(
        new RoundId(task, round),
        Ids.check("the client id", client),
        content,
        null,
        null,
        Map.of(),
        null);
  }

  /**
   * For an asynchronous task: it counts in the round that is open when its last chunk arrives.
   *
   * @param base the version that the client trained from, as in {@link Model#version}
   */
  public static Update ofCurrent(String task, long base, String client, Bytes content) {
    return of(task, 0, client, content)
        .withHeader(Headers.ROUND, Headers.ROUND_CURRENT)
        .withHeader(Headers.BASE, Long.toString(base));
  }

  /**
   * Not an update, but a score: the client's metrics for the model that the round started from. It
   * is weighted, signed and sent as an update is. Send it before the update, which may close the
   * round.
   */
  public static Update ofScore(
      String task, long round, String client, Map<String, Double> metrics) {
    Update empty =
        of(task, round, client, Bytes.wrap(new byte[0]))
            .withHeader(Headers.TYPE, Headers.TYPE_SCORE);
    return metrics.isEmpty() ? empty : empty.withMetrics(metrics);
  }

  /** The digest of the model that the client trained from. A round with another base rejects it. */
  public Update withBase(String sha256) {
    return withHeader(Headers.BASE, sha256);
  }

  /**
   * The update's share in a mean, usually its number of examples. By default a Flower reply's own
   * weight, and else 1.
   */
  public Update withWeight(double weight) {
    return new Update(round, client, content, weight, format, moreHeaders, key);
  }

  /** By default the round's input format applies, or else the content tells. */
  public Update withFormat(Format format) {
    return new Update(round, client, content, weight, format, moreHeaders, key);
  }

  /**
   * Numbers such as a loss, whose weighted means the manifest gives. Those that are not finite or
   * do not fit the header are left out, with a warning to this class's {@link System.Logger}.
   */
  public Update withMetrics(Map<String, Double> metrics) {
    MetricsHeader header = MetricsHeader.of(metrics, isScore());
    warnOfLeftOut("are not finite", header.notFinite());
    warnOfLeftOut("are over the limits on size", header.tooLarge());
    return withHeader(Headers.METRICS, header.json());
  }

  /** Needed if the roster has a public key for this client. */
  public Update signedBy(SigningKey key) {
    return new Update(round, client, content, weight, format, moreHeaders, key);
  }

  Update withContent(Bytes other) {
    return new Update(round, client, other, weight, format, moreHeaders, key);
  }

  /** Keeps only what may be seen: its address, its key, and whether it is a score. */
  Update asSecure(SecureRecord record) {
    Update bare =
        new Update(round, client, record.values(), null, null, Map.of(), key)
            .withHeader(Headers.SECURE, SecureMessages.header(record.message()));
    return isScore() ? bare.withHeader(Headers.TYPE, Headers.TYPE_SCORE) : bare;
  }

  /** What its ticket or answer has signed, which spares a second reading. */
  Optional<String> knownSha256() {
    return Optional.ofNullable(moreHeaders.get(Headers.SECURE))
        .map(header -> SecureMessages.unverified(SecureMessages.ofHeader(header)))
        .map(
            message ->
                message.hasTicket()
                    ? message.getTicket().getValues()
                    : message.getAnswer().getValues())
        .filter(sha256 -> !sha256.isEmpty());
  }

  Update sentAs(String other) {
    return new Update(round, other, content, weight, format, moreHeaders, key);
  }

  @Nullable SigningKey key() {
    return key;
  }

  // Not SLF4J, which is silent in a program that has not chosen a backend.
  private void warnOfLeftOut(String reason, List<String> names) {
    if (!names.isEmpty()) {
      String warning =
          String.format(
              "%s goes without the metrics that %s: %s",
              subject(), reason, Names.some(names.stream().map(Text::quote), names.size()));
      System.getLogger(Update.class.getName()).log(System.Logger.Level.WARNING, warning);
    }
  }

  private Update withHeader(String name, String value) {
    Map<String, String> headers = new TreeMap<>(moreHeaders);
    headers.put(name, value);
    return new Update(round, client, content, weight, format, headers, key);
  }

  /** In the order of their names. */
  Map<String, String> moreHeaders() {
    return moreHeaders;
  }

  boolean isScore() {
    return moreHeaders.containsKey(Headers.TYPE);
  }

  /** For messages. */
  String subject() {
    return "the " + (isScore() ? "score" : "update") + " of client " + Text.quote(client);
  }

  boolean isForCurrentRound() {
    return moreHeaders.containsKey(Headers.ROUND);
  }

  RoundId round() {
    return round;
  }

  String client() {
    return client;
  }

  Bytes content() {
    return content;
  }

  @Nullable Double weight() {
    return weight;
  }

  @Nullable Format format() {
    return format;
  }
}
