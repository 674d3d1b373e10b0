package io.fedstream.flower;

import java.util.Map;

/** What an app keeps on one node during a run. The ids are unsigned. */
public record Context(
    long runId,
    long nodeId,
    Map<String, Value.Scalar> nodeConfig,
    RecordDict state,
    Map<String, Value.Scalar> runConfig,
    long seriesId) {
  public Context {
    nodeConfig = Ordered.copyOf(nodeConfig);
    runConfig = Ordered.copyOf(runConfig);
  }
}
