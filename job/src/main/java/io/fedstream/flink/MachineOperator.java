package io.fedstream.flink;

import io.fedstream.round.machine.Holding;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Measured;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Hold;
import io.fedstream.round.proto.Note;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.operators.InternalTimerService;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.Triggerable;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.OutputTag;

/**
 * Runs a {@link Machine}. Kafka records are its output, and notes and holds are side outputs. It is
 * an operator, since a function cannot visit every key.
 */
@SuppressWarnings("NullAway.Init") // Flink calls open before anything else.
class MachineOperator<K, I> extends AbstractStreamOperator<OutRecord>
    implements OneInputStreamOperator<I, OutRecord>, Triggerable<K, VoidNamespace>, Outbox {
  static final OutputTag<Hold> HOLDS = new OutputTag<>("holds", new CodecType<>(Hold.class));

  private static final long serialVersionUID = 1L;
  private static final Map<Stage, OutputTag<Note>> TAGS = new ConcurrentHashMap<>();

  /** Savepoints know the timers by this name. */
  private static final String TIMERS = "user-timers";

  /** Builds the machine on the TaskManager. */
  interface Factory<I> extends Serializable {
    Machine<I> create(StateStore state, Outbox out, Subtask subtask);
  }

  /**
   * Where a machine runs. {@code neighbours} counts the operator's subtasks that may share its
   * heap.
   */
  record Subtask(int parallelism, int neighbours, List<AutoCloseable> resources) {
    /** Closes the resource together with the operator. */
    <R extends AutoCloseable> R keep(R resource) {
      resources.add(resource);
      return resource;
    }
  }

  private final Factory<I> factory;
  private final List<AutoCloseable> resources = new ArrayList<>();
  private transient Machine<I> machine;
  private transient InternalTimerService<VoidNamespace> timers;

  MachineOperator(Factory<I> factory) {
    this.factory = factory;
  }

  static OutputTag<Note> to(Stage stage) {
    return TAGS.computeIfAbsent(
        stage, to -> new OutputTag<>(to.name(), new CodecType<>(Note.class)));
  }

  @Override
  public void open() throws Exception {
    super.open();
    timers = getInternalTimerService(TIMERS, VoidNamespaceSerializer.INSTANCE, this);
    int parallelism = getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks();
    int slots =
        getRuntimeContext()
            .getTaskManagerRuntimeInfo()
            .getConfiguration()
            .get(TaskManagerOptions.NUM_TASK_SLOTS);
    machine =
        factory.create(
            new KeyedStateStore(getRuntimeContext()),
            this,
            new Subtask(parallelism, Math.min(parallelism, slots), resources));
    if (machine instanceof Measured.FromState measured) {
      forEachKeyWith(measured.countedCell(), measured::recount);
    }
    if (machine instanceof Measured measured) {
      measured.metrics().forEach(metric -> FlinkMetrics.register(metric, getMetricGroup()));
    }
  }

  @Override
  public void processElement(StreamRecord<I> input) throws Exception {
    machine.handle(input.getValue());
  }

  @Override
  public void onProcessingTime(InternalTimer<K, VoidNamespace> timer) {
    machine.wake(timer.getTimestamp());
  }

  @Override
  public void onEventTime(InternalTimer<K, VoidNamespace> timer) {
    throw new IllegalStateException("no machine goes by event time");
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
    super.prepareSnapshotPreBarrier(checkpointId);
    if (machine instanceof Holding holding) {
      Holds holds = new Holds();
      forEachKeyWith(holding.holdingCell(), () -> holding.beforeCheckpoint(holds));
      holds.all().forEach(hold -> output.collect(HOLDS, new StreamRecord<>(hold)));
    }
  }

  @Override
  public void send(Note note) {
    output.collect(to(Stage.of(note)), new StreamRecord<>(note));
  }

  @Override
  public void write(OutRecord record) {
    output.collect(new StreamRecord<>(record));
  }

  @Override
  public long nowMs() {
    return timers.currentProcessingTime();
  }

  @Override
  public void wakeAt(long timeMs) {
    timers.registerProcessingTimeTimer(VoidNamespace.INSTANCE, timeMs);
  }

  @Override
  public void cancelWake(long timeMs) {
    timers.deleteProcessingTimeTimer(VoidNamespace.INSTANCE, timeMs);
  }

  @Override
  public void close() throws Exception {
    super.close();
    // A failure while Flink cleans up after another would end the whole TaskManager.
    IOUtils.closeAllQuietly(resources);
  }

  void pause(K key) {
    setCurrentKey(key);
    machine.pause();
  }

  private void forEachKeyWith(String cell, Runnable action) {
    // Collected first, since the heap backend rearranges its table when state is read.
    List<Object> keys;
    try (Stream<Object> found = getKeyedStateBackend().getKeys(cell, VoidNamespace.INSTANCE)) {
      keys = found.toList();
    }
    for (Object key : keys) {
      setCurrentKey(key);
      action.run();
    }
  }
}
