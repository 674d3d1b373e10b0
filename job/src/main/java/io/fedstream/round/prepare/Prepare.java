package io.fedstream.round.prepare;

import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.Turn;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.ShardMachine;
import io.fedstream.round.shard.Sources;

/**
 * Readies a closed round for the stages that compute it. A round that starts from a base first
 * waits for its turn: only Publish knows how the rounds before it have ended.
 */
public final class Prepare implements Machine<Note> {
  private final StateStore.Cell<Turn> awaited;
  private final ShardMachine shard;
  private final Outbox out;

  public Prepare(StateStore state, Outbox out, Sources sources) {
    this.awaited = state.cell("awaited-turn", Turn.getDefaultInstance());
    this.shard =
        new ShardMachine(
            Stage.PREPARE, (given, kept) -> new PreparePass(given), state, out, sources);
    this.out = out;
  }

  @Override
  public void handle(Note note) {
    Work work = note.getWork();
    if (work.hasTurn()) {
      Turn turn = awaited.get();
      if (turn != null && turn.getTicket() == work.getTurn().getTicket()) {
        awaited.clear();
        shard.handle(note);
      }
      return;
    }
    shard.handle(note);
    if (work.getSenders() > 1) {
      Turn request = Turn.newBuilder().setTicket(out.nowMs()).build();
      awaited.set(request);
      out.send(Stage.note(note.getTask(), note.getRound()).setRequest(request).build());
    }
  }

  @Override
  public void wake(long timeMs) {
    shard.wake(timeMs);
  }
}
