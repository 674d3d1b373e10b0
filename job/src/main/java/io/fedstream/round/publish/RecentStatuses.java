package io.fedstream.round.publish;

import io.fedstream.proto.Code;
import io.fedstream.proto.Event;
import io.fedstream.proto.RoundStatus;
import io.fedstream.round.machine.StateStore;
import io.fedstream.wire.EventTypes;
import java.util.TreeSet;

/** The counters of a task's latest closed rounds, which the ledger no longer holds. */
final class RecentStatuses {
  private static final int KEPT_ROUNDS = 8;

  private final StateStore.Table<RoundStatus> statuses;

  RecentStatuses(StateStore state) {
    this.statuses = state.table("statuses", RoundStatus.getDefaultInstance());
  }

  void put(long round, RoundStatus status) {
    statuses.put(Long.toString(round), status);
    TreeSet<Long> rounds = new TreeSet<>();
    statuses.entries().forEach(entry -> rounds.add(Long.parseLong(entry.getKey())));
    if (rounds.size() > KEPT_ROUNDS) {
      statuses.remove(Long.toString(rounds.first()));
    }
  }

  void clear() {
    statuses.clear();
  }

  /** Fills in the answer to a status command. */
  Event complete(Event answer) {
    RoundStatus status = statuses.get(Long.toString(answer.getRound()));
    if (status != null) {
      return answer.toBuilder().setStatus(status).build();
    }
    return answer.toBuilder()
        .setType(EventTypes.REFUSED)
        .setCode(Code.NOT_FOUND)
        .setMessage("round " + answer.getRound() + " is long over")
        .build();
  }
}
