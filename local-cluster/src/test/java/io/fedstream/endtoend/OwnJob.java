package io.fedstream.endtoend;

import static io.fedstream.endtoend.Wire.await;
import static io.fedstream.endtoend.Wire.join;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.fedstream.flink.FedstreamJob;
import io.fedstream.flink.JobSettings;
import io.fedstream.kafka.SettingsLog;
import io.fedstream.kafka.Submission;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitSerializer;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecution;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ExceptionUtils;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;

/** The job under a prefix of its own. It takes a checkpoint only when it is told to. */
final class OwnJob implements AutoCloseable {
  /** Flink copies the whole graph for each answer. */
  static final Duration GRAPH_POLL = Duration.ofMillis(40);

  private static final AtomicInteger PREFIXES = new AtomicInteger();

  private final String prefix = "own-" + PREFIXES.incrementAndGet();
  private final Configuration configuration = new Configuration();
  private final String bootstrap;
  private final MiniCluster flink;
  private final Path secret;
  private final Admin admin;
  private Wire wire;
  private JobID id;

  OwnJob(String bootstrap, MiniCluster flink, Path folder) {
    this.bootstrap = bootstrap;
    this.flink = flink;
    secret = folder.resolve(prefix + ".secret");
    admin = Admin.create(Map.of("bootstrap.servers", bootstrap));
    changeSecret();
    set("parallelism.default", "2");
    set("execution.checkpointing.dir", "file://" + folder.resolve(prefix));
    set("execution.checkpointing.interval", "10000 d");
    set("execution.checkpointing.min-pause", "0 ms");
    set("restart-strategy.exponential-delay.initial-backoff", "50 ms");
  }

  JobID id() {
    return id;
  }

  String bootstrap() {
    return bootstrap;
  }

  String prefix() {
    return prefix;
  }

  String topic(String kind) {
    return prefix + "." + kind;
  }

  Path secret() {
    return secret;
  }

  Admin admin() {
    return admin;
  }

  Wire wire() {
    return wire;
  }

  PlainRound round(String task, long number) {
    return new PlainRound(wire, task, number);
  }

  /** A Flink option, from the next start on. */
  OwnJob set(String option, String value) {
    configuration.setString(option, value);
    return this;
  }

  OwnJob parallelism(int parallelism) {
    return set("parallelism.default", Integer.toString(parallelism));
  }

  OwnJob from(String checkpoint) {
    return set("execution.state-recovery.path", checkpoint);
  }

  OwnJob withoutState() {
    configuration.removeKey("execution.state-recovery.path");
    return this;
  }

  void changeSecret() {
    try {
      Files.writeString(secret, UUID.randomUUID() + "\n");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Builds the graph, with its early checks, and runs nothing. */
  StreamExecutionEnvironment define(String... options) {
    return define(submission(options));
  }

  StreamExecutionEnvironment define(Submission submission) {
    var env = new StreamExecutionEnvironment(new Configuration(configuration));
    FedstreamJob.define(env, submission);
    return env;
  }

  /** Leaves the topics as a job without state would that ended as soon as it ran. */
  void setUp(String... options) {
    try (SettingsLog log = new SettingsLog(submission(options))) {
      log.takeEffect(false, 1L << 30);
    }
    connect();
  }

  Submission submission(String... options) {
    List<String> all = new ArrayList<>(List.of("--prefix", prefix));
    all.addAll(List.of(options));
    return JobSettings.parse(all.toArray(String[]::new)).submission(bootstrap, secret, null);
  }

  private void connect() {
    if (wire == null) {
      wire = new Wire(bootstrap, prefix);
    }
  }

  void submit(String... options) {
    submit(define(options));
  }

  void submit(StreamExecutionEnvironment env) {
    Tripwire.addTo(env);
    id = join(flink.submitJob(env.getStreamGraph().getJobGraph())).getJobID();
  }

  void start(String... options) {
    submit(options);
    awaitRunning();
  }

  void awaitRunning() {
    await("a running job")
        .pollInterval(GRAPH_POLL)
        .until(
            () -> {
              if (join(flink.getJobStatus(id)).isGloballyTerminalState()) {
                throw new AssertionError(awaitFailure());
              }
              return attempts().map(AccessExecution::getState).toList();
            },
            states ->
                !states.isEmpty() && states.stream().allMatch(ExecutionState.RUNNING::equals));
    connect();
  }

  /** Returns its path. */
  String checkpoint() {
    return join(flink.triggerCheckpoint(id));
  }

  /** As in a crash, all that came after the last checkpoint is forgotten. */
  void stop() {
    join(flink.cancelJob(id).exceptionally(alreadyEnded -> null));
    join(flink.requestJobResult(id));
    id = null;
  }

  /** Of the subtask that has restarted most often. */
  int restarts() {
    return attempts().mapToInt(AccessExecution::getAttemptNumber).max().orElseThrow();
  }

  /** Waits until the job has failed for good, and returns the root cause. */
  Throwable awaitFailure() {
    Throwable failure =
        join(flink.requestJobResult(id).orTimeout(1, TimeUnit.MINUTES))
            .getSerializedThrowable()
            .orElseThrow()
            .deserializeError(getClass().getClassLoader());
    id = null;
    return ExceptionUtils.findThrowable(failure, cause -> cause.getCause() == null).orElseThrow();
  }

  /** No output tells how far the job has read past what it cannot see. This is of partition 0. */
  boolean restoresEnd(String checkpoint, String kind) {
    TopicPartition source = new TopicPartition(topic(kind), 0);
    try {
      byte[] split =
          new KafkaPartitionSplitSerializer()
              .serialize(new KafkaPartitionSplit(source, end(source)));
      return Files.readString(Path.of(URI.create(checkpoint)).resolve("_metadata"), ISO_8859_1)
          .contains(new String(split, ISO_8859_1));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Deletes all that the partition holds, as retention would. */
  void trim(String kind, int partition) {
    TopicPartition target = new TopicPartition(topic(kind), partition);
    join(admin.deleteRecords(Map.of(target, RecordsToDelete.beforeOffset(end(target)))).all());
  }

  @Override
  public void close() {
    if (id != null) {
      stop();
    }
    if (wire != null) {
      wire.close();
    }
    admin.close();
  }

  private long end(TopicPartition partition) {
    var asked = admin.listOffsets(Map.of(partition, OffsetSpec.latest()));
    return join(asked.partitionResult(partition)).offset();
  }

  private Stream<AccessExecution> attempts() {
    return join(flink.getExecutionGraph(id)).getAllVertices().values().stream()
        .flatMap(vertex -> Arrays.stream(vertex.getTaskVertices()))
        .map(AccessExecutionVertex::getCurrentExecutionAttempt);
  }
}
