package io.fedstream.aggregate.analytics;

import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.tensor.Tensor;
import java.util.List;
import java.util.Map;

/** One group-by or quantile. Immutable. */
interface Part {
  /** One pass over a round's members. */
  interface Pass {
    /**
     * Changes nothing, and returns the action that adds the client.
     *
     * @throws UnfitColumns if there is no room for the client
     */
    Runnable prepare(Map<String, Tensor> columns);

    Analysis.Outcome finish();
  }

  /** One whose columns are those of a schema. */
  interface Grouping extends Part {
    Schema schema();

    @Override
    default List<Column> inputs() {
      return schema().inputs();
    }

    @Override
    default void check(Map<String, Tensor> columns) {
      schema().check(columns);
    }
  }

  List<Column> inputs();

  /** Throws {@link UnfitColumns}. */
  void check(Map<String, Tensor> columns);

  /** What its outputs spend, if one client's data is replaced. */
  Budget spends();

  /**
   * Starts a pass without clients.
   *
   * @param noisyRound whether any part of the round has noise. One client's data must then not
   *     decide whether another client counts.
   */
  Pass begin(Noise noise, boolean noisyRound);
}
