package io.fedstream.round.machine;

import io.fedstream.round.lane.UpdateLog;
import java.util.List;

/** Reads the results topic, where bases and optimiser states lie. */
public interface ResultLog extends UpdateLog {
  /** By partition. */
  List<Long> endOffsets();
}
