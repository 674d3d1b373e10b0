package io.fedstream.client.rounds;

import io.fedstream.FedstreamException;
import io.fedstream.client.broker.Records;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Sha256;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Joins one round's result or manifest. Chunks may repeat, mix with those of other rounds, or be
 * the start of a copy that a crash cut short. Only a whole copy with the right digest comes out.
 */
public final class ChunkJoiner {
  public record Whole(Bytes bytes, Encoding encoding) {}

  private record Copy(String sha256, int count) {}

  private final Predicate<ConsumerRecord<byte[], byte[]>> wanted;
  private final Spool spool;
  private final Map<Copy, SortedMap<Integer, Spool.Block>> copies = new HashMap<>();
  private long heldBytes;

  public ChunkJoiner(RoundId round) {
    this(round, Spool.onHeap());
  }

  public ChunkJoiner(RoundId round, Spool spool) {
    this(
        record ->
            Records.hasKey(record, round.task())
                && Records.header(record, Headers.ROUND).equals(Long.toString(round.number())),
        spool);
  }

  public ChunkJoiner(Predicate<ConsumerRecord<byte[], byte[]>> wanted, Spool spool) {
    this.wanted = wanted;
    this.spool = spool;
  }

  public Optional<Whole> add(ConsumerRecord<byte[], byte[]> record) {
    boolean belongs = record.value() != null && wanted.test(record);
    return belongs ? chunkOf(record).flatMap(c -> add(record, c)) : Optional.empty();
  }

  public long heldBytes() {
    return heldBytes;
  }

  private Optional<Whole> add(ConsumerRecord<byte[], byte[]> record, Chunk chunk) {
    Copy copy = new Copy(Records.header(record, Headers.SHA256), chunk.count());
    SortedMap<Integer, Spool.Block> chunks =
        copies.computeIfAbsent(copy, unused -> new TreeMap<>());
    Spool.Block repeated = chunks.put(chunk.index(), spool.add(record.value()));
    heldBytes += record.value().length;
    if (repeated != null) {
      free(repeated);
    }
    if (chunks.size() < copy.count()) {
      return Optional.empty();
    }
    Bytes whole = Spool.join(List.copyOf(chunks.values()));
    if (Sha256.of(whole).equals(copy.sha256())) {
      return Optional.of(new Whole(whole, Records.encoding(record)));
    }
    copies.remove(copy);
    chunks.values().forEach(this::free);
    return Optional.empty();
  }

  private void free(Spool.Block block) {
    heldBytes -= block.length();
    block.free();
  }

  private static Optional<Chunk> chunkOf(ConsumerRecord<byte[], byte[]> record) {
    try {
      return Optional.of(Chunk.parse(Records.header(record, Headers.CHUNK)));
    } catch (FedstreamException stray) {
      return Optional.empty();
    }
  }
}
