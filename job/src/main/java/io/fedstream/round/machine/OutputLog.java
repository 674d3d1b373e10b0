package io.fedstream.round.machine;

import io.fedstream.proto.Position;
import io.fedstream.wire.Topic;
import java.util.Map;

/** Writes to Kafka and learns where, which the tasks topic needs and a Flink sink cannot tell. */
public interface OutputLog {
  void append(OutRecord record);

  /**
   * Waits until Kafka has acknowledged every record, or throws.
   *
   * @return the position of each topic's first record since the last flush
   */
  Map<Topic, Position> flush();

  /** One record, acknowledged. */
  default Map<Topic, Position> write(OutRecord record) {
    append(record);
    return flush();
  }
}
