package io.fedstream.round.shard;

/**
 * One shard's work on one round, in small steps. It is not saved: after a restore it is made again
 * from its {@link Shard}, and goes on from the cursor.
 */
public interface Pass {
  boolean isDone();

  /**
   * Returns about how many bytes it has read, or their worth in arithmetic.
   *
   * @throws FedstreamException if the round must abort
   */
  long step();

  /** Whether dropping it now would lose little. */
  default boolean canPause() {
    return false;
  }
}
