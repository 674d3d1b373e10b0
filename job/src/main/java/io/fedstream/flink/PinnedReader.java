package io.fedstream.flink;

import io.fedstream.client.broker.Batch;
import io.fedstream.flink.PartitionReader.Step;
import io.fedstream.kafka.Deployment;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.wire.Topic;
import java.util.Map;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.source.reader.SingleThreadMultiplexSourceReaderBase;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitState;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.metrics.Counter;

/**
 * Hands on what a {@link PartitionReader} fetched. Batches wait in its queue as they were stored,
 * and only the record that is being handled is expanded. Its state is each partition's next offset.
 */
final class PinnedReader
    extends SingleThreadMultiplexSourceReaderBase<
        Step, LogRecord, KafkaPartitionSplit, KafkaPartitionSplitState> {

  private final Deployment deployment;
  private final Topic topic;
  private long pauses;

  PinnedReader(Deployment deployment, Topic topic, SourceReaderContext context) {
    super(
        () -> new PartitionReader(deployment.kafka().consumer(), context.metricGroup()),
        (step, out, state) ->
            emit(
                step,
                out,
                state,
                context.metricGroup().getIOMetricGroup().getNumRecordsInCounter()),
        new Configuration(),
        context);
    this.deployment = deployment;
    this.topic = topic;
  }

  /**
   * Flink calls this after it has opened the rest of the chain, so the wait holds up no Sequencer.
   */
  @Override
  public void start() {
    context.sendSourceEventToCoordinator(
        new PartitionAssigner.Origin(deployment.input(topic), deployment.firstCommandOffset()));
  }

  /** Tells {@link LaneOperator} when no record is waiting. The watermark's value means nothing. */
  @Override
  public InputStatus pollNext(ReaderOutput<LogRecord> out) throws Exception {
    InputStatus status = super.pollNext(out);
    if (status == InputStatus.NOTHING_AVAILABLE && topic == Topic.UPDATES) {
      out.emitWatermark(new Watermark(++pauses));
    }
    return status;
  }

  private static void emit(
      Step step, SourceOutput<LogRecord> out, KafkaPartitionSplitState state, Counter records) {
    records.dec(); // Flink has counted the step as one.
    try (Batch batch = step.batch()) {
      while (batch != null && emitNext(batch, state.getCurrentOffset(), out)) {
        records.inc();
      }
    }
    state.setCurrentOffset(step.nextOffset());
  }

  private static boolean emitNext(Batch batch, long from, SourceOutput<LogRecord> out) {
    var record = batch.next(from);
    if (record != null) {
      out.collect(KafkaAccess.fromKafka(record));
    }
    return record != null;
  }

  @Override
  protected KafkaPartitionSplitState initializedState(KafkaPartitionSplit split) {
    return new KafkaPartitionSplitState(split);
  }

  @Override
  protected KafkaPartitionSplit toSplitType(String id, KafkaPartitionSplitState state) {
    return state.toKafkaPartitionSplit();
  }

  @Override
  protected void onSplitFinished(Map<String, KafkaPartitionSplitState> finished) {
    throw new IllegalStateException(
        "a partition has no end, but these ended: " + finished.keySet());
  }
}
