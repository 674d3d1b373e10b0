package io.fedstream.round.harness;

import io.fedstream.round.export.Exports;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.update.LaneInput;
import java.util.function.Function;

/** Where a test can come between the machines and what they are handed. */
public interface Seams {
  Seams NONE = new Seams() {};

  default StateStore state(String operator, StateStore state) {
    return state;
  }

  default Outbox outbox(String operator, Outbox outbox) {
    return outbox;
  }

  default Exports exports() {
    return Exports.NONE;
  }

  default UpdateLog log(UpdateLog log) {
    return log;
  }

  default Function<LogRecord, LaneInput> parser(Function<LogRecord, LaneInput> parser) {
    return parser;
  }
}
