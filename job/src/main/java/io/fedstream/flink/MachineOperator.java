package io.fedstream.flink;

import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.proto.Hold;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.streaming.api.operators.KeyedProcessOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.OutputTag;

/**
 * Runs a {@link MachineFunction}, shows its metrics, and sends what it holds. Only an operator can
 * visit every key.
 */
class MachineOperator<K, I> extends KeyedProcessOperator<K, I, OutRecord> {
  static final OutputTag<Hold> HOLDS = new OutputTag<>("holds", new CodecType<>(Hold.class));

  private static final long serialVersionUID = 1L;

  MachineOperator(MachineFunction.Factory<I> factory) {
    super(new MachineFunction<>(factory));
  }

  @Override
  public void open() throws Exception {
    super.open();
    if (machine() instanceof Measured.FromState measured) {
      for (Object key : keysWith(measured.countedCell())) {
        setCurrentKey(key);
        measured.recount();
      }
    }
    if (machine() instanceof Measured measured) {
      measured.metrics().forEach(metric -> FlinkMetrics.register(metric, getMetricGroup()));
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
    super.prepareSnapshotPreBarrier(checkpointId);
    if (machine() instanceof Holding holding) {
      Holds holds = new Holds();
      for (Object key : keysWith(holding.holdingCell())) {
        setCurrentKey(key);
        holding.beforeCheckpoint(holds);
      }
      holds.all().forEach(hold -> output.collect(HOLDS, new StreamRecord<>(hold)));
    }
  }

  private Machine<?> machine() {
    return ((MachineFunction<?, ?>) userFunction).machine();
  }

  // Collected first, since the heap backend rearranges its table when state is read.
  private List<Object> keysWith(String cell) {
    try (Stream<Object> keys = getKeyedStateBackend().getKeys(cell, VoidNamespace.INSTANCE)) {
      return keys.toList();
    }
  }
}
