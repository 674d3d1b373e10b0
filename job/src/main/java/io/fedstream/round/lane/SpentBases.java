package io.fedstream.round.lane;

import com.google.common.collect.Streams;
import io.fedstream.Text;
import io.fedstream.proto.Member;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.spec.Schedule;
import java.util.Map;

/** Which client has counted for which base, in the rounds of a run that still take that base. */
public final class SpentBases {
  private final StateStore.Table<Member> spent;

  public SpentBases(StateStore state) {
    this.spent = state.table("spent-bases", Member.getDefaultInstance());
  }

  public static String repeated(String client, long base) {
    return "client " + Text.quote(client) + " has already had an update accepted for base " + base;
  }

  public boolean has(String client, long base) {
    return spent.get(base + "/" + client) != null;
  }

  public void add(String client, long base) {
    spent.put(base + "/" + client, Member.newBuilder().setBase(base).build());
  }

  public void forgetBefore(long oldestBase) {
    if (oldestBase == Schedule.NO_BASE) {
      clear();
      return;
    }
    Streams.stream(spent.entries())
        .filter(entry -> entry.getValue().getBase() < oldestBase)
        .map(Map.Entry::getKey)
        .toList()
        .forEach(spent::remove);
  }

  public void clear() {
    spent.clear();
  }
}
