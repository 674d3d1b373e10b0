package io.fedstream.round;

import io.fedstream.round.machine.HeapState;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.SpooledState;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Note;
import io.fedstream.round.shard.Sources;
import io.fedstream.tensor.Spool;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Runs one round's {@link ShardStages} in the caller's thread, by handing each note straight to its
 * shard. Time stands still, since clocks decide nothing.
 */
public final class InlineShards implements Outbox {
  private final Map<String, Machine<Note>> machines = new HashMap<>();
  private final Sources sources;
  private final Spool spool;
  private final Consumer<Note> otherStages;

  public InlineShards(Sources given, Spool spool, Consumer<Note> otherStages) {
    this.sources =
        new Sources(
            given.updates(), given.results(), given.noise(), Long.MAX_VALUE, given.windowBytes());
    this.spool = spool;
    this.otherStages = otherStages;
  }

  /** The state of one machine. What grows with the model goes into the spool. */
  public StateStore newState() {
    return spool.usesFile() ? new SpooledState(spool) : new HeapState();
  }

  @Override
  public void send(Note note) {
    Stage stage = Stage.of(note);
    if (ShardStages.ALL.contains(stage)) {
      machines
          .computeIfAbsent(
              stage + Stage.key(note),
              unused -> ShardStages.machine(stage, newState(), this, sources))
          .handle(note);
    } else {
      otherStages.accept(note);
    }
  }

  @Override
  public void write(OutRecord record) {}

  @Override
  public long nowMs() {
    return 0;
  }

  @Override
  public void wakeAt(long timeMs) {}

  @Override
  public void cancelWake(long timeMs) {}
}
