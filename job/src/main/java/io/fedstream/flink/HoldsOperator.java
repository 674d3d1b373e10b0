package io.fedstream.flink;

import io.fedstream.kafka.Deployment;
import io.fedstream.kafka.NeededOffsets;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.proto.Hold;
import io.fedstream.wire.Topic;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Tells a {@link NeededOffsets} what each completed checkpoint needs. Operators send their holds
 * just before the barrier, so when the barriers have aligned here, all are in. It saves no state.
 */
@SuppressWarnings("NullAway.Init") // Flink calls open before anything else.
final class HoldsOperator extends AbstractStreamOperator<Void>
    implements OneInputStreamOperator<Hold, Void> {
  private static final long serialVersionUID = 1L;

  private final Deployment deployment;
  private final Topic pruned;
  private transient NeededOffsets needed;
  private transient Holds arriving;
  private transient NavigableMap<Long, Holds> byCheckpoint;

  HoldsOperator(Deployment deployment, Topic pruned) {
    this.deployment = deployment;
    this.pruned = pruned;
  }

  @Override
  public void open() throws Exception {
    super.open();
    arriving = new Holds();
    byCheckpoint = new TreeMap<>();
    needed = new NeededOffsets(deployment, pruned);
    getMetricGroup().gauge("retentionMarginSeconds", (Gauge<Double>) needed::marginSeconds);
  }

  @Override
  public void processElement(StreamRecord<Hold> record) {
    arriving.add(record.getValue());
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    super.snapshotState(context);
    byCheckpoint.put(context.getCheckpointId(), arriving);
    arriving = new Holds();
  }

  @Override
  public void notifyCheckpointComplete(long checkpointId) throws Exception {
    super.notifyCheckpointComplete(checkpointId);
    Holds holds = byCheckpoint.get(checkpointId);
    byCheckpoint.headMap(checkpointId, true).clear();
    if (holds != null) {
      needed.report(holds);
    }
  }

  @Override
  public void notifyCheckpointAborted(long checkpointId) throws Exception {
    super.notifyCheckpointAborted(checkpointId);
    byCheckpoint.remove(checkpointId);
  }

  @Override
  public void close() throws Exception {
    super.close();
    if (needed != null) {
      needed.close();
    }
  }
}
