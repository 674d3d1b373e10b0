package io.fedstream.cluster;

import io.fedstream.FedstreamException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeClusterOptions;

/** Says when a running job restarts, when it makes no progress, and when it goes on again. */
final class JobWatch {
  private static final Duration INTERVAL = Duration.ofSeconds(2);
  private static final Duration PATIENCE = Duration.ofSeconds(30);
  private static final int BROKER_TIMEOUT_MS = 5_000;

  private final FlinkJob job;
  private final Admin admin;
  private final Consumer<String> notes;
  private int restarts;
  private long healthyAt = System.nanoTime();
  private boolean stalled;

  JobWatch(FlinkJob job, Admin admin, Consumer<String> notes) {
    this.job = job;
    this.admin = admin;
    this.notes = notes;
  }

  /** Ends only by an interrupt. {@code whenStalled} gets the reason, and may throw. */
  void run(Consumer<String> whenStalled) throws InterruptedException {
    while (true) {
      Thread.sleep(INTERVAL.toMillis());
      Optional<String> obstacle = obstacle();
      if (obstacle.isEmpty()) {
        if (stalled) {
          notes.accept("the job goes on");
        }
        stalled = false;
        healthyAt = System.nanoTime();
      } else if (!stalled && System.nanoTime() - healthyAt > PATIENCE.toNanos()) {
        stalled = true;
        whenStalled.accept(obstacle.get());
      }
    }
  }

  private Optional<String> obstacle() throws InterruptedException {
    FlinkJob.Health health;
    try {
      health = job.health().get();
    } catch (ExecutionException e) {
      return Optional.of("Flink does not answer");
    }
    if (health.restarts() > restarts) {
      restarts = health.restarts();
      notes.accept(
          health
              .lastFailure()
              .map(cause -> Causes.explain("the job failed and was restarted", cause))
              .map(FedstreamException::getMessage)
              .orElse("the job failed and was restarted; the log says why"));
    }
    try {
      admin
          .describeCluster(new DescribeClusterOptions().timeoutMs(BROKER_TIMEOUT_MS))
          .nodes()
          .get();
    } catch (ExecutionException e) {
      return Optional.of("Kafka does not answer");
    }
    if (!health.isRunning()) {
      return Optional.of("it is restarting, or restoring its state");
    }
    return health.checkpointAge().compareTo(PATIENCE) > 0
        ? Optional.of("a checkpoint has waited a minute for a step that is very long, or stuck")
        : Optional.empty();
  }
}
