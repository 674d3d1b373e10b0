package io.fedstream.flink;

import io.fedstream.round.lane.JudgementBatches;
import io.fedstream.round.proto.Note;
import io.fedstream.round.update.LaneInput;
import java.util.HashSet;
import java.util.Set;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Lets lanes batch their judgements and folds while records keep coming, and ends each batch when
 * they stop. {@link PinnedReader} tells of that by a watermark, since Flink has no other signal for
 * it.
 */
@SuppressWarnings("NullAway.Init") // Flink calls open before anything else.
final class LaneOperator extends MachineOperator<LaneKey, LaneInput> {
  private static final long serialVersionUID = 1L;

  private transient JudgementBatches batches;
  private transient Set<LaneKey> busy;

  LaneOperator(Factory<LaneInput> factory) {
    super(factory);
  }

  @Override
  public void open() throws Exception {
    batches = new JudgementBatches(super::send, this::nowMs);
    busy = new HashSet<>();
    super.open();
  }

  @Override
  public void send(Note note) {
    batches.send(note);
  }

  @Override
  public void processElement(StreamRecord<LaneInput> input) throws Exception {
    super.processElement(input);
    busy.add((LaneKey) getCurrentKey());
    batches.flushIfDue();
  }

  @Override
  public void processWatermark(Watermark caughtUp) {
    batches.flush();
    busy.forEach(this::pause);
    busy.clear();
  }

  @Override
  public void onProcessingTime(InternalTimer<LaneKey, VoidNamespace> timer) {
    super.onProcessingTime(timer);
    batches.flush();
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
    super.prepareSnapshotPreBarrier(checkpointId);
    batches.flush();
    busy.clear();
  }
}
