package io.fedstream.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.client.broker.Records;
import io.fedstream.format.Format;
import io.fedstream.secure.SecureMessages;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Crc32;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.SignedHeaders;
import io.fedstream.wire.Topic;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.zip.CRC32;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;

/** The records that carry an update. Each is read from the content only when it is asked for. */
public final class UpdateRecords extends AbstractList<ProducerRecord<byte[], byte[]>> {
  private static final int UPLOAD_ID_DIGITS = 32;

  private final String topic;
  private final byte[] key;
  private final Bytes content;
  private final int count;
  private final String uploadId;
  private final String signature;
  private final List<String> address;
  private final List<Header> headers = new ArrayList<>();

  /** Reads the content once, for its digests. */
  public UpdateRecords(Connection connection, Update update) {
    // No receipt tells a holder that its upload id is spent, so each attempt has a new one.
    this(
        connection,
        update,
        SecureMessages.isHolders(update.moreHeaders().getOrDefault(Headers.SECURE, ""))
            ? UUID.randomUUID().toString()
            : "");
  }

  /** Another salt gives another upload id. */
  UpdateRecords(Connection connection, Update update, String salt) {
    topic = Topic.UPDATES.named(connection.prefix());
    key = update.client().getBytes(UTF_8);
    content = update.content();
    if (content.size() > Chunk.MAX_TOTAL_BYTES) {
      throw FedstreamException.invalid(
          "the update has " + content.size() + " bytes, and the limit is " + Chunk.MAX_TOTAL_BYTES);
    }
    count = Chunk.countFor(content.size());
    SigningKey signer = update.key();
    MessageDigest digest = Sha256.newDigest();
    CRC32 crc = new CRC32();
    boolean needsSha256 = count > 1 || signer != null;
    Optional<String> known = update.knownSha256().filter(unused -> signer != null);
    if (known.isEmpty()) {
      content.forEachRun(
          run -> {
            if (signer == null) {
              crc.update(run.duplicate());
            }
            if (needsSha256) {
              digest.update(run);
            }
          });
    }
    String sha256 = known.orElseGet(() -> needsSha256 ? Sha256.hex(digest) : "");
    uploadId = count == 1 ? "" : deriveUploadId(update, sha256, count, salt);
    signature = signer == null ? "" : signer.sign(signed(update, sha256));
    String round =
        update.isForCurrentRound() ? Headers.ROUND_CURRENT : Long.toString(update.round().number());
    address = List.of(update.round().task(), round, update.client());
    addHeaders(update, sha256, Crc32.hex(crc));
  }

  @Override
  public ProducerRecord<byte[], byte[]> get(int index) {
    long start = (long) Objects.checkIndex(index, count) * Chunk.BYTES;
    byte[] value = arrayOf(content.slice(start, Math.min(Chunk.BYTES, content.size() - start)));
    var record = new ProducerRecord<>(topic, null, key, value, headers);
    if (count > 1) {
      record.headers().add(Records.newHeader(Headers.CHUNK, new Chunk(index, count)));
    }
    return record;
  }

  @Override
  public int size() {
    return count;
  }

  /** What each record carries besides its place in the upload. */
  Map<String, String> headers() {
    return headers.stream()
        .collect(Collectors.toMap(Header::key, header -> new String(header.value(), UTF_8)));
  }

  /** Empty for an update that fits one record. */
  String uploadId() {
    return uploadId;
  }

  /** Records with the same identity can stand in for each other. */
  List<String> identity(String topicId) {
    List<String> identity = new ArrayList<>(List.of(topicId));
    identity.addAll(address);
    identity.addAll(List.of(uploadId, signature));
    return identity;
  }

  /** The size of the first {@code chunks} chunks. */
  long bytesIn(int chunks) {
    return Math.min(content.size(), (long) chunks * Chunk.BYTES);
  }

  /** A producer only reads it, so a chunk that is one whole array needs no copy. */
  private static byte[] arrayOf(Bytes chunk) {
    ByteBuffer run = chunk.size() == 0 ? ByteBuffer.allocate(0) : chunk.run(0);
    return run.remaining() == chunk.size() && run.array().length == chunk.size()
        ? run.array()
        : chunk.toArray();
  }

  private void addHeaders(Update update, String sha256, String crc32) {
    headers.add(Records.newHeader(Headers.TASK, update.round().task()));
    if (!update.isForCurrentRound()) {
      headers.add(Records.newHeader(Headers.ROUND, update.round().number()));
    }
    // Only a signature needs SHA-256, which costs the job more than the fold does.
    headers.add(
        signature.isEmpty()
            ? Records.newHeader(Headers.CRC32, crc32)
            : Records.newHeader(Headers.SHA256, sha256));
    if (update.weight() != null) {
      headers.add(Records.newHeader(Headers.WEIGHT, update.weight()));
    }
    if (update.format() != null) {
      headers.add(Records.newHeader(Headers.FORMAT, update.format().name()));
    }
    update.moreHeaders().forEach((name, value) -> headers.add(Records.newHeader(name, value)));
    if (count > 1) {
      headers.add(Records.newHeader(Headers.UPLOAD, uploadId));
    }
    if (!signature.isEmpty()) {
      headers.add(Records.newHeader(Headers.SIGNATURE, signature));
    }
  }

  private SignedHeaders signed(Update update, String sha256) {
    Format format = update.format();
    String base =
        update.moreHeaders().getOrDefault(Headers.BASE, "").strip().toLowerCase(Locale.ROOT);
    return new SignedHeaders(
        update.round().task(),
        update.isForCurrentRound()
            ? SignedHeaders.current(base)
            : Long.toString(update.round().number()),
        update.client(),
        Objects.toString(update.weight(), ""),
        count,
        sha256,
        uploadId,
        format == null ? "" : format.name(),
        base,
        update.moreHeaders().getOrDefault(Headers.METRICS, "").strip());
  }

  // Covers all that the chunks of one upload must agree on, so a retry resumes and nothing else.
  private static String deriveUploadId(Update update, String sha256, int count, String salt) {
    Format format = update.format();
    String identity =
        sha256
            + " "
            + update.weight()
            + " "
            + (format == null ? "" : format.name())
            + " "
            + count
            + update.moreHeaders()
            + salt;
    return Sha256.of(identity.getBytes(UTF_8)).substring(0, UPLOAD_ID_DIGITS);
  }
}
