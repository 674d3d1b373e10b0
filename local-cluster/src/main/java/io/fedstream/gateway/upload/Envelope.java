package io.fedstream.gateway.upload;

import com.google.common.primitives.Longs;
import io.fedstream.client.rounds.Verdicts;
import io.fedstream.gateway.proto.Written;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Chunk;
import io.fedstream.wire.Headers;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** All of an update but its bytes. */
public record Envelope(String client, Map<String, String> headers, long length) {
  public String task() {
    return headers.getOrDefault(Headers.TASK, "");
  }

  public boolean isScore() {
    return Headers.TYPE_SCORE.equals(headers.get(Headers.TYPE));
  }

  /** Empty for the current round of an asynchronous task. */
  public Optional<Long> round() {
    return Optional.ofNullable(headers.get(Headers.ROUND)).map(Longs::tryParse);
  }

  boolean hasRoundOf(Envelope other) {
    return round().isPresent() && round().equals(other.round());
  }

  int chunks() {
    return Chunk.countFor(length);
  }

  /** The verdict on the update that was written there, among its client's receipts. */
  public Optional<Receipt> receipt(Written written, List<Receipt> receipts) {
    return Verdicts.mostTelling(
        receipts.stream().filter(receipt -> isFor(written, receipt)).toList());
  }

  private boolean isFor(Written written, Receipt receipt) {
    if (receipt.getUpload().startsWith(UpdateHeaders.OWN_ID)
        && receipt.getUpload().equals(headers.get(Headers.UPLOAD))) {
      return true;
    }
    long offset = receipt.getPosition().getOffset();
    if (!receipt.hasPosition()
        || receipt.getPosition().getPartition() != written.getPartition()
        || offset < written.getFirstOffset()) {
      return false;
    }
    // A crash may have hidden later chunks from us, so the id tells those.
    return offset == written.getFirstOffset()
        || offset == written.getLastOffset()
        || (chunks() > 1
            && receipt.getUpload().equals(headers.get(Headers.UPLOAD))
            && round()
                .map(round -> receipt.hasRound() && round == receipt.getRound())
                .orElse(true));
  }
}
