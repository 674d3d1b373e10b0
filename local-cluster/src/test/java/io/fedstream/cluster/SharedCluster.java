package io.fedstream.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Sender;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * One cluster for all tests in a JVM. With {@code @ExtendWith(SharedCluster.class)}, constructors
 * and methods may take a {@link LocalCluster}, {@link Connection}, {@link Coordinator} or {@link
 * Sender}, and must not close them. A test fails if Flink restarts the job during it. Other classes
 * use it at the same time, so a test keeps to its own tasks, and neither stops the job, nor deletes
 * records, nor opens a transaction on its topics.
 */
public final class SharedCluster
    implements ParameterResolver, BeforeEachCallback, AfterEachCallback {
  private static final Namespace NAMESPACE = Namespace.create(SharedCluster.class);
  private static final String RESTARTS = "restarts";
  private static final Set<Class<?>> TYPES =
      Set.of(LocalCluster.class, Connection.class, Coordinator.class, Sender.class);
  private static final AtomicInteger TASKS = new AtomicInteger();

  /** A task name that no other test has. */
  public static String newTask() {
    return "task-" + TASKS.incrementAndGet();
  }

  @Override
  public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
    return TYPES.contains(parameter.getParameter().getType());
  }

  @Override
  public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
    Class<?> type = parameter.getParameter().getType();
    LocalCluster cluster = cluster(context);
    if (type == Coordinator.class) {
      return store(context)
          .getOrComputeIfAbsent(type, key -> new Coordinator(cluster.connection()));
    }
    if (type == Sender.class) {
      return store(context).getOrComputeIfAbsent(type, key -> new Sender(cluster.connection()));
    }
    return type == Connection.class ? cluster.connection() : cluster;
  }

  @Override
  public void beforeEach(ExtensionContext context) {
    context.getStore(NAMESPACE).put(RESTARTS, cluster(context).restarts());
  }

  @Override
  public void afterEach(ExtensionContext context) {
    Integer before = context.getStore(NAMESPACE).get(RESTARTS, Integer.class);
    if (before != null) {
      assertThat(cluster(context).restarts())
          .as("restarts of the job; see target/end-to-end-tests.log")
          .isLessThanOrEqualTo(before);
    }
  }

  // JUnit closes what the root store holds, newest first, after the last test.
  private static ExtensionContext.Store store(ExtensionContext context) {
    return context.getRoot().getStore(NAMESPACE);
  }

  private static LocalCluster cluster(ExtensionContext context) {
    return store(context)
        .getOrComputeIfAbsent(
            LocalCluster.class,
            key ->
                LocalCluster.builder()
                    .flinkSetting("execution.checkpointing.interval", "5s")
                    .start(),
            LocalCluster.class);
  }
}
