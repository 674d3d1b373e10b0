package io.fedstream.flink;

import static io.fedstream.flink.MachineOperator.HOLDS;
import static io.fedstream.flink.MachineOperator.to;
import static org.apache.flink.streaming.api.datastream.DataStreamUtils.reinterpretAsKeyedStream;

import io.fedstream.flink.MachineOperator.Subtask;
import io.fedstream.kafka.AgedResults;
import io.fedstream.kafka.Deployment;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.KafkaLog;
import io.fedstream.kafka.KafkaOutputLog;
import io.fedstream.round.ShardStages;
import io.fedstream.round.export.ExportMachine;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.lane.Refold;
import io.fedstream.round.ledger.Ledger;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Hold;
import io.fedstream.round.proto.Note;
import io.fedstream.round.publish.Publisher;
import io.fedstream.round.reduce.Merge;
import io.fedstream.round.sequencer.Sequencer;
import io.fedstream.round.shard.Sources;
import io.fedstream.round.update.LaneInput;
import io.fedstream.wire.Topic;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * The job's graph. Update bytes never cross a shuffle. Operator ids are part of savepoints.
 *
 * <pre>
 * commands -- Sequencer -- markers into updates; feedback to Prepare and Publish
 *
 * updates -- Lane -- Ledger -- Prepare -- Measure -- Reduce -- Step -- Publish -- Export
 *             |        |                                         |
 *             |        +-- Refold --+                            |
 *             +--------+------------+-- Merge -------------------+
 * </pre>
 *
 * <p>A round passes by the stages that its rule does not need.
 */
final class Topology {
  // Receipts come by the thousand, and are worth batching. Markers are on the way to a result.
  private static final int LEDGER_LINGER_MS = 1;

  private Topology() {}

  static void addTo(StreamExecutionEnvironment env, Deployment deployment) {
    var sequencer = addSequencer(env, deployment);

    DataStream<LaneInput> updates =
        source(env, deployment, Topic.UPDATES, "Updates")
            .map(new CheckHeaders(deployment), new CodecType<>(LaneInput.class))
            .name("Check headers")
            .uid("check-headers");
    var lanes =
        reinterpretAsKeyedStream(
                updates,
                input -> new LaneKey(input.task(), input.partition(), deployment.partitions()),
                new CodecType<>(LaneKey.class))
            .transform(
                "Lane",
                new CodecType<>(OutRecord.class),
                new LaneOperator(
                    (state, out, subtask) -> new Lane(state, out, laneSource(deployment, subtask))))
            .uid("lane");
    var ledger =
        run(
            "Ledger",
            notes(Stage.LEDGER, List.of(lanes)),
            (state, out, subtask) ->
                new Ledger(
                    state,
                    out,
                    deployment.reports(),
                    deployment.partitions(),
                    subtask.parallelism()));
    ledger
        .sinkTo(sink(deployment.kafka(), LEDGER_LINGER_MS))
        .name("Receipts and events")
        .uid("ledger-sink");
    var refold =
        run(
            "Refold",
            notes(Stage.REFOLD, List.of(ledger)),
            (state, out, subtask) -> new Refold(state, out, laneSource(deployment, subtask)));
    var merge =
        run(
            "Merge",
            notes(Stage.MERGE, List.of(lanes, ledger, refold)),
            (state, out, subtask) -> new Merge(state, out));
    var prepare = shards(deployment, "Prepare", Stage.PREPARE, List.of(ledger, sequencer));
    var measure = shards(deployment, "Measure", Stage.MEASURE, List.of(prepare));
    var reduce = shards(deployment, "Reduce", Stage.REDUCE, List.of(prepare, measure));
    var step = shards(deployment, "Step", Stage.STEP, List.of(prepare, reduce, merge));
    var publish =
        run(
            "Publish",
            notes(Stage.PUBLISH, List.of(sequencer, ledger, merge, prepare, measure, reduce, step)),
            (state, out, subtask) ->
                new Publisher(
                    state,
                    out,
                    new Publisher.Links(
                        subtask.keep(new KafkaOutputLog(deployment.kafka())),
                        deployment.reports(),
                        deployment.feedback(),
                        deployment.toLanes(),
                        subtask.keep(new AgedResults(deployment.kafka())),
                        sources(deployment, subtask))));
    run(
        "Export",
        notes(Stage.EXPORT, List.of(publish)),
        (state, out, subtask) ->
            new ExportMachine(
                state,
                out,
                deployment.exports(),
                log(deployment, Topic.RESULTS, subtask),
                subtask.keep(new KafkaOutputLog(deployment.kafka())),
                deployment.reports(),
                deployment.feedback()));
    // These send few notes, so each goes at once, and no thread has to wake up to flush them.
    List.of(sequencer, lanes, ledger, refold, merge, prepare, measure, reduce, step, publish)
        .forEach(stage -> stage.setBufferTimeout(0));

    addHolds(
        deployment,
        Topic.UPDATES,
        "Needed updates",
        lanes
            .getSideOutput(HOLDS)
            .union(ledger.getSideOutput(HOLDS), publish.getSideOutput(HOLDS)));
  }

  private static void addHolds(
      Deployment deployment, Topic topic, String name, DataStream<Hold> holds) {
    holds
        .transform(name, Types.VOID, new HoldsOperator(deployment, topic))
        .setParallelism(1)
        .uid("needed-" + topic.name().toLowerCase(Locale.ROOT));
  }

  private static SingleOutputStreamOperator<OutRecord> addSequencer(
      StreamExecutionEnvironment env, Deployment deployment) {
    DataStream<LogRecord> commands =
        source(env, deployment, Topic.COMMANDS, "Commands").setParallelism(1);
    var sequencer =
        // This key stays with the partition's reader, even if a scheduler adds subtasks.
        reinterpretAsKeyedStream(
                commands, command -> new LaneKey("", 0, 1), new CodecType<>(LaneKey.class))
            .transform(
                "Sequencer",
                new CodecType<>(OutRecord.class),
                new SequencerOperator(
                    deployment,
                    (state, out, subtask) ->
                        new Sequencer(
                            state,
                            out,
                            deployment.reports(),
                            deployment.settingsSigner(),
                            deployment.feedback(),
                            deployment.markers(),
                            deployment.partitions(),
                            deployment.firstVersion())))
            .uid("sequencer")
            .setParallelism(1);
    addHolds(deployment, Topic.COMMANDS, "Needed commands", sequencer.getSideOutput(HOLDS));
    sequencer
        .sinkTo(sink(deployment.kafka(), 0))
        .setParallelism(1)
        .name("Markers and refusals")
        .uid("sequencer-sink");
    return sequencer;
  }

  private static SingleOutputStreamOperator<LogRecord> source(
      StreamExecutionEnvironment env, Deployment deployment, Topic topic, String name) {
    return env.fromSource(
            new PinnedSource(deployment, topic),
            WatermarkStrategy.noWatermarks(),
            name,
            new CodecType<>(LogRecord.class))
        .uid(name.toLowerCase(Locale.ROOT));
  }

  private static <K, I> SingleOutputStreamOperator<OutRecord> run(
      String name, KeyedStream<I, K> input, MachineOperator.Factory<I> factory) {
    return input
        .transform(name, new CodecType<>(OutRecord.class), new MachineOperator<K, I>(factory))
        .uid(name.toLowerCase(Locale.ROOT));
  }

  private static SingleOutputStreamOperator<OutRecord> shards(
      Deployment deployment,
      String name,
      Stage stage,
      List<SingleOutputStreamOperator<OutRecord>> senders) {
    return run(
        name,
        sentTo(stage, senders).keyBy(LaneKey::ofShard, new CodecType<>(LaneKey.class)),
        (state, out, subtask) ->
            ShardStages.machine(stage, state, out, sources(deployment, subtask)));
  }

  private static KeyedStream<Note, String> notes(
      Stage stage, List<SingleOutputStreamOperator<OutRecord>> senders) {
    return sentTo(stage, senders).keyBy(Stage::key, Types.STRING);
  }

  private static DataStream<Note> sentTo(
      Stage stage, List<SingleOutputStreamOperator<OutRecord>> senders) {
    return senders.stream()
        .<DataStream<Note>>map(sender -> sender.getSideOutput(to(stage)))
        .reduce((some, more) -> some.union(more))
        .orElseThrow();
  }

  private static Lane.Source laneSource(Deployment deployment, Subtask subtask) {
    return new Lane.Source(
        log(deployment, Topic.UPDATES, subtask),
        deployment.parser()::parse,
        deployment.cacheBytes(),
        Lane.Source.STEP_BYTES);
  }

  /** Measure and Reduce may each take a fifth of the heap for their windows. */
  private static Sources sources(Deployment deployment, Subtask subtask) {
    KafkaAccess kafka = deployment.kafka();
    return new Sources(
        subtask.keep(KafkaLog.forScatteredReads(kafka, kafka.name(Topic.UPDATES))),
        subtask.keep(KafkaLog.forScatteredReads(kafka, kafka.name(Topic.RESULTS))),
        deployment.noise(),
        Lane.Source.STEP_BYTES,
        Runtime.getRuntime().maxMemory() / 5 / subtask.neighbours());
  }

  private static KafkaLog log(Deployment deployment, Topic topic, Subtask subtask) {
    return subtask.keep(new KafkaLog(deployment.kafka(), deployment.kafka().name(topic)));
  }

  private static KafkaSink<OutRecord> sink(KafkaAccess kafka, int lingerMs) {
    Properties properties = kafka.producer(lingerMs);
    properties.setProperty("register.producer.metrics", "false");
    return KafkaSink.<OutRecord>builder()
        .setKafkaProducerConfig(properties)
        .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
        .setRecordSerializer((record, context, timestamp) -> kafka.toKafka(record))
        .build();
  }
}
