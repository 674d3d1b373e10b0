package io.fedstream.round.shard;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.proto.Abort;
import io.fedstream.proto.Code;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.proto.ShardState;
import io.fedstream.round.proto.Work;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Chunk;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs one stage's shard of a closed round. It keeps what it is sent until every sender has ended,
 * runs the stage's {@link Pass} a few steps at a time, and then tells the shards after it and
 * Publish that it has ended. A failure is passed on in place of the work.
 */
public final class ShardMachine implements Machine<Note> {
  /** A pass that holds no more than this never waits for another. */
  private static final long SMALL_BYTES = 4 << 20;

  private static final long TURN_POLL_MS = 20;

  /** What another task's round may have to wait. Flink's timers idle for 1 ms after each step. */
  private static final long STEP_MS = 15;

  private record Running(Shard shard, Pass pass) {}

  /** What a pass may keep in state: the slices that it was sent, and rows of partial sums. */
  public record Kept(StateStore.Table<ResultSlice> slices, StateStore.Table<Sums> rows) {}

  private final Stage stage;
  private final BiFunction<Shard, Kept, Pass> passes;
  private final StateStore.Cell<ShardState> state;
  private final StateStore.Table<Work> parts;
  private final Kept kept;
  private final Sources sources;
  private final Outbox out;
  private final Map<String, Running> running = new HashMap<>();

  /** The large passes of this subtask. Only the first may hold a window. */
  private final Set<String> turns = new LinkedHashSet<>();

  public ShardMachine(
      Stage stage,
      BiFunction<Shard, Kept, Pass> passes,
      StateStore store,
      Outbox out,
      Sources sources) {
    this.stage = stage;
    this.passes = passes;
    this.state = store.cell("shard", ShardState.getDefaultInstance());
    this.parts = store.table("work-parts", Work.getDefaultInstance());
    this.kept =
        new Kept(
            store.table("slices", ResultSlice.getDefaultInstance()),
            store.table("rows", Codec.SUMS));
    this.sources = sources;
    this.out = out;
  }

  @Override
  public void handle(Note note) {
    ShardState.Builder shard =
        state.orElse(ShardState.getDefaultInstance()).toBuilder()
            .setTask(note.getTask())
            .setRound(note.getRound())
            .setShard(note.getTo().getShard());
    if (note.hasWork()) {
      parts.put(Integer.toString(shard.getParts()), note.getWork());
      shard
          .setParts(shard.getParts() + 1)
          .setSenders(Math.max(shard.getSenders(), note.getWork().getSenders()));
    } else {
      keep(shard, note.hasPiece() ? note.getPiece() : note.getResultSlice());
    }
    if (note.getWork().getIsLast() || note.hasResultSlice()) {
      shard.setEndedSenders(shard.getEndedSenders() + 1);
    }
    state.set(shard.build());
    if (shard.getSenders() > 0 && shard.getEndedSenders() == shard.getSenders()) {
      wake(out.nowMs());
    }
  }

  @Override
  public void wake(long timeMs) {
    ShardState saved = state.require();
    String key = saved.getShard() + "/" + saved.getRound() + "/" + saved.getTask();
    if (isWaiting(key)) {
      out.wakeAt(out.nowMs() + TURN_POLL_MS);
      return;
    }
    Running under = running.get(key);
    Shard shard =
        under != null ? under.shard() : new Shard(stage, saved, merged(saved), sources, out);
    List<Abort> failures = shard.work().getFailuresList();
    try {
      if (failures.isEmpty() && !advance(key, shard, under)) {
        state.set(shard.state());
        out.wakeAt(out.nowMs());
        return;
      }
    } catch (UpdateLog.Deleted e) {
      failures = failure(Code.DATA_LOSS, e.getMessage());
    } catch (Spool.Failure e) {
      throw e; // A full disk says nothing about the log, so it may not abort a round.
    } catch (FedstreamException e) {
      failures = failure(e.code(), e.getMessage());
    }
    running.remove(key);
    turns.remove(key);
    free(saved);
    Work.Builder last =
        Work.newBuilder().setIsLast(true).addAllFailures(failures.stream().limit(1).toList());
    shard.toReceivers(last);
    shard.toPublish(last);
  }

  /** Returns whether the pass is done. */
  private boolean advance(String key, Shard shard, @Nullable Running under) {
    if (under == null && isLarge(shard)) {
      turns.add(key);
      if (isWaiting(key)) {
        return false;
      }
    }
    Pass pass = under != null ? under.pass() : passes.apply(shard, kept);
    running.put(key, new Running(shard, pass));
    long untilMs = out.nowMs() + STEP_MS;
    for (long spent = 0; spent < sources.stepBytes() && out.nowMs() < untilMs && !pass.isDone(); ) {
      spent += pass.step();
      if (turns.size() > 1 && turns.contains(key) && pass.canPause() && !pass.isDone()) {
        running.remove(key);
        turns.remove(key);
        turns.add(key);
        return false;
      }
    }
    return pass.isDone();
  }

  private boolean isWaiting(String key) {
    return turns.contains(key) && !turns.iterator().next().equals(key);
  }

  private boolean isLarge(Shard shard) {
    double bytes =
        shard.work().getOriginsList().stream()
            .mapToDouble(
                origin ->
                    origin.getLengthsCount() == 0
                        ? (double) origin.getOffsetsCount() * Chunk.BYTES
                        : origin.getLengthsList().stream().mapToDouble(length -> length).sum())
            .sum();
    return stage != Stage.PREPARE && Math.min(bytes, (double) sources.windowBytes()) > SMALL_BYTES;
  }

  private void keep(ShardState.Builder shard, ResultSlice slice) {
    kept.slices().put(Integer.toString(slice.getSlice()), slice);
    shard
        .setFirstSlice(
            shard.getEndSlice() == 0
                ? slice.getSlice()
                : Math.min(shard.getFirstSlice(), slice.getSlice()))
        .setEndSlice(Math.max(shard.getEndSlice(), slice.getSlice() + 1));
  }

  private Work merged(ShardState shard) {
    Work.Builder whole = Work.newBuilder();
    IntStream.range(0, shard.getParts())
        .forEach(i -> whole.mergeFrom(parts.require(Integer.toString(i))));
    return whole.build();
  }

  /** By key where it can: clearing a table in RocksDB reads on through what others have deleted. */
  private void free(ShardState shard) {
    IntStream.range(0, shard.getParts()).forEach(i -> parts.remove(Integer.toString(i)));
    IntStream.range(shard.getFirstSlice(), shard.getEndSlice())
        .forEach(i -> kept.slices().remove(Integer.toString(i)));
    kept.rows().clear();
    state.clear();
  }

  private static List<Abort> failure(Code code, String message) {
    return List.of(Abort.newBuilder().setCode(code).setMessage(message).build());
  }
}
