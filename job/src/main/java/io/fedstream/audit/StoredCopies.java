package io.fedstream.audit;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.ResultSummary;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;

/** Compares the results topic with a round's model or optimiser state, as a replay gives it. */
public record StoredCopies(
    RoundSource source, Manifest manifest, String type, ResultSummary summary, Bytes right) {
  /**
   * Skips what is older than the round. The topic may have its writers' timestamps, so a fault is
   * only reported from a reading of all of it.
   */
  public List<String> faults() {
    List<String> found = faultsSince(manifest.getStartedAtMs());
    return found.isEmpty() ? found : faultsSince(0);
  }

  /** Every copy of every chunk must be right, since a reader may take any of them. */
  private List<String> faultsSince(long sinceMs) {
    String what = type.equals(Headers.TYPE_MODEL) ? "result" : "optimiser state";
    BitSet present = new BitSet();
    List<String> found = new ArrayList<>();
    source.scanResults(
        sinceMs,
        record -> {
          if (claimsToBelong(record, manifest, type)) {
            int index = indexOfRightChunk(record);
            if (index >= 0) {
              present.set(index);
            } else if (found.isEmpty()) {
              found.add(
                  String.format(
                      "offset %s of partition %s of the results topic is not part of the"
                          + " %s that the log gives",
                      record.offset(), record.partition(), what));
            }
          }
        });
    if (found.isEmpty() && present.cardinality() < summary.getChunks()) {
      found.add("the results topic lacks chunk " + present.nextClearBit(0) + " of the " + what);
    }
    return found;
  }

  /** A record of no known type could pass for the model. */
  static boolean claimsToBelong(LogRecord record, Manifest manifest, String type) {
    return has(record, Headers.TASK, manifest.getTask())
        && has(record, Headers.ROUND, Long.toString(manifest.getRound()))
        && (has(record, Headers.TYPE, type)
            || (type.equals(Headers.TYPE_MODEL)
                && !has(record, Headers.TYPE, Headers.TYPE_STATE)
                && !has(record, Headers.TYPE, Headers.TYPE_BASE)
                && !(manifest.getStart().hasPolicy()
                    && has(record, Headers.TYPE, Headers.TYPE_REQUEST))));
  }

  private int indexOfRightChunk(LogRecord record) {
    Chunk chunk;
    try {
      chunk = Chunk.parse(String.valueOf(record.text(Headers.CHUNK)));
    } catch (FedstreamException malformed) {
      return -1;
    }
    if (chunk.count() != summary.getChunks() || !has(record, Headers.SHA256, summary.getSha256())) {
      return -1;
    }
    long from = (long) chunk.index() * Chunk.BYTES;
    return right
            .slice(from, Math.min(Chunk.BYTES, right.size() - from))
            .equals(Bytes.wrap(record.value()))
        ? chunk.index()
        : -1;
  }

  private static boolean has(LogRecord record, String name, String value) {
    byte[] bytes = value.getBytes(UTF_8);
    return record.headers().stream()
        .anyMatch(header -> header.name().equals(name) && Arrays.equals(header.value(), bytes));
  }
}
