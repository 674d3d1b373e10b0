package io.fedstream.flink;

import static io.fedstream.flink.MachineFunction.to;
import static io.fedstream.flink.MachineOperator.HOLDS;
import static org.apache.flink.streaming.api.datastream.DataStreamUtils.reinterpretAsKeyedStream;

import io.fedstream.kafka.AgedResults;
import io.fedstream.kafka.Deployment;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.kafka.KafkaLog;
import io.fedstream.kafka.KafkaOutputLog;
import io.fedstream.round.lane.Lane;
import io.fedstream.round.lane.Refold;
import io.fedstream.round.ledger.Ledger;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.OutRecord;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Hold;
import io.fedstream.round.proto.Note;
import io.fedstream.round.publish.Merge;
import io.fedstream.round.publish.Publisher;
import io.fedstream.round.publish.Sources;
import io.fedstream.round.sequencer.Sequencer;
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
 * commands -- Sequencer -- markers into updates, refusals
 *
 * updates -- Lane ---- Ledger -- receipts, events, Complete
 *             |         |  |  \------------------\
 *             |         |  \-- Refold --\         \
 *             \---------+-------------- Merge -- Publish -- results, manifests, tasks
 * </pre>
 */
final class Topology {
  // Receipts come by the thousand, and are worth batching. Markers are on the way to a result.
  private static final int LEDGER_LINGER_MS = 5;

  private Topology() {}

  static void addTo(StreamExecutionEnvironment env, Deployment deployment) {
    addSequencer(env, deployment);

    DataStream<LaneInput> updates =
        source(env, deployment, Topic.UPDATES, "Updates")
            .map(new CheckHeaders(deployment), new CodecType<>(LaneInput.class))
            .name("Check headers")
            .uid("check-headers");
    var lanes =
        run(
            "Lane",
            reinterpretAsKeyedStream(
                updates,
                input -> new LaneKey(input.task(), input.partition(), deployment.partitions()),
                new CodecType<>(LaneKey.class)),
            (state, out, resources) -> new Lane(state, out, laneSource(deployment, resources)));
    var ledger =
        run(
            "Ledger",
            notes(Stage.LEDGER, List.of(lanes)),
            (state, out, resources) ->
                new Ledger(state, out, deployment.reports(), deployment.partitions()));
    ledger
        .sinkTo(sink(deployment.kafka(), LEDGER_LINGER_MS))
        .name("Receipts and events")
        .uid("ledger-sink");
    var refold =
        run(
            "Refold",
            notes(Stage.REFOLD, List.of(ledger)),
            (state, out, resources) -> new Refold(state, out, laneSource(deployment, resources)));
    var merge =
        run(
            "Merge",
            notes(Stage.MERGE, List.of(lanes, ledger, refold)),
            (state, out, resources) -> new Merge(state, out));
    // These send few notes, so each goes at once, and no thread has to wake up to flush them.
    List.of(ledger, refold, merge).forEach(stage -> stage.setBufferTimeout(0));
    var publish =
        run(
            "Publish",
            notes(Stage.PUBLISH, List.of(ledger, merge)),
            (state, out, resources) -> {
              KafkaOutputLog log = new KafkaOutputLog(deployment.kafka());
              resources.add(log);
              KafkaLog updatesLog = new KafkaLog(deployment.kafka(), deployment.updates().name());
              KafkaLog results =
                  new KafkaLog(deployment.kafka(), deployment.kafka().name(Topic.RESULTS));
              AgedResults aged = new AgedResults(deployment.kafka());
              resources.addAll(List.of(updatesLog, results, aged));
              Publisher publisher =
                  new Publisher(
                      state,
                      out,
                      log,
                      deployment.reports(),
                      new Sources(
                          updatesLog,
                          results,
                          deployment.noise(),
                          Lane.Source.STEP_BYTES,
                          deployment.exports(),
                          aged,
                          deployment.toLanes()));
              resources.add(publisher);
              return publisher;
            });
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

  private static void addSequencer(StreamExecutionEnvironment env, Deployment deployment) {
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
                    (state, out, resources) ->
                        new Sequencer(
                            state,
                            out,
                            deployment.reports(),
                            deployment.settingsSigner(),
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
      String name, KeyedStream<I, K> input, MachineFunction.Factory<I> factory) {
    return input
        .transform(name, new CodecType<>(OutRecord.class), new MachineOperator<K, I>(factory))
        .uid(name.toLowerCase(Locale.ROOT));
  }

  private static KeyedStream<Note, String> notes(
      Stage stage, List<SingleOutputStreamOperator<OutRecord>> senders) {
    DataStream<Note> notes = senders.get(0).getSideOutput(to(stage));
    for (var sender : senders.subList(1, senders.size())) {
      notes = notes.union(sender.getSideOutput(to(stage)));
    }
    return notes.keyBy(Stage::key, Types.STRING);
  }

  private static Lane.Source laneSource(Deployment deployment, List<AutoCloseable> resources) {
    KafkaLog log = new KafkaLog(deployment.kafka(), deployment.updates().name());
    resources.add(log);
    return new Lane.Source(
        log, deployment.parser()::parse, deployment.cacheBytes(), Lane.Source.STEP_BYTES);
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
