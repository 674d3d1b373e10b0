package io.fedstream.round.machine;

/**
 * One stage of the job, as a plain state machine. Its {@link StateStore} and {@link Outbox} refer
 * to the key of the input at hand, so one instance serves many keys.
 */
public interface Machine<I> {
  void handle(I input);

  /** Called at or after a time that was given to {@link Outbox#wakeAt}. */
  default void wake(long timeMs) {}

  /** No input is waiting, so work that was put off may be done. No result depends on the call. */
  default void pause() {}
}
