package io.fedstream.client;

import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Finds the receipt for any of the attempts to send one update. */
final class ReceiptSearch implements TopicReader.Search<Receipt> {
  /** Another writer, or an earlier attempt, can earn these in our name and with our upload id. */
  private static final Set<Cause> OF_ONE_RECORD =
      Set.of(Cause.BAD_SIGNATURE, Cause.BAD_HEADER, Cause.EXPIRED);

  private final Update update;
  private final Set<String> uploadIds = new HashSet<>();
  private final Set<Position> positions = new HashSet<>();

  ReceiptSearch(Update update) {
    this.update = update;
  }

  Update update() {
    return update;
  }

  /** A resumed upload may be decided at a record of an earlier process, so its id matches too. */
  void add(String uploadId, Set<Position> written) {
    uploadIds.add(uploadId);
    positions.addAll(written);
  }

  @Override
  public Optional<Receipt> apply(ConsumerRecord<byte[], byte[]> record) {
    return Optional.of(record)
        .filter(candidate -> Records.hasKey(candidate, update.client()))
        .flatMap(candidate -> Records.decode(candidate, Receipt.getDefaultInstance()))
        .filter(
            receipt ->
                (receipt.hasPosition() && positions.contains(receipt.getPosition()))
                    || isForUpload(receipt));
  }

  private boolean isForUpload(Receipt receipt) {
    return !OF_ONE_RECORD.contains(receipt.getCause())
        && !receipt.getUpload().isEmpty()
        && uploadIds.contains(receipt.getUpload())
        && receipt.getTask().equals(update.round().task())
        && (update.isForCurrentRound() || receipt.getRound() == update.round().number());
  }
}
