package io.fedstream.round.reduce;

import com.google.protobuf.UnsafeByteOperations;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.rule.Folds;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Arrivals;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.PartialSums;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.proto.SliceVerdict;
import io.fedstream.round.proto.SumsOrigin;
import io.fedstream.tensor.DType;

/**
 * Adds the lanes' sums of one slice in partition order, and divides. Sums and verdict come in any
 * order. The verdict says how many sums there are in all, so the state goes with the last of them,
 * after an abort too.
 */
public final class Merge implements Machine<Note> {
  private final StateStore.Cell<SliceVerdict> verdict;
  private final StateStore.Cell<Arrivals> arrived;
  private final StateStore.Table<PartialSums> sums;
  private final Outbox out;

  public Merge(StateStore state, Outbox out) {
    this.verdict = state.cell("verdict", SliceVerdict.getDefaultInstance());
    this.arrived = state.cell("arrived", Arrivals.getDefaultInstance());
    this.sums = state.table("sums", PartialSums.getDefaultInstance());
    this.out = out;
  }

  @Override
  public void handle(Note note) {
    Arrivals.Builder arrivals = arrived.orElse(Arrivals.getDefaultInstance()).toBuilder();
    if (note.hasSums()) {
      sums.put(key(note.getSums().getOrigin()), note.getSums());
      arrivals.setCount(arrivals.getCount() + 1).addHeld(note.getSums().getOrigin());
    } else {
      verdict.set(note.getSliceVerdict());
    }
    SliceVerdict given = verdict.get();
    boolean isAborted = given != null && given.getRunsCount() == 0;
    if (given != null && arrivals.getCount() == given.getExpectedSums()) {
      if (!isAborted) {
        Note.Builder result =
            Stage.note(note.getTask(), note.getRound()).setResultSlice(finish(given));
        Stage.toSteps(result, given.getStepShardsList(), given.getParallelism()).forEach(out::send);
      }
      free(arrivals);
      verdict.clear();
      arrived.clear();
      return;
    }
    if (isAborted) {
      free(arrivals);
    }
    arrived.set(arrivals.build());
  }

  /** By key: clearing a table in RocksDB reads on through the deleted sums of other slices. */
  private void free(Arrivals.Builder arrivals) {
    arrivals.getHeldList().forEach(origin -> sums.remove(key(origin)));
    arrivals.clearHeld();
  }

  private ResultSlice.Builder finish(SliceVerdict given) {
    ResultSlice.Builder result = ResultSlice.newBuilder().setSlice(given.getSlice());
    Slice slice = new Slice(given.getRunsList().stream().map(Merge::run).toList());
    Sums total = null;
    for (SumsOrigin origin : given.getUseList()) {
      PartialSums part = sums.require(key(origin));
      if (!part.getDataLoss().isEmpty()) {
        return result.setDataLoss(part.getDataLoss());
      }
      Sums more = Sums.fromBytes(part.getSums().asReadOnlyByteBuffer());
      if (total == null) {
        total = more;
      } else {
        slice.add(total, more);
      }
    }
    Slice.Values values =
        slice.finish(total == null ? slice.zeros() : total, i -> given.getRuns(i).getTotalWeight());
    return result
        .setValues(UnsafeByteOperations.unsafeWrap(values.bytes()))
        .addAllOverflowedOutputs(values.overflowedOutputs());
  }

  private static Slice.Run run(SliceVerdict.Run run) {
    return new Slice.Run(
        run.getOutput(),
        Folds.named(run.getRule()),
        DType.named(run.getInputDtype()),
        DType.named(run.getOutputDtype()),
        0,
        run.getElements());
  }

  private static String key(SumsOrigin origin) {
    return origin.getPartition() + (origin.getRefolded() ? "/refolded" : "");
  }
}
