package io.fedstream.round.ledger;

import io.fedstream.proto.Cause;
import io.fedstream.proto.CauseCount;
import io.fedstream.proto.Position;
import io.fedstream.proto.Receipt;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Tally;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Counts a round's rejections by cause, and keeps the first of each lane for the manifest. */
final class Rejections {
  // Per lane, because only within a lane is their order the same in every replay.
  static final int LISTED_PER_LANE = 1000;

  private final StateStore.Table<Receipt> listed;

  Rejections(StateStore state) {
    this.listed = state.table("rejected", Receipt.getDefaultInstance());
  }

  void add(Tally.Builder tally, Receipt receipt) {
    count(tally, receipt.getCause(), 1);
    int partition = receipt.getPosition().getPartition();
    int size = tally.getListedByPartitionOrDefault(partition, 0);
    if (size < (tally.hasListedPerLane() ? tally.getListedPerLane() : LISTED_PER_LANE)) {
      listed.put(key(receipt.getPosition()), receipt);
      tally.putListedByPartition(partition, size + 1);
    }
  }

  /** Takes back the rejection of a client that was unknown then. */
  void withdraw(Tally.Builder tally, Position position) {
    count(tally, Cause.UNKNOWN_CLIENT, -1);
    if (listed.get(key(position)) != null) {
      listed.remove(key(position));
      int partition = position.getPartition();
      tally.putListedByPartition(partition, tally.getListedByPartitionOrThrow(partition) - 1);
    }
  }

  /** The listed rejections and the given ones together, in log order. */
  List<Receipt> listWith(List<Receipt> others) {
    return firstOfEachLane(Stream.concat(others.stream(), listed.values()).toList());
  }

  static List<Receipt> firstOfEachLane(List<Receipt> receipts) {
    List<Receipt> all = new ArrayList<>(receipts);
    all.sort(Comparator.comparing(Receipt::getPosition, Claims.LOG_ORDER));
    Map<Integer, Integer> taken = new HashMap<>();
    List<Receipt> first = new ArrayList<>();
    for (Receipt receipt : all) {
      if (taken.merge(receipt.getPosition().getPartition(), 1, Integer::sum) <= LISTED_PER_LANE) {
        first.add(receipt);
      }
    }
    return first;
  }

  void clear() {
    listed.clear();
  }

  static void count(Tally.Builder tally, Cause cause, int change) {
    int at = 0;
    while (at < tally.getRejectionsCount()
        && tally.getRejections(at).getCauseValue() < cause.getNumber()) {
      at++;
    }
    long count = change;
    if (at < tally.getRejectionsCount() && tally.getRejections(at).getCause() == cause) {
      count += tally.getRejections(at).getCount();
      tally.removeRejections(at);
    }
    if (count != 0) {
      tally.addRejections(at, CauseCount.newBuilder().setCause(cause).setCount(count));
    }
  }

  private static String key(Position position) {
    return position.getPartition() + "/" + position.getOffset();
  }
}
