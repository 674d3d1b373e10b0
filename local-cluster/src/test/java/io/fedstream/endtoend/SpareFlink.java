package io.fedstream.endtoend;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/** One more {@link MiniCluster} for the whole JVM, for jobs that tests stop, break and rescale. */
final class SpareFlink implements ParameterResolver {
  private static final String LOOPBACK = "127.0.0.1";

  /** For three tests at once, each with two jobs, while Flink still frees the slots of others. */
  private static final int SLOTS = 24;

  private static final String NETWORK_MEMORY = "192m";

  @Override
  public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
    return parameter.getParameter().getType() == MiniCluster.class;
  }

  @Override
  public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
    return context
        .getRoot()
        .getStore(Namespace.create(SpareFlink.class))
        .getOrComputeIfAbsent(MiniCluster.class, key -> start());
  }

  private static MiniCluster start() {
    Configuration configuration = new Configuration();
    configuration.setString("rest.address", LOOPBACK);
    configuration.setString("rest.bind-address", LOOPBACK);
    configuration.setString("rest.bind-port", "0");
    configuration.setString("jobmanager.bind-host", LOOPBACK);
    configuration.setString("taskmanager.bind-host", LOOPBACK);
    configuration.setString("taskmanager.host", LOOPBACK);
    configuration.setString("metrics.fetcher.update-interval", Dashboard.REFRESH.toMillis() + "ms");
    configuration.setString("web.submit.enable", "false");
    configuration.setString("taskmanager.memory.network.min", NETWORK_MEMORY);
    configuration.setString("taskmanager.memory.network.max", NETWORK_MEMORY);
    configuration.setString("execution.checkpointing.num-retained", "10");
    MiniCluster cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(configuration)
                .setCommonBindAddress(LOOPBACK)
                .setNumSlotsPerTaskManager(SLOTS)
                .build());
    try {
      cluster.start();
    } catch (Exception e) {
      throw new AssertionError(e);
    }
    return cluster;
  }
}
