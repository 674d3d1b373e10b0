package io.fedstream.round;

import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.prepare.Prepare;
import io.fedstream.round.proto.Note;
import io.fedstream.round.reduce.Measure;
import io.fedstream.round.reduce.ReducePass;
import io.fedstream.round.shard.ShardMachine;
import io.fedstream.round.shard.Sources;
import io.fedstream.round.step.StepPass;
import java.util.List;

/** The machines of the stages that compute a closed round. */
public final class ShardStages {
  public static final List<Stage> ALL =
      List.of(Stage.PREPARE, Stage.MEASURE, Stage.REDUCE, Stage.STEP);

  private ShardStages() {}

  public static Machine<Note> machine(Stage stage, StateStore state, Outbox out, Sources sources) {
    return switch (stage) {
      case PREPARE -> new Prepare(state, out, sources);
      case MEASURE -> new ShardMachine(stage, Measure::pass, state, out, sources);
      case REDUCE ->
          new ShardMachine(stage, (shard, kept) -> new ReducePass(shard), state, out, sources);
      case STEP -> new ShardMachine(stage, StepPass::new, state, out, sources);
      default -> throw new IllegalStateException(stage + " has no shards");
    };
  }
}
