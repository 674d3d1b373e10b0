package io.fedstream.audit;

import io.fedstream.proto.Manifest;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.ResultLog;
import java.util.function.Consumer;

/** Where the records of one ended round are read: a cluster, or an archive. */
public interface RoundSource {
  /** Markers are signed over these. */
  record TopicIds(String updates, String commands) {}

  TopicIds topicIds();

  UpdateLog updates();

  /** Holds the base and the previous optimiser state. */
  ResultLog results();

  /** Of an earlier round of the same task. */
  Manifest earlierManifest(long round);

  /** Gives at least the round's own records of the results topic, from this timestamp on. */
  void scanResults(long sinceMs, Consumer<LogRecord> reader);
}
