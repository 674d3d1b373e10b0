package io.fedstream.client.rounds;

import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.broker.Records;
import io.fedstream.proto.Position;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Takes the records of one round's manifest, until one copy of it is whole. */
final class ManifestCopies {
  private static final String ONLY_CHUNK = Chunk.WHOLE.toString();

  private final ChunkJoiner joiner;
  private final Position position;
  private final Detail detail;

  ManifestCopies(RoundId round, Position position, Detail detail) {
    this.joiner = new ChunkJoiner(round);
    this.position = position;
    this.detail = detail;
  }

  /** Of the first record. */
  Position position() {
    return position;
  }

  /**
   * The record is of this round. One that is a whole copy has Kafka's checksum, and is not hashed.
   */
  Optional<ManifestSummary> add(ConsumerRecord<byte[], byte[]> record) {
    if (record.value() != null && Records.header(record, Headers.CHUNK).equals(ONLY_CHUNK)) {
      return ManifestSummary.read(record.value(), Records.encoding(record), detail);
    }
    return joiner
        .add(record)
        .flatMap(whole -> ManifestSummary.read(whole.bytes().toArray(), whole.encoding(), detail));
  }
}
