package io.fedstream.round.machine;

/** A machine that would read records again after a restore, which must therefore not be deleted. */
public interface Holding {
  /** The name of a cell that is set for every key which holds any. */
  String holdingCell();

  /** Called for each such key just before a checkpoint. */
  void beforeCheckpoint(Holds holds);
}
