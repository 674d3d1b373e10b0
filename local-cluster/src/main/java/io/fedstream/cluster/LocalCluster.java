package io.fedstream.cluster;

import static org.apache.flink.configuration.RestartStrategyOptions.RESTART_STRATEGY_EXPONENTIAL_DELAY_ATTEMPTS;
import static org.apache.flink.configuration.RestartStrategyOptions.RESTART_STRATEGY_EXPONENTIAL_DELAY_MAX_BACKOFF;
import static org.apache.flink.configuration.RestartStrategyOptions.RESTART_STRATEGY_EXPONENTIAL_DELAY_RESET_BACKOFF_THRESHOLD;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.flink.FedstreamJob;
import io.fedstream.flink.JobSettings;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.net.Ports;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.IllegalConfigurationException;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.RecoveryClaimMode;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.admin.Admin;
import org.jspecify.annotations.Nullable;

/**
 * Flink with its dashboard, the job, and a broker unless one is given: in this JVM, on loopback.
 */
public final class LocalCluster implements AutoCloseable {
  public static final int DEFAULT_PARALLELISM = 2;
  public static final int MAX_PARALLELISM = 32;

  private static final int MAX_RESTARTS_IN_A_ROW = 6;
  private static final Duration HEALTHY_AFTER = Duration.ofMinutes(1);
  private static final Duration MAX_RESTART_DELAY = Duration.ofSeconds(10);

  private final Deque<Runnable> closers = new ArrayDeque<>();
  private final CompletableFuture<FedstreamException> failure = new CompletableFuture<>();
  private final Configuration jobConfiguration;
  private final DataFolder folder;
  private final Path secretFile;
  private final String bootstrap;
  private final boolean ownsBroker;
  private final StateBackend backend;
  private final BooleanSupplier givenUp;
  private final Consumer<FedstreamException> brokerAway;
  private final EmbeddedFlink flink;
  private @Nullable ProcessGuard guard;
  private JobSettings settings;
  private int parallelism;
  private volatile @Nullable FlinkJob job;

  private LocalCluster(Builder builder) {
    jobConfiguration = new Configuration(builder.jobConfiguration);
    settings = builder.settings;
    parallelism = builder.parallelism;
    ownsBroker = builder.bootstrap == null;
    givenUp = builder.givenUp;
    brokerAway = builder.brokerAway;
    try {
      folder = builder.dataDir == null ? DataFolder.temporary() : DataFolder.at(builder.dataDir);
      closers.push(folder::close);
      if (builder.ownsProcess) {
        guard = new ProcessGuard(folder);
        closers.push(guard::close);
      }
      secretFile = builder.secretFile == null ? folder.secret() : builder.secretFile;
      backend = folder.settleBackend(builder.backend);
      CompletableFuture<EmbeddedFlink> startingFlink = startFlink(folder, builder);
      try {
        bootstrap = builder.bootstrap == null ? startBroker(builder.kafkaPort) : builder.bootstrap;
      } finally {
        // Flink closes first, so that the job never sees its broker vanish.
        closers.push(() -> closeOnceStarted(startingFlink));
      }
      JobGraph graph = defineJobOnceBrokerAnswers();
      flink = join(startingFlink);
      requireStillWanted();
      run(graph);
      syncTopicNames();
      if (settings.fromNow()) {
        checkpoint(); // Or else a restart would begin at a later "now".
      }
    } catch (FedstreamException e) {
      FedstreamException reason = diagnosed(e);
      closeAll();
      throw reason;
    } catch (RuntimeException | Error e) {
      closeAll();
      throw e;
    }
  }

  /** By default: free ports, a temporary data folder, and the job's default settings. */
  public static Builder builder() {
    return new Builder();
  }

  public String bootstrap() {
    return bootstrap;
  }

  /** Settings for a client of this cluster, with the job's topic prefix. */
  public synchronized Connection connection() {
    return Connection.to(bootstrap()).withPrefix(settings.prefix());
  }

  public URI dashboard() {
    return flink.dashboard();
  }

  /** What Prometheus scrapes, if the builder was given a port for it. */
  public Optional<URI> metrics() {
    return flink.metrics();
  }

  public Path brokerFolder() {
    return folder.kafka();
  }

  /** Makes the topics that were created so far outlast a power cut. Their records always do. */
  public void syncTopicNames() {
    if (ownsBroker && folder.isKept()) {
      folder.syncTopicNames();
    }
  }

  /** For files that need not outlive the cluster. */
  public Path scratch() {
    return folder.scratch();
  }

  /** The job's signing secret. */
  public Path secretFile() {
    return secretFile;
  }

  /** Completes with the reason if the job ends for good, other than by our own stop or close. */
  public CompletableFuture<FedstreamException> failure() {
    return failure.copy();
  }

  /** How often Flink has restarted the job since it was last submitted. */
  public int restarts() {
    return runningJob().restarts();
  }

  /** Until an interrupt, gives a sentence whenever the job restarts, stalls or goes on again. */
  public void watch(Consumer<String> notes) throws InterruptedException {
    Admin admin = Admin.create(KafkaSettings.admin(connectionOfJob()));
    try {
      new JobWatch(runningJob(), admin, notes)
          .run(
              obstacle -> {
                String sentence = "the job makes no progress: " + obstacle;
                // A thread that died for lack of memory does not come back.
                if (guard != null && guard.wasHeapFull()) {
                  guard.haltOfFullHeap();
                }
                if (flink.hasLostWorker()) {
                  throw new FedstreamException(
                      Code.INTERNAL,
                      "Flink's TaskManager has ended after a fatal error, so start again");
                }
                notes.accept(sentence);
              });
    } catch (RuntimeException | Error e) {
      if (guard != null && (e instanceof OutOfMemoryError || guard.wasHeapFull())) {
        guard.haltOfFullHeap();
      }
      throw e;
    } finally {
      admin.close(Duration.ZERO);
    }
  }

  private synchronized Connection connectionOfJob() {
    return KafkaAccess.of(bootstrap, settings.prefix(), settings.kafkaConfig()).connection();
  }

  private FedstreamException diagnosed(FedstreamException symptom) {
    return guard == null ? symptom : guard.failed(symptom);
  }

  /** Takes a checkpoint, and waits until it is complete. */
  public void checkpoint() {
    try {
      runningJob().checkpoint().join();
    } catch (CompletionException e) {
      throw Causes.explain("the checkpoint failed", e);
    }
  }

  /** Writes a canonical savepoint, which either backend restores, into a new folder there. */
  public Path savepoint(Path parent) {
    try {
      String written = runningJob().savepoint(flinkPath(parent.toAbsolutePath())).join();
      return parent.resolve(written.substring(written.lastIndexOf('/') + 1));
    } catch (CompletionException e) {
      throw Causes.explain("the savepoint failed", e);
    }
  }

  /** Cancels the job as a crash would: what it did since the last checkpoint will be redone. */
  public synchronized void stopJob() {
    FlinkJob stopping = runningJob();
    job = null;
    stopping.cancel();
  }

  /** Submits the job from the newest checkpoint, and waits until it runs. */
  public synchronized void startJob(int parallelism, JobSettings settings) {
    if (job != null) {
      throw new IllegalStateException("the job is running");
    }
    this.parallelism = checkParallelism(parallelism);
    this.settings = settings;
    run(defineJob());
  }

  /** Takes no checkpoint. Harmless to repeat, and a second caller waits for the first. */
  @Override
  public synchronized void close() {
    if (job != null) {
      closers.push(this::stopJob); // Or else Flink would log each subtask's end as a failure.
    }
    closeAll();
  }

  private void closeAll() {
    Runnable closer = closers.poll();
    if (closer != null) {
      try {
        closer.run();
      } finally {
        closeAll();
      }
    }
  }

  private String startBroker(int port) {
    EmbeddedBroker broker =
        folder.isKept()
            ? EmbeddedBroker.startFlushing(folder.kafka(), port)
            : EmbeddedBroker.start(folder.kafka(), port);
    closers.push(broker::close);
    return broker.bootstrap();
  }

  private static CompletableFuture<EmbeddedFlink> startFlink(DataFolder folder, Builder builder) {
    return CompletableFuture.supplyAsync(
        () ->
            EmbeddedFlink.start(
                folder.scratch(),
                builder.webPort,
                builder.metricsPort,
                builder.parallelism,
                builder.jobConfiguration),
        task -> new Thread(task, "start-flink").start());
  }

  private static void closeOnceStarted(CompletableFuture<EmbeddedFlink> flink) {
    flink.thenAccept(EmbeddedFlink::close).exceptionally(neverStarted -> null).join();
  }

  // Each attempt waits out Kafka's timeout, so the loop needs no pause.
  private JobGraph defineJobOnceBrokerAnswers() {
    while (true) {
      requireStillWanted();
      try {
        return defineJob();
      } catch (FedstreamException e) {
        if (ownsBroker || !Causes.isBrokerAway(e)) {
          throw e;
        }
        brokerAway.accept(e);
      }
    }
  }

  private JobGraph defineJob() {
    folder.deleteStaleCheckpoints();
    try {
      StreamExecutionEnvironment environment = new StreamExecutionEnvironment(configuration());
      // A secret from elsewhere may outlive this folder, and its topics would then need a lost
      // file.
      Path noise = secretFile.equals(folder.secret()) ? folder.noiseSecret() : null;
      FedstreamJob.define(environment, settings.submission(bootstrap, secretFile, noise));
      return environment.getStreamGraph().getJobGraph();
    } catch (IllegalArgumentException | IllegalConfigurationException e) {
      throw FedstreamException.invalid(
          "Flink refuses its configuration: " + Text.printable(String.valueOf(e.getMessage())));
    }
  }

  private Configuration configuration() {
    Configuration configuration = defaults();
    configuration.addAll(jobConfiguration);
    configuration.set(StateBackendOptions.STATE_BACKEND, backend.flinkName());
    configuration.set(CoreOptions.DEFAULT_PARALLELISM, parallelism);
    configuration.set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, flinkPath(folder.checkpoints()));
    configuration.set(
        CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION,
        ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
    folder
        .newestCheckpoint()
        .ifPresent(
            checkpoint -> {
              configuration.set(StateRecoveryOptions.SAVEPOINT_PATH, flinkPath(checkpoint));
              configuration.set(StateRecoveryOptions.RESTORE_MODE, RecoveryClaimMode.CLAIM);
            });
    return configuration;
  }

  private Configuration defaults() {
    Configuration defaults = new Configuration();
    defaults.set(PipelineOptions.NAME, FedstreamJob.NAME);
    if (folder.isKept()) {
      defaults.set(
          CheckpointingOptions.CHECKPOINT_STORAGE, SyncedCheckpoints.Factory.class.getName());
    }
    defaults.set(CheckpointingOptions.INCREMENTAL_CHECKPOINTS, backend == StateBackend.ROCKSDB);
    defaults.set(RESTART_STRATEGY_EXPONENTIAL_DELAY_RESET_BACKOFF_THRESHOLD, HEALTHY_AFTER);
    if (ownsBroker) {
      // No operator will repair this cluster, so a job that only crashes must end, and say why.
      defaults.set(RESTART_STRATEGY_EXPONENTIAL_DELAY_ATTEMPTS, MAX_RESTARTS_IN_A_ROW);
    } else {
      defaults.set(RESTART_STRATEGY_EXPONENTIAL_DELAY_MAX_BACKOFF, MAX_RESTART_DELAY);
    }
    return defaults;
  }

  private void requireStillWanted() {
    if (givenUp.getAsBoolean()) {
      throw new FedstreamException(Code.CANCELLED, "the cluster was stopped while starting");
    }
  }

  private void run(JobGraph graph) {
    FlinkJob submitted = flink.submit(graph);
    try {
      submitted.awaitRunning(this::requireStillWanted);
    } catch (RuntimeException e) {
      submitted.cancel();
      throw e;
    }
    job = submitted;
    var unused =
        submitted
            .ended()
            .thenAccept(
                reason -> {
                  if (submitted.equals(job)) {
                    failure.complete(diagnosed(reason));
                  }
                });
  }

  private FlinkJob runningJob() {
    FlinkJob running = job;
    if (running == null) {
      throw new IllegalStateException("the job is stopped");
    }
    return running;
  }

  // Flink does not decode escapes such as %20, so this is not Path.toUri().
  private static String flinkPath(Path path) {
    return "file://" + path;
  }

  private static <T> T join(CompletableFuture<T> future) {
    try {
      return future.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  private static int checkParallelism(int parallelism) {
    if (parallelism < 1 || parallelism > MAX_PARALLELISM) {
      throw FedstreamException.invalid(
          "the parallelism must be between 1 and " + MAX_PARALLELISM + ", but is " + parallelism);
    }
    return parallelism;
  }

  /** What a cluster starts with. */
  public static final class Builder {
    private final Configuration jobConfiguration = new Configuration();
    private JobSettings settings = new JobSettings();
    private @Nullable Path dataDir;
    private @Nullable Path secretFile;
    private @Nullable String bootstrap;
    private @Nullable StateBackend backend;
    private Consumer<FedstreamException> brokerAway = unused -> {};
    private BooleanSupplier givenUp = () -> false;
    private boolean ownsProcess;
    private int kafkaPort;
    private int webPort;
    private @Nullable Integer metricsPort;
    private int parallelism = DEFAULT_PARALLELISM;

    private Builder() {}

    /**
     * Keeps topics, checkpoints and the secret there, and resumes from them, also after a power
     * cut.
     */
    public Builder dataDir(@Nullable Path dataDir) {
      this.dataDir = dataDir;
      return this;
    }

    /** Uses those brokers in place of one of its own, and waits for them whenever they are away. */
    public Builder bootstrap(String bootstrap) {
      this.bootstrap = bootstrap;
      return this;
    }

    /** Told of each attempt to start that found no broker. */
    public Builder whenBrokerIsAway(Consumer<FedstreamException> listener) {
      this.brokerAway = listener;
      return this;
    }

    /** In place of the data folder's own secret. */
    public Builder secretFile(@Nullable Path secretFile) {
      this.secretFile = secretFile;
      return this;
    }

    /** By default the one that the data folder was last used with, or else the heap. */
    public Builder stateBackend(StateBackend backend) {
      this.backend = backend;
      return this;
    }

    /** A key of Flink's configuration, for the cluster and the job. */
    public Builder flinkSetting(String key, String value) {
      FlinkSettings.requireFree(key, value);
      if (key.equals(StateBackendOptions.STATE_BACKEND.key()) || key.equals("state.backend")) {
        return stateBackend(StateBackend.named(value));
      }
      jobConfiguration.setString(key, value);
      return this;
    }

    public boolean startsBroker() {
      return bootstrap == null;
    }

    public Builder kafkaPort(int kafkaPort) {
      this.kafkaPort = kafkaPort;
      return this;
    }

    public Builder webPort(int webPort) {
      this.webPort = webPort;
      return this;
    }

    /** Any other free port will do if that one is taken. */
    public Builder webPortIfFree(int webPort) {
      boolean isOurs = webPort == kafkaPort || Objects.equals(webPort, metricsPort);
      return webPort(!isOurs && Ports.isFree(webPort) ? webPort : 0);
    }

    /** Serves metrics to Prometheus there. 0 picks a free port. */
    public Builder metricsPort(@Nullable Integer metricsPort) {
      this.metricsPort = metricsPort;
      return this;
    }

    public Builder parallelism(int parallelism) {
      this.parallelism = checkParallelism(parallelism);
      return this;
    }

    public Builder settings(JobSettings settings) {
      this.settings = settings;
      return this;
    }

    /** Asked between the steps of starting, which an interrupt would leave half done. */
    public Builder giveUpWhen(BooleanSupplier givenUp) {
      this.givenUp = givenUp;
      return this;
    }

    /** The cluster may end the JVM when nothing else can, and says on stderr why the JVM ends. */
    public Builder ownsProcess() {
      this.ownsProcess = true;
      return this;
    }

    /** Returns once the topics exist and the job runs. On failure nothing is left running. */
    public LocalCluster start() {
      check();
      return new LocalCluster(this);
    }

    /** Throws at once if a port is taken. */
    public void check() {
      try (ServerSocket unusedKafka = Ports.reserve(startsBroker() ? kafkaPort : 0, "Kafka");
          ServerSocket unusedWeb = Ports.reserve(webPort, "the dashboard");
          ServerSocket unusedMetrics =
              Ports.reserve(metricsPort == null ? 0 : metricsPort, "metrics")) {
        // Holding all at once also shows that they differ.
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
