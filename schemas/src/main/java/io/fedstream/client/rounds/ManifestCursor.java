package io.fedstream.client.rounds;

import io.fedstream.FedstreamException;
import io.fedstream.client.HistoryEntry.Detail;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.client.rounds.HistoryIndex.Stored;
import io.fedstream.proto.Code;
import io.fedstream.proto.Position;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Reads again the manifests that an index has found. While they come in order, it seeks once. */
final class ManifestCursor {
  private final TopicReader reader;
  private final Detail detail;

  /** Of the last record that was read. */
  private @Nullable Position reached;

  /** A round's scores are in the next round's manifest, which is then asked for once more. */
  private @Nullable Stored last;

  private @Nullable ManifestSummary lastSummary;

  ManifestCursor(TopicReader reader, Detail detail) {
    this.reader = reader;
    this.detail = detail;
  }

  ManifestSummary read(Stored stored) {
    ManifestSummary held = stored.summary();
    if (held != null && detail == Detail.ROUNDS) {
      return held;
    }
    if (lastSummary == null || !stored.equals(last)) {
      lastSummary = find(stored.round(), stored.position());
      last = stored;
    }
    return lastSummary;
  }

  private ManifestSummary find(RoundId round, Position position) {
    if (reached == null
        || reached.getPartition() != position.getPartition()
        || reached.getOffset() >= position.getOffset()) {
      reader.seekTo(position);
    }
    ManifestCopies copies = new ManifestCopies(round, position, detail);
    return reader
        .scan(
            record -> {
              reached = Records.position(record);
              return Records.hasKey(record, round.task())
                      && ManifestTable.roundOf(record) == round.number()
                  ? copies.add(record)
                  : Optional.empty();
            })
        .orElseThrow(
            () ->
                new FedstreamException(
                    Code.DATA_LOSS,
                    "Kafka no longer holds the manifest of " + round + ": check retention"));
  }
}
