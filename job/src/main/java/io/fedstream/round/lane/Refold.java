package io.fedstream.round.lane;

import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Exclusion;
import io.fedstream.round.proto.LaneSummary;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.PartialSums;
import io.fedstream.round.proto.RefoldOrder;
import io.fedstream.round.proto.SumsOrigin;

/**
 * Folds one lane of a closed round again, without the clients that an earlier record in another
 * lane decided. Subtracting them would not give the same bits. It runs a {@link Lane} over the log,
 * and keeps only its sums.
 */
public final class Refold implements Machine<Note> {
  private final StateStore.Cell<Note> order;
  private final StateStore.Table<Exclusion> leftOut;
  private final Outbox out;
  private final Lane lane;

  public Refold(StateStore state, Outbox out, Lane.Source source) {
    this.order = state.cell("order", Note.getDefaultInstance());
    this.leftOut = state.table("left-out", Exclusion.getDefaultInstance());
    this.out = out;
    this.lane =
        new Lane(
            state,
            out,
            source,
            this::keepSums,
            client -> leftOut.get(client) != null,
            /* isLive= */ false);
  }

  @Override
  public void handle(Note note) {
    RefoldOrder refold = note.getRefold();
    refold.getWithoutClientsList().forEach(c -> leftOut.put(c, Exclusion.getDefaultInstance()));
    if (refold.hasRange()) {
      order.set(note);
      lane.replay(
          note.getTask(), note.getRound(), refold.getRange(), refold.getPredecessorOffset());
      wake(out.nowMs());
    }
  }

  @Override
  public void wake(long timeMs) {
    try {
      lane.wake(timeMs);
      if (!lane.isCaughtUp()) {
        return;
      }
    } catch (UpdateLog.Deleted e) {
      sendLoss(e.getMessage());
    }
    lane.forget();
    leftOut.clear();
    order.clear();
  }

  private void sendLoss(String why) {
    for (int slice = 0; slice < order.require().getRefold().getSlices(); slice++) {
      sendSums(PartialSums.newBuilder().setSlice(slice).setDataLoss(why));
    }
  }

  private void sendSums(PartialSums.Builder sums) {
    Note note = order.require();
    sums.setOrigin(
        SumsOrigin.newBuilder().setPartition(note.getRefold().getPartition()).setRefolded(true));
    out.send(Stage.note(note.getTask(), note.getRound()).setSums(sums).build());
  }

  private void keepSums(Note note) {
    if (note.hasSums()) {
      sendSums(note.getSums().toBuilder());
    } else if (note.getMarkerSeen().hasSummary()) {
      LaneSummary summary = note.getMarkerSeen().getSummary();
      if (!summary.getDataLoss().isEmpty()) {
        sendLoss(summary.getDataLoss());
      } else if (!summary.getSentSums()) {
        throw new IllegalStateException("a lane with members had no sums when folded again");
      }
    }
  }
}
