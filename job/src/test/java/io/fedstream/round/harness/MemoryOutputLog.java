package io.fedstream.round.harness;

import io.fedstream.proto.Position;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.OutputLog;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** Writes to the broker only when it is flushed, so that a missing flush loses records. */
final class MemoryOutputLog implements OutputLog {
  private final MemoryBroker broker;
  private final List<OutRecord> pending = new ArrayList<>();

  MemoryOutputLog(MemoryBroker broker) {
    this.broker = broker;
  }

  @Override
  public void append(OutRecord record) {
    pending.add(record);
  }

  @Override
  public Map<Topic, Position> flush() {
    Map<Topic, Position> first = new EnumMap<>(Topic.class);
    for (OutRecord record : pending) {
      LogRecord written = broker.appendForJob(record);
      first.putIfAbsent(record.topic(), Position.newBuilder().setOffset(written.offset()).build());
    }
    pending.clear();
    return first;
  }
}
