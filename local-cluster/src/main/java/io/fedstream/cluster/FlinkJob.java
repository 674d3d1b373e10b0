package io.fedstream.cluster;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.executiongraph.ErrorInfo;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;

/** One submission of the job to the embedded Flink. */
final class FlinkJob {
  /** {@code checkpointAge} is that of the oldest checkpoint under way, or zero. */
  record Health(
      boolean isRunning, int restarts, Optional<Throwable> lastFailure, Duration checkpointAge) {}

  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(10);
  private static final Duration POLL = Duration.ofMillis(25);
  private static final int MAX_RESTARTS_WHILE_STARTING = 3;

  private final MiniCluster cluster;
  private final JobID id;
  private final CompletableFuture<JobResult> end;

  FlinkJob(MiniCluster cluster, JobID id) {
    this.cluster = cluster;
    this.id = id;
    this.end = cluster.requestJobResult(id);
  }

  /** Completes with the reason when the job has ended, for whatever reason. */
  CompletableFuture<FedstreamException> ended() {
    return end.handle(
        (result, lost) ->
            lost != null
                ? Causes.explain("Flink lost the job", lost)
                : result
                    .getSerializedThrowable()
                    .map(cause -> Causes.explain("the job failed", cause))
                    .orElseGet(
                        () -> new FedstreamException(Code.CANCELLED, "the job was cancelled")));
  }

  /** Returns once every subtask has restored its state and runs. {@code check} may throw. */
  void awaitRunning(Runnable check) {
    for (AccessExecutionGraph graph = graph(); !isRunning(graph); graph = graph()) {
      if (end.isDone()) {
        throw ended().join();
      }
      ErrorInfo failure = graph.getFailureInfo();
      if (failure != null
          && restarts(graph) >= MAX_RESTARTS_WHILE_STARTING
          && !Causes.isBrokerAway(failure.getException())) {
        throw Causes.explain("the job keeps failing", failure.getException());
      }
      check.run();
      LockSupport.parkNanos(POLL.toNanos());
    }
  }

  int restarts() {
    return restarts(graph());
  }

  CompletableFuture<Health> health() {
    return cluster
        .getExecutionGraph(id)
        .thenApply(
            graph ->
                new Health(
                    isRunning(graph),
                    restarts(graph),
                    Optional.ofNullable(graph.getFailureInfo()).map(ErrorInfo::getException),
                    checkpointAge(graph)))
        .orTimeout(ANSWER_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS);
  }

  CompletableFuture<String> checkpoint() {
    return cluster.triggerCheckpoint(id);
  }

  CompletableFuture<String> savepoint(String folder) {
    return cluster.triggerSavepoint(id, folder, false, SavepointFormatType.CANONICAL);
  }

  void cancel() {
    // Flink refuses to cancel a job that has ended, which is just as good.
    cluster.cancelJob(id).exceptionally(alreadyEnded -> null).join();
    ended().join();
  }

  private AccessExecutionGraph graph() {
    return cluster.getExecutionGraph(id).join();
  }

  private static boolean isRunning(AccessExecutionGraph graph) {
    return subtasks(graph).findAny().isPresent()
        && subtasks(graph).allMatch(task -> task.getExecutionState() == ExecutionState.RUNNING);
  }

  private static Duration checkpointAge(AccessExecutionGraph graph) {
    long nowMs = System.currentTimeMillis();
    return Duration.ofMillis(
        Stream.ofNullable(graph.getCheckpointStatsSnapshot())
            .flatMap(stats -> stats.getHistory().getCheckpoints().stream())
            .filter(checkpoint -> checkpoint.getStatus().isInProgress())
            .mapToLong(checkpoint -> nowMs - checkpoint.getTriggerTimestamp())
            .max()
            .orElse(0));
  }

  private static int restarts(AccessExecutionGraph graph) {
    return subtasks(graph)
        .mapToInt(task -> task.getCurrentExecutionAttempt().getAttemptNumber())
        .max()
        .orElse(0);
  }

  private static Stream<AccessExecutionVertex> subtasks(AccessExecutionGraph graph) {
    return graph.getAllVertices().values().stream()
        .flatMap(vertex -> Arrays.stream(vertex.getTaskVertices()));
  }
}
