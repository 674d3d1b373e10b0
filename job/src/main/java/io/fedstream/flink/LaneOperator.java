package io.fedstream.flink;

import io.fedstream.round.lane.JudgementBatches;
import io.fedstream.round.proto.Note;
import io.fedstream.round.update.LaneInput;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Sends the lanes' judgements in batches while records keep coming, and at once when they stop.
 * {@link PinnedReader} tells of that by a watermark, since Flink has no other signal for it.
 */
@SuppressWarnings("NullAway.Init") // Flink calls open before anything else.
final class LaneOperator extends MachineOperator<LaneKey, LaneInput> {
  private static final long serialVersionUID = 1L;

  private transient JudgementBatches batches;

  LaneOperator(Factory<LaneInput> factory) {
    super(factory);
  }

  @Override
  public void open() throws Exception {
    batches = new JudgementBatches(super::send, this::nowMs);
    super.open();
  }

  @Override
  public void send(Note note) {
    batches.send(note);
  }

  @Override
  public void processElement(StreamRecord<LaneInput> input) throws Exception {
    super.processElement(input);
    batches.flushIfDue();
  }

  @Override
  public void processWatermark(Watermark caughtUp) {
    batches.flush();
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
  }
}
