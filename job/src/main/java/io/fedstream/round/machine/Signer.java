package io.fedstream.round.machine;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.HashFunction;
import com.google.common.hash.Hashing;
import com.google.protobuf.Message;
import io.fedstream.round.proto.Marker;
import io.fedstream.wire.Topic;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Signs the job's own records in a topic that others write to as well. The HMAC covers topic id,
 * partition and value, so a signed record means nothing anywhere else.
 */
public final class Signer {
  public static final String HEADER = "fedstream-mac";

  private record Retired(Signer signer, List<Long> ends) {}

  private final List<Retired> retired = new ArrayList<>();
  private final String topicId;
  private final HashFunction mac;

  public Signer(byte[] secret, String topicId) {
    this.topicId = topicId;
    this.mac = Hashing.hmacSha256(secret);
  }

  /** Tells secrets apart, and reveals no more than any signature does. */
  public static String fingerprint(byte[] secret) {
    return new Signer(secret, "fingerprint").signature(0, new byte[0]);
  }

  public static boolean claimsSignature(LogRecord record) {
    for (LogRecord.Header header : record.headers()) {
      if (header.name().equals(HEADER)) {
        return true;
      }
    }
    return false;
  }

  /** Also accepts what an earlier secret signed, but only before these offsets, by partition. */
  public void acceptRetired(byte[] secret, List<Long> ends) {
    retired.add(new Retired(new Signer(secret, topicId), ends));
  }

  public OutRecord sign(Topic topic, int partition, String key, Message message) {
    byte[] value = message.toByteArray();
    return new OutRecord(
        topic, partition, key, value, List.of(Map.entry(HEADER, signature(partition, value))));
  }

  /** Gives a marker's record for each partition of the updates topic. */
  public Function<Marker, List<OutRecord>> forEveryLane(int partitions) {
    return marker ->
        IntStream.range(0, partitions)
            .mapToObj(partition -> sign(Topic.UPDATES, partition, marker.getTask(), marker))
            .toList();
  }

  public boolean verifies(LogRecord record) {
    return verifies(record, HEADER);
  }

  boolean verifies(LogRecord record, String header) {
    return signed(record, header)
        || retired.stream()
            .anyMatch(
                old ->
                    record.partition() < old.ends().size()
                        && record.offset() < old.ends().get(record.partition())
                        && old.signer().signed(record, header));
  }

  private boolean signed(LogRecord record, String header) {
    List<LogRecord.Header> claims =
        record.headers().stream().filter(h -> h.name().equals(header)).toList();
    if (claims.isEmpty()) {
      return false;
    }
    byte[] expected = signature(record.partition(), record.value()).getBytes(UTF_8);
    return claims.stream().anyMatch(claim -> MessageDigest.isEqual(expected, claim.value()));
  }

  String signature(int partition, byte[] value) {
    byte[] place = (topicId + "/" + partition + "/").getBytes(UTF_8);
    return mac.newHasher().putBytes(place).putBytes(value).hash().toString();
  }
}
