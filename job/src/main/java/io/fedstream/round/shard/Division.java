package io.fedstream.round.shard;

import io.fedstream.aggregate.Gathering;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.StepSlice;
import io.fedstream.aggregate.rule.Selector;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Address;
import io.fedstream.round.proto.Shards;
import io.fedstream.round.spec.RoundSpec;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** How a round's work is divided among the stages after the ledger. No result depends on it. */
public record Division(Shards shards) {
  /** Every shard is sent the list of members, so a crowded round gets fewer. */
  private static final int MAX_MEMBER_COPIES = 4_000_000;

  /** Nobody looks at the single changes of more members than this. */
  private static final int MAX_MEASURED_MEMBERS = 1_000;

  /** Whether lanes and Merge leave anything to do. */
  public static boolean isNeeded(RoundSpec spec) {
    return spec.rereads() || spec.needsBase();
  }

  public static Division of(RoundSpec spec, int members, int parallelism) {
    Shards.Builder shards = Shards.newBuilder().setParallelism(parallelism);
    int most =
        spec.gathers()
            ? within(MAX_MEMBER_COPIES / Math.max(1, members), parallelism)
            : parallelism;
    Optional<Recipe> recipe = spec.aggregation().recipe();
    if (spec.aggregation().analysis().isPresent()) {
      shards.setMeasure(1); // Whether a member fits the tables depends on those before it.
    } else if (measuresChanges(spec, members)
        || recipe.filter(r -> r.needsNorms() || r.ruleOf(Selector.class).isPresent()).isPresent()) {
      shards.setMeasure(within(members, most));
    }
    if (spec.gathers()) {
      shards.setReduce(within(reducedSlices(spec, members).size(), most));
    }
    if (spec.needsBase()) {
      List<StepSlice> slices = StepSlice.all(recipe.orElseThrow());
      shards.setStep(within(slices.size(), most)).addStepStarts(0);
      for (int shard = 1; shard < shards.getStep(); shard++) {
        shards.addStepStarts(slices.get(first(slices.size(), shard, shards.getStep())).position());
      }
    }
    return new Division(shards.build());
  }

  /** Whether members get a norm for the manifest, whatever the rule needs. */
  public static boolean measuresChanges(RoundSpec spec, int members) {
    return spec.resolved().getMeasuresChanges() && members <= MAX_MEASURED_MEMBERS;
  }

  public static Gathering gathering(RoundSpec spec) {
    return spec.aggregation()
        .recipe()
        .map(Gathering::of)
        .orElseGet(() -> Gathering.of(spec.plan()));
  }

  /** Those whose values Merge or Reduce gives. */
  public static List<Slice> reducedSlices(RoundSpec spec, int members) {
    return spec.gathers() ? gathering(spec).slices(members) : spec.plan().slices();
  }

  /** Where a shard's even share of {@code total} things begins. */
  static int first(int total, int shard, int shards) {
    return (int) ((long) total * shard / shards);
  }

  public int count(Stage stage) {
    return switch (stage) {
      case PREPARE -> 1;
      case MEASURE -> shards.getMeasure();
      case REDUCE -> shards.getReduce();
      case STEP -> shards.getStep();
      default -> throw new IllegalStateException(stage + " has no shards");
    };
  }

  public boolean readsMembers() {
    return shards.getMeasure() + shards.getReduce() > 0;
  }

  /** Every shard reports to Publish. */
  public int total() {
    return 1 + shards.getMeasure() + shards.getReduce() + shards.getStep();
  }

  public List<Address> addresses(Stage stage) {
    return IntStream.range(0, count(stage))
        .mapToObj(shard -> stage.address(shard, shards.getParallelism()))
        .toList();
  }

  /** The shards that wait for each shard of this stage. */
  public List<Address> receivers(Stage stage) {
    Stream<Stage> later =
        switch (stage) {
          case PREPARE -> Stream.of(Stage.MEASURE, Stage.REDUCE, Stage.STEP);
          case MEASURE -> Stream.of(Stage.REDUCE);
          case REDUCE -> Stream.of(Stage.STEP);
          default -> Stream.of();
        };
    return later.flatMap(each -> addresses(each).stream()).toList();
  }

  /** The shards of Step that need some of these reduced values. */
  public List<Integer> stepShards(long position, int length) {
    return IntStream.range(0, shards.getStep())
        .filter(
            shard ->
                shards.getStepStarts(shard) < position + length
                    && (shard + 1 == shards.getStep()
                        || shards.getStepStarts(shard + 1) > position))
        .boxed()
        .toList();
  }

  private static int within(int wanted, int most) {
    return Math.max(1, Math.min(wanted, most));
  }
}
