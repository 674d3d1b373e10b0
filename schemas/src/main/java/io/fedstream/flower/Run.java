package io.fedstream.flower;

import java.util.Map;
import java.util.OptionalLong;

/** One run of an app. Ids and counts are unsigned. What a release of Flower lacks is empty or 0. */
public record Run(
    long runId,
    App app,
    Map<String, Value.Scalar> overrideConfig,
    Times times,
    State state,
    Owner owner,
    Usage usage,
    PrimaryTask primaryTask,
    long seriesId) {
  public Run {
    overrideConfig = Ordered.copyOf(overrideConfig);
  }

  public record App(String fabId, String fabVersion, String fabHash) {}

  /** ISO 8601 text, or empty for a stage that the run has not reached. */
  public record Times(String pendingAt, String startingAt, String runningAt, String finishedAt) {}

  /** Flower's RunStatus. */
  public record State(String status, String subStatus, String details) {}

  /** {@code accountId} is Flower's {@code flwr_aid}. */
  public record Owner(String accountId, String accountName, String federation) {}

  public record Usage(long bytesSent, long bytesReceived, double clientAppSeconds) {}

  public record PrimaryTask(String type, OptionalLong id) {}
}
