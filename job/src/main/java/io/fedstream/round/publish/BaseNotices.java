package io.fedstream.round.publish;

import io.fedstream.proto.TaskState;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.OutputLog;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Marker;
import io.fedstream.wire.TaskStates;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Tells the lanes a round's default base, once the round before it has ended. */
final class BaseNotices {
  private final StateStore.Table<Marker> due;
  private final OutputLog log;
  private final Function<Marker, List<OutRecord>> toLanes;

  BaseNotices(StateStore state, OutputLog log, Function<Marker, List<OutRecord>> toLanes) {
    this.due = state.table("base-notices", Marker.getDefaultInstance());
    this.log = log;
    this.toLanes = toLanes;
  }

  void add(Marker opening) {
    due.put(Long.toString(opening.getRound()), opening);
  }

  void writeDue(TaskState task) {
    List<Marker> ready = new ArrayList<>();
    due.entries().forEach(entry -> ready.add(entry.getValue()));
    ready.removeIf(opening -> opening.getPreviousRound() > TaskStates.lastEnded(task));
    for (Marker opening : ready) {
      toLanes
          .apply(
              opening.toBuilder()
                  .setBaseSha256(task.getNewestResult().getResult().getSha256())
                  .build())
          .forEach(log::append);
      log.flush();
      due.remove(Long.toString(opening.getRound()));
    }
  }
}
