package io.fedstream.round.reduce;

import io.fedstream.aggregate.rule.Selector;
import io.fedstream.round.shard.Pass;
import io.fedstream.round.shard.Shard;
import io.fedstream.round.shard.ShardMachine;

/** Chooses what has to be learnt of whole members before any slice can be reduced. */
public final class Measure {
  private Measure() {}

  public static Pass pass(Shard shard, ShardMachine.Kept kept) {
    return shard
        .spec()
        .aggregation()
        .analysis()
        .<Pass>map(analysis -> new AnalysisPass(shard, analysis))
        .or(
            () ->
                shard
                    .recipe()
                    .ruleOf(Selector.class)
                    .map(selector -> new ScorePass(shard, selector, kept.rows())))
        .orElseGet(() -> new NormPass(shard));
  }
}
