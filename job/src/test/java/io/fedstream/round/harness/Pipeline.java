package io.fedstream.round.harness;

import io.fedstream.round.ShardStages;
import io.fedstream.round.export.ExportMachine;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.lane.Refold;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.ledger.Ledger;
import io.fedstream.round.machine.Holds;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Machine;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Reports;
import io.fedstream.round.machine.ResultLog;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Hold;
import io.fedstream.round.proto.Note;
import io.fedstream.round.publish.Publisher;
import io.fedstream.round.reduce.Merge;
import io.fedstream.round.sequencer.Sequencer;
import io.fedstream.round.shard.Sources;
import io.fedstream.round.update.LaneInput;
import io.fedstream.round.update.RecordParser;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * One run of the job, wired as on Flink, which moves only when its caller takes a {@link Step}. To
 * crash it, drop it and build another from a {@link Snapshot}.
 */
public final class Pipeline {
  static final String SEQUENCER = "sequencer";
  static final String READ_COMMANDS = "read commands";

  private static final int MAX_VALUE_BYTES = 1 << 20;

  private final MemoryBroker broker;
  private final Snapshot origin;
  private final Channels channels;
  private final Map<String, Long> positions;
  private final Seams seams;
  private final Function<LogRecord, LaneInput> parser;
  private final List<String> readUpdates;
  private final Map<String, Operator<?>> operators = new LinkedHashMap<>();
  private final Map<Stage, Operator<Note>> stages = new EnumMap<>(Stage.class);
  private final Operator<LogRecord> sequencer;
  private final Operator<LaneInput> lane;

  public Pipeline(MemoryBroker broker, UpdateLog log, Settings settings, Snapshot origin) {
    this(broker, log, new MemoryUpdateLog(broker, Topic.RESULTS), settings, origin, Seams.NONE);
  }

  Pipeline(
      MemoryBroker broker,
      UpdateLog log,
      ResultLog results,
      Settings settings,
      Snapshot origin,
      Seams seams) {
    this.seams = seams;
    this.parser = seams.parser(new RecordParser(Settings.markers(), 0)::parse);
    this.readUpdates =
        IntStream.range(0, broker.lanes()).mapToObj(p -> "read updates " + p).toList();
    this.broker = broker;
    this.origin = origin;
    this.channels = origin.channels();
    this.positions = new HashMap<>(origin.positions());
    Reports reports = new Reports(settings.encoding());
    Lane.Source source =
        new Lane.Source(seams.log(log), parser, settings.cacheBytes(), settings.stepBytes());
    int lanes = broker.lanes();
    sequencer =
        add(
            SEQUENCER,
            (state, out) ->
                new Sequencer(
                    state,
                    out,
                    reports,
                    Settings.settingsSigner(),
                    Settings.feedback(),
                    Settings.markers(),
                    lanes,
                    FormatVersion.CURRENT));
    lane = add("lane", (state, out) -> new Lane(state, out, source));
    addStage(
        Stage.LEDGER,
        (state, out) -> new Ledger(state, out, reports, lanes, settings.parallelism()));
    addStage(Stage.REFOLD, (state, out) -> new Refold(state, out, source));
    addStage(Stage.MERGE, Merge::new);
    Sources sources =
        new Sources(
            source.log(), results, Settings::noise, settings.stepBytes(), settings.cacheBytes());
    ShardStages.ALL.forEach(
        stage -> addStage(stage, (state, out) -> ShardStages.machine(stage, state, out, sources)));
    addStage(
        Stage.PUBLISH,
        (state, out) ->
            new Publisher(
                state,
                out,
                new Publisher.Links(
                    new MemoryOutputLog(broker),
                    reports,
                    Settings.feedback(),
                    Settings.markers().forEveryLane(lanes),
                    partition -> 0,
                    sources)));
    addStage(
        Stage.EXPORT,
        (state, out) ->
            new ExportMachine(
                state,
                out,
                seams.exports(),
                results,
                new MemoryOutputLog(broker),
                reports,
                Settings.feedback()));
  }

  /** Everything that could happen next, sources last. Taking one step voids the others. */
  public List<Step> steps() {
    List<Step> steps = new ArrayList<>();
    channels.addSteps(
        steps,
        note -> stages.get(Stage.of(note)).handle(Stage.key(note), note),
        broker::appendForJob);
    operators.values().forEach(operator -> operator.addSteps(steps));
    MemoryPartition commands = broker.partition(Topic.COMMANDS, 0);
    addRead(steps, READ_COMMANDS, commands, record -> sequencer.handle("", record));
    for (int partition = 0; partition < broker.lanes(); partition++) {
      addRead(steps, readUpdates.get(partition), broker.updates(partition), this::toLane);
    }
    return steps;
  }

  void watch(Watcher watcher) {
    operators.values().forEach(operator -> operator.watch(watcher));
  }

  boolean hasNothingInFlight() {
    return channels.isEmpty();
  }

  List<Hold> firstToKeep() {
    Holds holds = new Holds();
    operators.values().forEach(operator -> operator.reportHolds(holds));
    return holds.firstToKeep();
  }

  public Snapshot snapshot() {
    lane.reportHolds(new Holds()); // As Flink does, before the barrier.
    Map<String, Operator.Saved> saved = new HashMap<>();
    operators.forEach((name, operator) -> saved.put(name, operator.save()));
    return new Snapshot(saved, positions, channels);
  }

  /** The design's bound on state values and notes, which every test thereby checks. */
  static void checkSize(String what, Object name, int bytes) {
    if (bytes > MAX_VALUE_BYTES) {
      throw new AssertionError(what + " " + name + " has " + bytes + " bytes");
    }
  }

  private void toLane(LogRecord record) {
    LaneInput input = parser.apply(record);
    lane.handle(input.partition() + "/" + input.task(), input);
  }

  private void addRead(
      List<Step> steps, String name, MemoryPartition partition, Consumer<LogRecord> reader) {
    long position = positions.getOrDefault(name, 0L);
    if (position < partition.startOffset()) {
      throw new AssertionError(name + ": offset " + position + " was deleted before it was read");
    }
    LogRecord record = partition.atOrAfter(position);
    if (record != null) {
      steps.add(
          new Step(
              name,
              () -> {
                positions.put(name, record.offset() + 1);
                reader.accept(record);
              }));
    }
  }

  private void addStage(Stage stage, BiFunction<StateStore, Outbox, Machine<Note>> factory) {
    stages.put(stage, add(Channels.lowerCase(stage), factory));
  }

  private <I> Operator<I> add(String name, BiFunction<StateStore, Outbox, Machine<I>> factory) {
    BiFunction<StateStore, Outbox, Machine<I>> throughSeams =
        (state, out) -> factory.apply(seams.state(name, state), seams.outbox(name, out));
    Operator<I> operator =
        new Operator<>(name, origin.operator(name), broker, channels, throughSeams);
    operators.put(name, operator);
    return operator;
  }
}
